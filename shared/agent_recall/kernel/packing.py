"""zstd, with a context for each thread: making one costs more than packing a small blob."""

import threading

import zstandard


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.packer = zstandard.ZstdCompressor(level=1)
        self.unpacker = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def pack(data: bytes) -> bytes:
    return _contexts.packer.compress(data)


def unpack(data: bytes) -> bytes:
    return _contexts.unpacker.decompress(data)
