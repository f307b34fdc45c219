"""The daily cap. A call reserves the most that it can cost before it is made, so no race passes the cap."""

from typing import NamedTuple

from agent_recall.features.models.models import Cap, Spending
from agent_recall.kernel import prices
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import TooMany
from agent_recall.kernel.scope import Scope
from agent_recall.ports.chat import Tokens
from agent_recall.ports.table import Item, Key, Put, Table, until_settled

#: What a provider adds around the messages.
_FRAMING_TOKENS = 100


class CapReached(TooMany):
    code = "SPEND_CAP"


class Reservation(NamedTuple):
    day: Key
    model: str
    tokens: int
    dollars: float


class Budget:
    def __init__(self, table: Table, clock: Clock) -> None:
        self._table = table
        self._clock = clock

    def spending(self, scope: Scope) -> Spending:
        today = self._today(scope)
        items = self._table.get_many([_cap_key(scope), today])
        tokens, dollars = _spent(items.get(today))
        cap = _cap(items.get(_cap_key(scope)))
        return Spending(cap=cap, dollars=dollars, tokens=tokens, resets_at=self._midnight())

    def set_cap(self, scope: Scope, change: Cap) -> None:
        """What is not given stays."""

        def attempt() -> None:
            seen = self._table.get(_cap_key(scope))
            data = _cap(seen).model_dump() | change.model_dump(exclude_unset=True)
            self._table.transact(Put.over(seen, Item(_cap_key(scope), data)))

        until_settled(attempt)

    def reserve(self, scope: Scope, model: str, text: str, max_tokens: int) -> Reservation:
        """No tokeniser makes more tokens of a text than it has bytes."""
        most = Tokens(input=len(text.encode()) + _FRAMING_TOKENS, output=max_tokens)
        wanted = Reservation(self._today(scope), model, sum(most), self.price(model, most) or 0)
        cap = _cap(self._table.get(_cap_key(scope)))

        def attempt() -> None:
            seen = self._table.get(wanted.day)
            tokens, dollars = _spent(seen)
            if tokens + wanted.tokens > cap.tokens:
                raise _reached(f"{cap.tokens:,} tokens", "--tokens")
            if not cap.dollars or dollars + wanted.dollars > cap.dollars:
                raise _reached(f"${cap.dollars:g}", "--dollars")
            self._write(seen, wanted.day, tokens + wanted.tokens, dollars + wanted.dollars)

        until_settled(attempt)
        return wanted

    def settle(self, held: Reservation, used: Tokens) -> None:
        """Put what a call took in place of what it might have."""
        cost = self.price(held.model, used) or 0

        def attempt() -> None:
            seen = self._table.get(held.day)
            tokens, dollars = _spent(seen)
            self._write(seen, held.day, tokens - held.tokens + sum(used), dollars - held.dollars + cost)

        until_settled(attempt)

    def price(self, model: str, tokens: Tokens) -> float | None:
        return prices.cost(model, **tokens._asdict(), at=self._clock.now())

    def _write(self, seen: Item | None, day: Key, tokens: int, dollars: float) -> None:
        data = {"tokens": max(tokens, 0), "dollars": max(round(dollars, 9), 0)}
        self._table.transact(Put.over(seen, Item(day, data, expires=self._clock.seconds() + 3 * DAY)))

    def _today(self, scope: Scope) -> Key:
        return Key(f"USER#{scope.user_id}", f"BUDGET#{self._clock.stamp()[:10]}")

    def _midnight(self) -> str:
        return f"{self._clock.stamp(DAY)[:10]}T00:00:00.000000Z"


def _cap_key(scope: Scope) -> Key:
    return Key(f"USER#{scope.user_id}", "CAP")


def _cap(item: Item | None) -> Cap:
    return Cap.model_validate(item.data if item else {})


def _spent(item: Item | None) -> tuple[int, float]:
    return (item.data["tokens"], item.data["dollars"]) if item else (0, 0)


def _reached(cap: str, option: str) -> CapReached:
    return CapReached(
        f"The next call to a model could pass today's cap of {cap}. It starts anew at midnight UTC. "
        f"To raise it: agent-recall model cap {option} N"
    )
