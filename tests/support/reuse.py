"""Keeps what libraries work out anew for each request or each `World`, and always with the same result."""

from functools import cache

import pytest
from jinja2 import BaseLoader, BytecodeCache
from moto.core import responses
from moto.core.base_backend import BaseBackend


class _Compiled(BytecodeCache):
    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._code[bucket.key, bucket.checksum] = bucket.code


@pytest.fixture(scope="session", autouse=True)
def reuse():
    load, compiled, find_urls, urls = BaseLoader.load, _Compiled(), BaseBackend.urls.fget, {}

    def load_compiled(loader, environment, *arguments):
        environment.bytecode_cache = compiled
        return load(loader, environment, *arguments)

    def known_urls(backend):
        if type(backend) not in urls:
            urls[type(backend)] = find_urls(backend)
        return urls[type(backend)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseLoader, "load", load_compiled)
        patch.setattr(BaseBackend, "urls", property(known_urls))
        patch.setattr(responses, "method_names_from_class", cache(responses.method_names_from_class))
        yield
