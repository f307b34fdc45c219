"""A session's tokens and messages in one week, by quarter hour: every time zone's day starts on one."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_recall.features.history.header import Header
from agent_recall.kernel.clock import DAY, MINUTE, to_seconds
from agent_recall.ports.table import Item, Key, Table

if TYPE_CHECKING:  # The hooks load this module, and need none of those models.
    from agent_recall.features.history.portable import Spend

QUARTER = 15 * MINUTE
WEEK = 7 * DAY
#: Prices step up at these sizes of a request, so only requests between the same two are added together.
_PRICE_STEPS = (32_000, 128_000, 200_000, 256_000, 272_000)
#: Keeps the keys of times before 1970 in order.
_WEEK_ZERO = 200_000


class Bucket(NamedTuple):
    seconds: int
    step: str
    model: str
    #: Requests, input, cache reads, cache writes and output.
    counts: Sequence[int]


def week_of(seconds: float) -> int:
    return int(seconds // WEEK) + _WEEK_ZERO


def key(owner: str, week: int, name: str) -> Key:
    return Key(f"SPENT#{owner}", f"{week:06}#{name}")


def outdated_digests(rollups: Iterable[Key]) -> list[Item]:
    """Written with or after the roll-ups, these blanks have the workbench add up their weeks again."""
    weeks = {Key(name.pk.replace("SPENT#", "WEEKS#", 1), name.sk[:6]) for name in rollups}
    return list(map(Item, weeks))


@lru_cache(maxsize=4096)
def claim_key(owner: str, request: str) -> Key:
    name = sha256(request.encode()).hexdigest()[:32]
    return Key(f"COUNTED#{owner}#{name[0]}", name)


def buckets(item: Item) -> Iterator[Bucket]:
    for name, counts in item.data["tokens"].items():
        quarter, step, model = name.split(" ", 2)
        yield Bucket(int(quarter) * QUARTER, step, model, counts)


def activity(item: Item) -> Iterator[tuple[int, int]]:
    """Times, each with its number of messages."""
    return ((int(quarter) * QUARTER, count) for quarter, count in item.data["messages"].items())


def within(table: Table, owner: str, since: float | None, before: float | None) -> Iterator[Item]:
    """The roll-ups of the weeks that a period touches, latest first."""
    upto = None if before is None else key(owner, week_of(before), "~").sk
    for item in table.query(f"SPENT#{owner}", upto=upto, descending=True):
        if since is not None and int(item.key.sk[:6]) < week_of(since):
            return
        yield item


def added(
    owner: str, header: Header, before: Mapping[int, Item], times: Iterable[str], spent: Iterable["Spend"]
) -> dict[int, Item]:
    """The roll-ups that were given, and those that these messages and requests fall in."""
    weeks: dict[int, dict[str, Any]] = {
        week: {part: dict(item.data[part]) for part in ("tokens", "messages")}
        for week, item in before.items()
    }

    def slot(at: str, part: str) -> tuple[dict[str, Any], str]:
        seconds = to_seconds(at)
        return weeks.setdefault(week_of(seconds), {"tokens": {}, "messages": {}})[part], str(
            int(seconds // QUARTER)
        )

    for at in times:
        counts, quarter = slot(at, "messages")
        counts[quarter] = counts.get(quarter, 0) + 1
    sizes: dict[str | None, int] = {}
    for spend in spent:
        tokens, quarter = slot(spend.at, "tokens")
        if spend.requests:  # Else it is more output of a request that was counted.
            sizes[spend.key] = sum(spend.counts[:3]) // spend.requests
        name = f"{quarter} {bisect_left(_PRICE_STEPS, sizes.get(spend.key, 0))} {spend.model}"
        tokens[name] = list(
            map(sum, zip(tokens.get(name, [0] * 5), [spend.requests, *spend.counts], strict=True))
        )
    facts = {"source": header.source, "project": header.project_id, "isChild": bool(header.parent_id)}
    return {week: Item(key(owner, week, header.id), facts | data) for week, data in weeks.items()}
