"""What the proxy added to each turn, kept so that it can be added again byte for byte.

The text is encrypted with the words of the memories in it. So it cannot be opened once one of them is
forgotten or purged, wherever it is stored, and forgetting need not look for it.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from agent_recall.features.memories import rows
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.shared import Chain, SharedMemories, View, chain_of
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.models.sealing import Sealer
from agent_recall.features.recall import wording
from agent_recall.features.recall.models import Given, OfferedSkill
from agent_recall.features.recall.skills import SkillOffers
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import Conflict
from agent_recall.kernel.ids import digest, new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Put, Table, until_settled

_KEPT_SECONDS = 30 * DAY


@dataclass(frozen=True, slots=True)
class Addition:
    text: str = ""
    memories: Sequence[Memory] = ()
    #: Their text is not kept: it is made again from their versions.
    skills: Sequence[OfferedSkill] = ()

    @property
    def whole(self) -> str:
        return wording.with_skills(self.text, (skill.text for skill in self.skills))

    def quoted(self) -> list[Memory]:
        """Not those that were only condensed, or have been corrected since."""
        return [m for m in self.memories if m.origin == "summary" or m.content in self.text]


def _key(scope: Scope, turn: str) -> Key:
    return Key(f"PROXY#{scope.user_id}", f"{digest(scope.client, scope.session_id)}#{turn}")


def _reply_key(scope: Scope, reply_id: str) -> Key:
    return Key(f"PROXY#{scope.user_id}", f"REPLY#{digest(reply_id)}")


class Additions:
    def __init__(
        self, table: Table, store: MemoryStore, shared: SharedMemories, skills: SkillOffers, clock: Clock
    ) -> None:
        self._table = table
        self._store = store
        self._shared = shared
        self._skills = skills
        self._clock = clock

    def of(self, scope: Scope, turns: Iterable[str]) -> dict[str, Addition]:
        """One that holds what the caller may no longer read is written anew, from the rest."""
        keys = {turn: _key(scope, turn) for turn in turns}
        items = self._table.get_many(keys.values())
        stored = {turn: items[key].data for turn, key in keys.items() if key in items}
        readable = self._readable(scope, {(o, c) for data in stored.values() for o, c, _ in data["given"]})
        wanted = {turn: [Given(*one) for one in data["skills"]] for turn, data in stored.items()}
        offered, found = self._skills.again(scope, (one for some in wanted.values() for one in some)), {}
        for turn, data in stored.items():
            skills = [offered[one] for one in wanted[turn] if one in offered]
            given = [(readable[o, c], version) for o, c, version in data["given"] if (o, c) in readable]
            memories = [memory for memory, _ in given]
            if len(given) == len(data["given"]):
                with suppress(Conflict):
                    text = (
                        self._sealer(scope, given).open(data["sealed"], scope.user_id, turn) if given else ""
                    )
                    found[turn] = Addition(text, memories, skills)
            if turn not in found:
                found[turn] = replace(self._reworded(memories), skills=skills)
                self.keep(scope, turn, found[turn])
        return found

    def keep(self, scope: Scope, turn: str, addition: Addition) -> None:
        given = [(memory, memory.version) for memory in addition.memories]
        data = {
            "given": [[*chain_of(memory, scope.user_id), version] for memory, version in given],
            "skills": [list(skill.given) for skill in addition.skills],
            "sealed": self._sealer(scope, given).seal(addition.text, scope.user_id, turn) if given else "",
        }
        self._table.transact(Put(Item(_key(scope, turn), data, expires=self._expiry())))

    def knows(self, scope: Scope) -> bool:
        start = _key(scope, "")
        return any(self._table.query(start.pk, prefix=start.sk, limit=1))

    def note_reply(self, scope: Scope, reply_id: str) -> None:
        """A later request may name this reply, and nothing else of its session."""
        item = Item(_reply_key(scope, reply_id), {"session": scope.session_id}, expires=self._expiry())
        self._table.transact(Put(item))

    def session_of_reply(self, scope: Scope, reply_id: str) -> str:
        return str(item.data["session"]) if (item := self._table.get(_reply_key(scope, reply_id))) else ""

    def _expiry(self) -> float:
        return self._clock.seconds() + _KEPT_SECONDS

    def _readable(self, scope: Scope, chains: set[Chain]) -> Mapping[Chain, Memory]:
        own = {chain for chain in chains if chain[0] == scope.user_id}
        others = self._shared.readable(View(self._shared.reader(scope)), chains) if chains - own else {}
        return self._store.of_owners(own) | others if own else others

    def _reworded(self, memories: Sequence[Memory]) -> Addition:
        standing = [memory for memory in memories if memory.holds(self._clock.stamp())]
        lines = "".join(wording.line(m, self._clock.seconds(), None, name_project=False) for m in standing)
        return Addition(wording.opening(None) + lines + wording.CLOSING, standing) if standing else Addition()

    def _sealer(self, scope: Scope, given: Iterable[tuple[Memory, int]]) -> Sealer:
        secret = digest(*(self._secret(scope, memory, version) for memory, version in given))
        return Sealer(lambda: secret)

    def _secret(self, scope: Scope, memory: Memory, version: int) -> str:
        """What an edit leaves as it was, so that the cache outlives one."""
        owner = chain_of(memory, scope.user_id)[0]
        if memory.origin == "summary":
            return until_settled(lambda: self._salt(rows.salt_key(owner, memory.chain_id)))
        versions = [memory] if memory.version == version else self._store.versions(owner, memory)
        return next((old.content for old in versions if old.version == version), "")

    def _salt(self, key: Key) -> str:
        if (item := self._table.get(key)) is None:
            self._table.transact(Put(item := Item(key, {"salt": new_id()}), if_absent=True))
        return str(item.data["salt"])
