"""The console without a browser: a signed-in visitor, and the pages that they get."""

import re
from html.parser import HTMLParser

import pytest

from tests.support.world import PASSWORD

HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(2)>\"'><svg/onload=alert(3)>{{7*7}} {0} "
    "![pixel](https://tracker.example/p.png) [link](javascript:alert(4))"
)


class Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(source)
        self.close()
        self.text = re.sub(r"\s+", " ", "".join(self._texts)).strip()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, attribute, **having):
        chosen = (found for _, found in self.tags if having.items() <= found.items())
        return [found[attribute] for found in chosen if attribute in found]

    def assert_inert(self):
        """Nothing in it runs, or loads from elsewhere."""
        for tag, attributes in self.tags:
            assert tag not in ("iframe", "object", "embed", "style", "base")
            assert tag != "script" or attributes["src"].startswith("/static/")
            assert not [name for name in attributes if name.startswith(("on", "hx-on")) or name == "style"]
            assert re.match(r"/(static|api)/", attributes.get("src", "/static/"))
            assert re.match(r"(?i)/[^/\\]|/?$|#|https?://|mailto:", attributes.get("href", ""))


class Visitor:
    def __init__(self, world, name):
        self.http = world.caller()
        self.http.post("/login", data={"email": f"{name}@example.com", "password": PASSWORD})
        self.token = self.page("/settings").values("value", name="csrf")[0]

    def page(self, address, **query):
        return _read(self.http.get(address, params=query or None))

    def post(self, address, **fields):
        return self.http.post(address, data={"csrf": self.token, **fields})

    def send(self, address, **fields):
        """The page to which the form leads."""
        return _read(self.post(address, **fields))


def _read(reply):
    assert reply.status_code == 200, Html(reply.text).text
    page = Html(reply.text)
    page.assert_inert()
    page.path = reply.url.path
    return page


@pytest.fixture
def visitor(world, alice):
    """Alice, with a cookie."""
    return Visitor(world, "alice")
