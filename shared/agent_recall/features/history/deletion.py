"""Deleting a session: its bare id stays, which keeps an import from bringing it back."""

from contextlib import suppress
from functools import partial

from agent_recall.features.history import rollups
from agent_recall.features.history.header import header_of, key, reindexing
from agent_recall.features.history.store import HistoryStore, folder
from agent_recall.kernel.clock import Clock
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put, Table, until_settled


class Deletion:
    def __init__(self, table: Table, blobs: Blobs, store: HistoryStore, clock: Clock) -> None:
        self._table = table
        self._blobs = blobs
        self._store = store
        self._clock = clock

    def delete(self, owner: str, name: str) -> None:
        """Also a session that has not been imported yet."""
        until_settled(partial(self._bury, owner, name))
        self._clear_away(owner, name)

    def sweep(self) -> None:
        """Finish what a crash or a time limit cut short."""
        for item in self._table.query("DUE#erase", index="gsi1", limit=1000):
            self._clear_away(item.data["owner"], item.key.sk)

    def _bury(self, owner: str, name: str) -> None:
        seen, now = self._table.get(key(owner, name)), self._clock.stamp()
        header = header_of(seen)
        if seen and header is None:
            return
        remains = {"deleted": True, "owner": owner, "weeks": header.weeks if header else []}
        self._table.transact(
            Put.over(seen, Item(key(owner, name), remains, gsi1=Key("DUE#erase", now))),
            *(map(Delete, header.marks(owner)) if header else ()),
            *(reindexing(owner, header, 0, header.passage_count, now) if header else ()),
        )

    def _clear_away(self, owner: str, name: str) -> None:
        seen = self._table.get(key(owner, name))
        if seen is None or "weeks" not in seen.data or not seen.data.get("deleted"):
            return
        self._table.batch(delete=(spent := [rollups.key(owner, week, name) for week in seen.data["weeks"]]))
        self._table.batch(put=rollups.outdated_digests(spent))
        self._blobs.delete_folder(folder(owner, name))
        for child in self._store.children(owner, name):
            self.delete(owner, child.id)
        with suppress(ConditionFailed):
            self._table.transact(Put.over(seen, Item(seen.key, {"deleted": True})))
