"""A small code base, and its graph built by the device's own code against a server in this process."""

import tempfile
from pathlib import Path

from agent_recall.device.client import ApiError
from agent_recall.device.code.checkouts import opened
from agent_recall.device.code.indexing import index_folder
from tests.support.world import ok

SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": (
        "def rate(country):\n    return 0.2\n\n\n"
        "def with_tax(amount):\n    return amount * (1 + rate('de'))\n"
    ),
    "shop/exchange.py": "def rate(currency):\n    return 1.1\n",
    "shop/cart.py": (
        "from shop.tax import with_tax\n\n\n"
        "class Cart:\n    def total(self):\n        return with_tax(10)\n\n\n"
        "class GiftCart(Cart):\n    def total(self):\n        return 0\n\n\n"
        "def checkout(cart: Cart):\n    return cart.total()\n"
    ),
    "tests/test_cart.py": (
        "from shop.cart import Cart, checkout\n\n\ndef test_checkout():\n    assert checkout(Cart())\n"
    ),
}


class Through:
    """What the device needs of a `Client`, over a `Caller`. `before` sees each request first."""

    def __init__(self, caller, before=None, headers=None):
        self._caller, self._before, self._headers = caller, before, headers

    def with_headers(self, headers):
        return Through(self._caller, self._before, headers)

    def request(self, method, route, body=None):
        if self._before:
            self._before(route, body)
        reply = self._caller.request(method, route, json=body, headers=self._headers)
        if not reply.is_success:
            raise ApiError(reply.status_code, **reply.json()["error"])
        return ok(reply)


def write(folder, files):
    """None deletes a file."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def indexed(caller, source, before=None, **options):
    with opened(str(source)) as files:
        return index_folder(Through(caller, before), files, lambda *_: None, **options)


def code_graph(caller, files=SHOP, name="shop"):
    """The graph of these files, in a project of this name, as /api/knowledge shows it."""
    with tempfile.TemporaryDirectory() as scratch:
        return indexed(caller, write(Path(scratch, name), files))["knowledge"]


def ask(caller, question, **fields):
    return ok(caller.post(f"/api/code/{question}", json=fields))


def spots(rows):
    return [(row["symbol"], row["path"], row["line"]) for row in rows]
