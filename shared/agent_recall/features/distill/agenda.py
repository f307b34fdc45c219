"""What is to be distilled, and when. Work is committed together with the change that causes it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from agent_recall.features.distill.work import LANES, TOOL_CHARACTERS, Lane, Work
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.store import Change
from agent_recall.features.memories.withheld import Mark
from agent_recall.kernel.clock import MINUTE, Clock, to_seconds
from agent_recall.kernel.ids import digest
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put, Table, Write

#: A session's turns are distilled once they have so many characters or are so many, or the first is so old.
ENOUGH_CHARACTERS, _ENOUGH_TURNS, LONGEST_WAIT = 12_000, 200, 30 * MINUTE
_ASKS_TO_REMEMBER = (
    r"(?i)\b(?:remember|keep in mind|don't forget|make a note|note that)\b|记住|记下|记一下|别忘"
)


def work_of(item: Item) -> Work:
    return Work.model_validate(item.data)


class Agenda:
    """A lane's alarm is due whenever the lane may have work that is due. Only its worker turns it back."""

    def __init__(self, table: Table, clock: Clock, idle_seconds: float) -> None:
        self._table = table
        self._clock = clock
        self._idle_seconds = idle_seconds

    def follow(self, owner: str, changes: Sequence[Change]) -> Iterator[Write]:
        for change in changes:
            before, after = change.before.memory, change.after
            if after and after.origin == "hook":
                yield from self._gather(owner, after) if change.is_news else ()
                continue
            for memory in (m for m in (before, after) if m and m.origin not in ("hook", "summary")):
                yield from self.adding(owner, Work(kind="pages", name=memory.project_id or PERSONAL))
            if after and change.is_news and after.origin != "summary":
                yield from self.adding(owner, Work(kind="check", name=after.chain_id))
            if before and after and change.is_news and before.sources and before.content != after.content:
                mark = Mark.of([before], after.updated_at, is_forgotten=True, successor=after.content)
                yield from self.withholding(owner, before, mark)

    def adding(self, owner: str, *works: Work) -> list[Write]:
        alarms = [Put(self._alarm(owner, lane, self._clock.stamp())) for lane in {w.lane for w in works}]
        return [*(Put(self.item(owner, work)) for work in works), *alarms]

    def add(self, owner: str, works: Sequence[Work]) -> None:
        """Any number, with no promise of all or nothing."""
        self._table.batch(put=[self.item(owner, work) for work in works])
        for lane in {work.lane for work in works}:
            self.ring(owner, lane)

    def review_sharing(self, owner: str) -> None:
        """Their teams or projects have changed, which what they share must follow."""
        if any(self._table.query(f"OWNED#{owner}", limit=1)):
            self.add(owner, [Work(kind="sharing", name="all")])

    def withholding(self, owner: str, memory: Memory, mark: Mark) -> list[Write]:
        """Summaries that hold what it said are written anew."""
        work = Work(kind="summaries", name=memory.chain_id)
        return [Put(mark.item(owner)), *self.adding(owner, work)]

    def item(self, owner: str, work: Work) -> Item:
        place = f"{work.lane}#{work.rank:02}#{work.name}"
        return Item(_key(owner, place), work.model_dump(by_alias=False, exclude_defaults=True))

    def ring(self, owner: str, lane: Lane) -> None:
        self._table.transact(Put(self._alarm(owner, lane, self._clock.stamp())))

    def due_owners(self, lane: Lane) -> list[str]:
        items = self._table.query(f"DUE#{lane}", index="gsi1", upto=self._clock.stamp(), limit=1000)
        return list(dict.fromkeys(item.data["owner"] for item in items))

    def due_lanes(self, owner: str) -> list[Lane]:
        alarms, now = (
            self._table.get_many(_key(owner, f"ALARM#{lane}") for lane in LANES),
            self._clock.stamp(),
        )
        return [alarm.data["lane"] for alarm in alarms.values() if alarm.data["due"] <= now]

    def next(self, owner: str, lane: Lane, not_before: str = "") -> Item | None:
        """The most urgent work that is due. With none, the alarm is set for when there will be."""
        alarm, now = self._table.get(_key(owner, f"ALARM#{lane}")), self._clock.stamp()
        soonest = None
        # The first few nearly always hold it, and a backlog may be long.
        for item in chain(self.waiting(owner, lane, 10), self.waiting(owner, lane)):
            if (due := max(item.data.get("due", ""), not_before)) <= now:
                return item
            soonest = min(soonest or due, due)
            if due == not_before:
                break
        with suppress(ConditionFailed):  # More work has come.
            if soonest:
                self._table.transact(Put.over(alarm, self._alarm(owner, lane, soonest)))
            elif alarm:
                self._table.transact(Delete(alarm.key, if_rev=alarm.rev))
        return None

    def waiting(self, owner: str, prefix: str, limit: int | None = None) -> Iterator[Item]:
        """`prefix` is a lane, `OPEN` or `FAILED`."""
        yield from self._table.query(f"DISTILL#{owner}", prefix=f"{prefix}#", limit=limit)

    def close(self, owner: str, *, everything: bool = False) -> int:
        """Hand on the turns of the sessions that have gone idle or waited long, or of all."""
        now, closed = self._clock.stamp(), 0
        for item in self.waiting(owner, "OPEN"):
            if everything or item.data["due"] <= now:
                with suppress(ConditionFailed):  # The session has woken up.
                    work = work_of(item).model_copy(update={"due": ""})
                    self._table.transact(Delete(item.key, if_rev=item.rev), *self.adding(owner, work))
                    closed += 1
        return closed

    def guard(self, owner: str) -> Put:
        """Taken before reading what is known, and committed with what follows from that."""
        return Put.over(self._table.get(_key(owner, "GUARD")), Item(_key(owner, "GUARD")))

    def disturb(self, owner: str) -> None:
        """Make whoever is distilling look again before they commit."""
        self._table.transact(Put(Item(_key(owner, "GUARD"))))

    def _gather(self, owner: str, turn: Memory) -> Iterator[Write]:
        key = _key(owner, f"OPEN#{digest(turn.client, turn.session_id)}")
        seen, now = self._table.get(key), self._clock.stamp()
        opened = Work(kind="new", name=f"{turn.created_at}#{turn.chain_id}", opened_at=now)
        work = (
            work_of(seen)
            if seen
            else opened.model_copy(update={"client": turn.client, "session_id": turn.session_id})
        )
        is_said = turn.said_by != "tool"
        if is_said or turn.is_tool_output:
            work.chains.append(turn.chain_id)
            work.size += len(turn.content) if is_said else min(len(turn.content), TOOL_CHARACTERS)
            work.project_id = turn.project_id
        is_ready = (
            turn.hook == "SessionEnd"
            or (turn.said_by == "user" and re.search(_ASKS_TO_REMEMBER, turn.content))
            or (is_said and work.size >= ENOUGH_CHARACTERS)  # An error stays with the answer that follows it.
            or len(work.chains) >= _ENOUGH_TURNS
        )
        if work.chains and is_ready:
            yield from [Delete(key, if_rev=seen.rev)] if seen else []
            yield from self.adding(owner, work.model_copy(update={"due": ""}))
        elif work.chains:
            left = LONGEST_WAIT - (to_seconds(now) - to_seconds(work.opened_at))
            work.due = self._clock.stamp(min(self._idle_seconds, left))
            data = work.model_dump(by_alias=False, exclude_defaults=True) | {"owner": owner}
            yield Put.over(seen, Item(key, data, gsi1=Key("DUE#rules", work.due)))

    def _alarm(self, owner: str, lane: Lane, due: str) -> Item:
        data = {"owner": owner, "lane": lane, "due": due}
        return Item(_key(owner, f"ALARM#{lane}"), data, gsi1=Key(f"DUE#{lane}", due))


def _key(owner: str, place: str) -> Key:
    return Key(f"DISTILL#{owner}", place)
