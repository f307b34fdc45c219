"""Looks for a text in every byte that is stored, packed or not."""

import re
import sqlite3
from contextlib import closing, suppress

import zstandard

from agent_recall.backends.aws.clients import client

_ZSTD = b"\x28\xb5\x2f\xfd"


def _with_unpacked(data):
    yield data
    for frame in re.finditer(re.escape(_ZSTD), data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])


def _files(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        with suppress(FileNotFoundError):
            yield str(path.relative_to(folder)), path.read_bytes()
        if path.name == "blobs.db":  # A row may lie on several pages.
            with closing(sqlite3.connect(path)) as database:
                yield from database.execute("SELECT key, data FROM blobs").fetchall()


def _in_aws(settings):
    """All but the earlier versions of packs, which the bucket's lifecycle removes."""
    for page in client("dynamodb").get_paginator("scan").paginate(TableName=settings.table):
        yield from ((f"{item['pk']['S']} {item['sk']['S']}", repr(item).encode()) for item in page["Items"])
    for version in client("s3").list_object_versions(Bucket=settings.bucket).get("Versions", []):
        if version["IsLatest"] or not version["Key"].startswith("work/bundles/"):
            found = client("s3").get_object(
                Bucket=settings.bucket, Key=version["Key"], VersionId=version["VersionId"]
            )
            yield version["Key"], found["Body"].read()


def holders(place, text):
    """Of a folder or a `World`."""
    settings = getattr(getattr(place, "backend", None), "settings", None)
    stored = _in_aws(settings) if settings else _files(getattr(place, "folder", place))
    needle = text.lower().encode()
    return sorted(
        {name for name, data in stored if any(needle in form.lower() for form in _with_unpacked(data))}
    )
