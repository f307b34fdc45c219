"""The "index me" records. A feature commits one together with each change."""

from typing import Literal

from agent_recall.features.indexing.models import Ref
from agent_recall.kernel.ids import new_id
from agent_recall.ports.table import Item, Key

Stage = Literal["PENDING", "UNEMBEDDED"]


def request(ref: Ref, at: str, stage: Stage = "PENDING", circle: str | None = None) -> Item:
    """Each change has a record of its own, so that finishing one never loses a later one.

    Waiting for a vector has one record a document: only the indexer writes those. A record for a
    `circle` lets those in it find a shared document before the index shows it.
    """
    suffix = f"{at}#{new_id()}" if stage == "PENDING" else ref.id
    data = {"owner": ref.owner, "kind": ref.kind, "id": ref.id, "at": at}
    return Item(Key(f"{stage}#{circle or ref.owner}", f"{ref.kind}#{suffix}"), data, gsi1=Key(stage, at))


def ref_of(item: Item) -> Ref:
    return Ref(item.data["owner"], item.data["kind"], item.data["id"])
