"""Reads a copy of a compressed body, up to a limit."""

import zlib

import zstandard

from agent_recall.server.admission import LARGEST_BODY

_READABLE = ("identity", "gzip", "deflate", "zstd")


def readable_codings(accepted: str) -> str:
    """An Accept-Encoding without those in which we could not read the answer."""
    kept = (entry for entry in accepted.split(",") if entry.partition(";")[0].strip().lower() in _READABLE)
    return ",".join(kept).strip() or "identity"


def decoded(body: bytes, coding: str) -> bytes:
    """Empty if it cannot be read. Past the limit it is cut off, and so is no whole request or answer."""
    try:
        if coding.lower() == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
            return reader.read(LARGEST_BODY)
        if coding.lower() in ("gzip", "deflate"):
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, LARGEST_BODY)
    except (zlib.error, zstandard.ZstdError):
        return b""
    return body
