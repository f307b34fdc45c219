"""How a memory is laid out in the Table and in Blobs. docs/storage.md has the whole table of keys."""

from collections.abc import Container, Iterator
from typing import Any

import zstandard

from agent_recall.features.memories.models import Memory
from agent_recall.kernel.clock import DAY, to_seconds
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.ids import digest
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import Item, Key

PERSONAL = "personal"
#: Lists read whole items, so a long text would make each of them slow, and in DynamoDB costly.
_INLINE_BYTES = 16_000
_DERIVED = {"project", "is_latest", "access_count", "last_accessed_at", "visibility", "author"}
_TRACKED = {"chain_id", "files", "stale_files", "branch", "commit", "unmerged"}


def chain_key(owner: str, chain_id: str, part: str = "HEAD") -> Key:
    return Key(f"MEM#{owner}#{chain_id}", part)


def version_key(owner: str, memory: Memory) -> Key:
    return chain_key(owner, memory.chain_id, f"V#{memory.version:06}")


def salt_key(owner: str, chain_id: str) -> Key:
    """Copies of a summary are encrypted with this. It goes when anything is taken out of the summary."""
    return chain_key(owner, chain_id, "SALT")


def is_in(memory: Memory, project_ids: Container[str] | None) -> bool:
    """None stands for every project."""
    return project_ids is None or (memory.project_id or PERSONAL) in project_ids


def list_partition(owner: str, kind: str, project_id: str | None = None) -> str:
    return f"LIST#{owner}#{kind}" + (f"#{project_id}" if project_id else "")


def session_key(owner: str, session_id: str, part: str = "HEAD") -> Key:
    return Key(f"SESSION#{owner}#{digest(session_id)}", part)


def chat_uses_key(agent: str) -> Key:
    return Key(f"STATS#{agent}", "USES")


def blob_folder(owner: str, chain_id: str) -> str:
    return f"memories/{owner}/{digest(chain_id)}"


def is_long(memory: Memory) -> bool:
    return len(memory.content.encode()) > _INLINE_BYTES


def blob_key(owner: str, memory: Memory) -> str:
    return f"{blob_folder(owner, memory.chain_id)}/{digest(memory.content)}.zst"


def alias(owner: str, memory: Memory) -> list[Item]:
    """What leads from a version's id to its chain."""
    if memory.id == memory.chain_id:
        return []
    return [Item(chain_key(owner, memory.id, "ALIAS"), {"chain": memory.chain_id})]


def asset_key(owner: str, memory_id: str) -> Key:
    """Leads others from an id to its owner and chain. Imports choose ids, so several owners may have one."""
    return Key(f"ASSET#{digest(memory_id)}", owner)


def arrival(owner: str, memory: Memory) -> str:
    return f"{memory.arrived_at}#{digest(owner, memory.chain_id)}"


def _listings(owner: str, memory: Memory) -> Iterator[Item]:
    """The lists of a team or of a chat memory: all of it, by a project's name, by its remote, and what is
    bound."""
    if (sharing := memory.sharing) is None or sharing.is_sealed:
        return
    circle, order = owner if sharing.chat_in else sharing.access.team_id, arrival(owner, memory)

    def listed(*names: str) -> Key | None:
        return Key("#".join(["SHARED", circle, *names]), order) if circle else None

    data, (by_name, *by_remote) = {"owner": owner, "chain": memory.chain_id}, sharing.place.lists
    yield Item(asset_key(owner, memory.chain_id), data, listed(), listed(by_name))
    yield Item(
        Key(f"OWNED#{owner}", order),
        data,
        listed(by_remote[0]) if by_remote else None,
        listed("bound") if sharing.access.agents else None,
    )


def pointers(owner: str, memory: Memory) -> Iterator[Item]:
    """The items by which a memory's session, its expiry, the inbox, a check against git and others find
    it."""
    yield from _listings(owner, memory)
    data = {"owner": owner, "chain": memory.chain_id}
    if memory.session_id:
        yield Item(
            session_key(owner, memory.session_id, f"MEM#{memory.created_at}#{digest(memory.chain_id)}"), data
        )
    if memory.expires_at:
        key = Key(f"EXPIRY#{owner}", f"{memory.expires_at}#{digest(memory.chain_id)}")
        yield Item(key, data, gsi1=Key("DUE#expiry", memory.expires_at))
    if memory.origin == "hook" or memory.superseded_at:
        return
    if memory.review == "pending" or memory.conflicts_with:
        yield Item(Key(f"INBOX#{owner}", digest(memory.chain_id)), data)
    if memory.project_id and (memory.files or memory.unmerged):
        facts = memory.model_dump(by_alias=False, include=_TRACKED)
        yield Item(Key(f"TRACKED#{owner}", f"{digest(memory.project_id)}#{digest(memory.chain_id)}"), facts)


def citations(owner: str, memory: Memory) -> Iterator[Item]:
    """The items by which the sessions that a memory quotes find it."""
    for session_id in {source.session_id for source in memory.sources if source.session_id}:
        yield Item(
            session_key(owner, session_id, f"CITED#{digest(memory.chain_id)}"), {"chain": memory.chain_id}
        )


def counters(owner: str, memory: Memory, now: float) -> Iterator[tuple[Key, float | None]]:
    """The counters that a memory is part of, each with the time at which it can go."""
    yield Key(f"STATS#{owner}", f"KIND#{memory.origin}#{memory.type}"), None
    if memory.origin == "distilled":
        yield Key(f"STATS#{owner}", f"DISTILLED#{memory.project_id or PERSONAL}"), None
    day = memory.created_at[:10]
    if (expires := to_seconds(f"{day}T00:00:00Z") + 9 * DAY) > now:
        yield Key(f"STATS#{owner}", f"DAY#{day}"), expires


class Codec:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def head(self, owner: str, memory: Memory) -> Item:
        order = f"{memory.created_at}#{memory.chain_id}"
        return Item(
            chain_key(owner, memory.chain_id),
            self._data(owner, memory),
            gsi1=Key(list_partition(owner, memory.kind), order),
            gsi2=Key(list_partition(owner, memory.kind, memory.project_id or PERSONAL), order),
        )

    def version(self, owner: str, memory: Memory) -> Item:
        """Only the latest version quotes its sources, and says who may read it."""
        bare = memory.model_copy(update={"sources": [], "sharing": None})
        return Item(version_key(owner, memory), self._data(owner, bare))

    def memory(self, item: Item) -> Memory:
        data = {**item.data, "is_latest": item.key.sk == "HEAD"}
        if "blob" in data:
            if (packed := self._blobs.get(data["blob"])) is None:
                raise Unavailable(f"The text of memory {data['id']} is missing from the blob store.")
            data["content"] = zstandard.decompress(packed).decode()
        return Memory.model_validate(data)

    def _data(self, owner: str, memory: Memory) -> dict[str, Any]:
        """A long text is stored here and now, before any item points to it."""
        data = memory.model_dump(by_alias=False, exclude=_DERIVED | memory.unset(), exclude_none=True)
        if memory.sharing:
            data["sharing"] = memory.sharing.model_dump(by_alias=False, exclude_defaults=True)
        if is_long(memory):
            del data["content"]
            data["blob"] = blob_key(owner, memory)
            self._blobs.put(data["blob"], zstandard.compress(memory.content.encode()))
        return data
