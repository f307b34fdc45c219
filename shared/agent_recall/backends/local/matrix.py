"""Vectors in memory, as a byte and a bit for each dimension.

Among many rows the bits pick a short list, by Hamming distance, and the bytes rank that. Among few, the bytes
rank them all.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_recall.ports.search import Where

#: A row's number, its labels as JSON, its time, its expiry, and its 32-bit floats.
Row = tuple[int, str, float, float | None, bytes]

_SHORT_LIST, _PER_RESULT = 1000, 25
#: Small enough for the processor's cache.
_BLOCK = 32_768


class Matrix:
    """For one thread at a time. Rows are appended in the order of their numbers."""

    def __init__(self) -> None:
        self._size = self._dead = 0
        self._columns: dict[str, NDArray[Any]] = {}
        #: A word of every row lies beside the same word of the next.
        self._bits: list[NDArray[np.uint64]] = []
        #: Some models put all vectors on one side, so a bit tells the side of the mean and not of zero.
        self._mean, self._centred_on = np.zeros(0, np.float32), 0
        #: Rows of one session have the same labels, so each set of them is kept once.
        self._sets: dict[str, int] = {}
        self._sets_with: defaultdict[str, list[int]] = defaultdict(list)
        self._arrays: dict[str, NDArray[np.intp]] = {}

    def append(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        numbers, labels, times, expiries, data = zip(*rows, strict=True)
        vectors = np.frombuffer(b"".join(data), np.float32).reshape(len(rows), -1)
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
        fresh = {
            "number": np.array(numbers, np.int64),
            "labels": np.array(list(map(self._set_of, labels)), np.int32),
            "at": np.array(times, np.float64),
            "expires": np.array([np.inf if at is None else at for at in expiries], np.float64),
            "scale": scales.astype(np.float32),
            "bytes": np.rint(vectors / scales[:, None]).astype(np.int8),
        }
        start, self._size = self._size, self._size + len(rows)
        if not start:
            self._columns = {name: values.copy() for name, values in fresh.items()}
            self._bits, self._centred_on = [np.zeros(0, np.uint64) for _ in range(0, vectors.shape[1], 64)], 0
        for column in (*self._columns.values(), *self._bits):
            if len(column) < self._size:  # In place, so that the largest is never held twice.
                column.resize((self._size + self._size // 16, *column.shape[1:]), refcheck=False)
        for name, values in fresh.items():
            self._columns[name][start : self._size] = values
        if self._size > 4 * self._centred_on:
            self._mean = self._floats(slice(0, self._size, self._size // 4096 + 1)).mean(axis=0)
            start, self._centred_on = 0, self._size
        for block in (slice(at, min(at + 4096, self._size)) for at in range(start, self._size, 4096)):
            for words, values in zip(self._bits, self._signs(self._floats(block)).T, strict=True):
                words[block] = values

    def remove(self, numbers: Sequence[int]) -> None:
        if not numbers:
            return
        # Expired for ever, so that no filter passes them.
        self._columns["expires"][np.searchsorted(self._columns["number"][: self._size], numbers)] = -np.inf
        self._dead += len(numbers)
        if 2 * self._dead > self._size:
            live = np.flatnonzero(self._columns["expires"][: self._size] > -np.inf)
            self._columns = {name: column[live] for name, column in self._columns.items()}
            self._bits, self._size, self._dead = [words[live] for words in self._bits], len(live), 0

    def nearest(self, query: NDArray[np.float32], where: Where, limit: int) -> list[int]:
        if not self._size or len(query) != len(self._mean):
            return []
        passing, wanted = self._passing(where), max(_SHORT_LIST, _PER_RESULT * limit)
        rows = (
            np.flatnonzero(passing)
            if np.count_nonzero(passing) <= 2 * wanted
            else self._near(query, passing, wanted)
        )
        if len(rows) > limit:
            scores = np.einsum("ij,j->i", self._columns["bytes"].take(rows, axis=0), query)
            rows = rows[np.argpartition(scores * self._columns["scale"][rows], -limit)[-limit:]]
        return list(self._columns["number"][rows].tolist())

    def _near(self, query: NDArray[np.float32], passing: NDArray[np.bool_], wanted: int) -> NDArray[np.intp]:
        signs, distances = self._signs(query[None])[0], np.zeros(self._size, np.uint16)
        for block in (slice(at, min(at + _BLOCK, self._size)) for at in range(0, self._size, _BLOCK)):
            for words, sign in zip(self._bits, signs, strict=True):
                distances[block] += np.bitwise_count(words[block] ^ sign)
        # The bar is set from a sample, which is quicker than ordering all.
        step = max(int(np.count_nonzero(passing)) // (20 * wanted), 1)
        sample = distances[::step][passing[::step]]
        place = min(3 * wanted // (2 * step), len(sample) - 1)
        rows = (
            np.flatnonzero((distances <= np.partition(sample, place)[place]) & passing)
            if len(sample)
            else np.flatnonzero(passing)
        )
        return rows[np.argpartition(distances[rows], wanted)[:wanted]] if len(rows) > wanted else rows

    def _passing(self, where: Where) -> NDArray[np.bool_]:
        allowed = np.ones(len(self._sets), np.bool_)
        for group in where.groups:
            labelled = np.zeros_like(allowed)
            for label in group & self._sets_with.keys():
                if label not in self._arrays:
                    self._arrays[label] = np.array(self._sets_with[label], np.intp)
                labelled[self._arrays[label]] = True
            allowed &= labelled
        labels, at, expires = (self._columns[name][: self._size] for name in ("labels", "at", "expires"))
        passing: NDArray[np.bool_] = allowed.take(labels)
        if self._dead or where.live_at is not None:
            passing &= expires > (-np.inf if where.live_at is None else where.live_at)
        if where.since is not None:
            passing &= at >= where.since
        if where.before is not None:
            passing &= at < where.before
        return passing

    def _floats(self, rows: slice) -> NDArray[np.float32]:
        floats: NDArray[np.float32] = self._columns["bytes"][rows] * self._columns["scale"][rows, None]
        return floats

    def _signs(self, vectors: NDArray[np.float32]) -> NDArray[np.uint64]:
        packed = np.zeros((len(vectors), 8 * len(self._bits)), np.uint8)
        packed[:, : -(-vectors.shape[1] // 8)] = np.packbits(vectors > self._mean, axis=1)
        return packed.view(np.uint64)

    def _set_of(self, labels: str) -> int:
        if labels not in self._sets:
            self._sets[labels] = len(self._sets)
            for label in json.loads(labels):
                self._sets_with[label].append(self._sets[labels])
                self._arrays.pop(label, None)
        return self._sets[labels]
