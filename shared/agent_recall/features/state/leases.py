"""A name that one caller has at a time. Agents share a token, so only a lease's id proves whose it is."""

from dataclasses import replace

from agent_recall.features.access.rosters import Rosters
from agent_recall.features.state.models import Acquired, LeaseRequest, LeaseReturn, Released, Taken
from agent_recall.features.state.store import COMMON, Shelf, entry_of
from agent_recall.kernel.errors import Conflict, NotFound
from agent_recall.kernel.ids import digest, new_id
from agent_recall.kernel.scope import is_agent
from agent_recall.ports.table import Delete, until_settled

LEASES = "leases"


class Leases:
    def __init__(self, rosters: Rosters) -> None:
        self._rosters = rosters

    def acquire(self, own: Shelf, request: LeaseRequest) -> Acquired | Taken:
        own.scope.require("write")
        shelf, lease_id = self.shelf(own, request.team), request.lease_id or new_id()
        value = {"holder": request.holder or own.scope.client or "mcp"}

        def attempt() -> Acquired | Taken:
            seen = shelf.item(LEASES, request.name)
            if seen and seen.data.get("proof") != digest(lease_id):
                return Taken(holder=entry_of(seen))
            kept = seen.data["value"] if seen and not request.holder else value
            until = shelf.clock.stamp(request.ttl_seconds)
            write = shelf.writing(seen, LEASES, request.name, kept, until, proof=digest(lease_id))
            shelf.table.transact(write)
            return Acquired(entry=entry_of(write.item), lease_id=lease_id)

        return until_settled(attempt)

    def release(self, own: Shelf, request: LeaseReturn) -> Released:
        own.scope.require("write")
        shelf = self.shelf(own, request.team)

        def attempt() -> bool:
            if (seen := shelf.item(LEASES, request.name)) is None:
                return False
            if seen.data.get("proof") != digest(request.lease_id):
                raise Conflict("Someone else has this lease. Yours may have expired.")
            shelf.table.transact(Delete(seen.key, if_rev=seen.rev))
            return True

        return Released(name=request.name, released=until_settled(attempt))

    def shelf(self, own: Shelf, team: str | None = None) -> Shelf:
        """A team's agents would otherwise each have a lease of the same name."""
        if team is None and not is_agent(own.owner):
            return own
        for roster in self._rosters.reader(own.owner).teams.values():
            if team is None or team.casefold() in (roster.id, roster.name.casefold()):
                return replace(own, owner=roster.id, area=COMMON)
        raise NotFound("You are in no team of this name.")
