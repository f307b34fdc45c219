"""Sends pieces in batches. One batch is on its way while the next is being read."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from agent_recall.device.client import ApiError, Client
from agent_recall.device.history.choices import is_own
from agent_recall.device.history.pieces import id_of
from agent_recall.device.mover import patiently
from agent_recall.device.sources.parser import Record

#: Pieces and bytes. Each batch costs the server a few waits for its disk, but a far one must answer in time.
_FAR_BATCH, _NEAR_BATCH = (100, 1_000_000), (200, 3_000_000)
#: Before the server's reason, as the outcome of a piece that it will never take.
REFUSED = "refused: "


class _Parcel(NamedTuple):
    piece: Record
    then: Callable[[str], None]


class Courier:
    def __init__(self, client: Client, sending: ThreadPoolExecutor) -> None:
        self._client = client
        self._sending = sending
        self._most_pieces, self._most_bytes = _NEAR_BATCH if is_own(client.url) else _FAR_BATCH
        self._batch: dict[str, _Parcel] = {}
        self._size = 0
        self._under_way: tuple[list[_Parcel], Future[list[str]]] | None = None

    def add(self, piece: Record, then: Callable[[str], None]) -> None:
        """`then` gets the outcome, in this thread, during a later call. It must not call the courier."""
        if (name := id_of(piece)) in self._batch:
            self._dispatch()
        self._batch[name] = _Parcel(piece, then)
        self._size += len(piece["records"]) or sum(len(message["text"]) for message in piece["messages"])
        self._size += sum(len(file["data"]) for file in piece["files"])
        if len(self._batch) >= self._most_pieces or self._size >= self._most_bytes:
            self._dispatch()

    def finish(self) -> None:
        self._dispatch()
        self._collect()

    def _dispatch(self) -> None:
        parcels = list(self._batch.values())
        pieces = [parcel.piece for parcel in parcels]
        body = _encoded(pieces) if pieces else b""  # While the server is still busy with the batch before.
        self._collect()
        if parcels:
            self._under_way = (parcels, self._sending.submit(self._send, pieces, body))
            self._batch, self._size = {}, 0

    def _collect(self) -> None:
        if self._under_way:
            (parcels, reply), self._under_way = self._under_way, None
            for parcel, outcome in zip(parcels, reply.result(), strict=True):
                parcel.then(outcome)

    def _send(self, pieces: list[Record], body: bytes) -> list[str]:
        try:
            return list(patiently(self._client, "POST", "/api/history/pieces", body)["outcomes"])
        except ApiError as error:
            if error.status not in (400, 409, 413):
                raise
            if len(pieces) == 1:
                return [f"{REFUSED}{error}"]
        halves = (pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :])
        return [outcome for half in halves for outcome in self._send(half, _encoded(half))]


def _encoded(pieces: list[Record]) -> bytes:
    from pydantic_core import to_json  # Several times as fast as the standard library, and slow to load.

    return to_json({"pieces": pieces})
