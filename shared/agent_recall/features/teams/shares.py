"""One memory for one person. Nothing is copied, so withdrawing or forgetting it reaches them at once."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.access.models import Access
from agent_recall.features.access.policy import Right
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.memories.models import Memory, Paging
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.shared import SharedMemories, View, inbox_partition
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.teams.holdings import MemoryHolder
from agent_recall.features.teams.models import MOST_RECIPIENTS, Answered, Offered, Share
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, NotFound
from agent_recall.kernel.ids import derived_id, digest
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope, is_agent
from agent_recall.ports.table import Delete, Item, Key, Put, Table, Write

_NO_SHARE = "No open offer has this id. See the offers and their ids with: agent-recall share list"


class _Offer(Schema):
    """Both people have a copy. Whether it is still open is up to the memory's own access."""

    id: str
    owner: str
    chain: str
    to: str
    status: Literal["pending", "accepted", "rejected", "withdrawn"]
    created_at: str

    def writes(self) -> list[Write]:
        sent, got = _key(self.owner, "OUT", self.id), _key(self.to, "IN", self.id)
        data, is_open = self.model_dump(by_alias=False), self.status in ("pending", "accepted")
        return [Put(Item(sent, data)), Put(Item(got, data)) if is_open else Delete(got)]


def _key(user_id: str, way: str, share_id: str) -> Key:
    return Key(inbox_partition(user_id), f"{way}#{digest(share_id)}")


def _without(access: Access, user_id: str) -> Access:
    rest = {
        part: [name for name in getattr(access, part) if name != user_id]
        for part in ("invited", "recipients")
    }
    return access.model_copy(update=rest)


class ShareService:
    def __init__(
        self,
        table: Table,
        memories: tuple[MemoryStore, MemoryService, SharedMemories, MemoryHolder],
        accounts: AccountService,
        rosters: Rosters,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._table = table
        self._store, self._memories, self._shared, self._holder = memories
        self._accounts = accounts
        self._rosters = rosters
        self._audit = audit
        self._clock = clock

    def offer(self, scope: Scope, memory_id: str, email: str) -> Offered:
        """Offering it again changes nothing."""
        scope.require("write")
        memory, owner = self._memories.latest(scope, memory_id), scope.user_id
        if is_agent(owner):
            raise Forbidden("An agent's memories are shared by its owner, as its chat memory.")
        if (user := self._accounts.named(email)) is None:
            raise NotFound("No user of this server has this email address.")
        if user.id == owner:
            raise Invalid("This memory is yours already.")
        if memory.review == "pending":
            raise Conflict("This memory waits for your approval. Approve it first.")
        name = derived_id("share", owner, memory.chain_id, user.id)
        offer = _Offer(
            id=name,
            owner=owner,
            chain=memory.chain_id,
            to=user.id,
            status="pending",
            created_at=self._clock.stamp(),
        )

        def edit(access: Access) -> tuple[Access, Sequence[Write]]:
            if access.is_archived:
                raise Conflict("This memory is archived. Make it active first.")
            if user.id in (*access.invited, *access.recipients):
                return access, ()
            if len(self._accounts.users([*access.invited, *access.recipients])) >= MOST_RECIPIENTS:
                raise Conflict(
                    f"A memory goes to at most {MOST_RECIPIENTS} people one by one. Share it with a team."
                )
            invited = access.model_copy(update={"invited": [*access.invited, user.id]})
            return invited, [*offer.writes(), *self._entry(scope, "memory.share", offer)]

        self._holder.change(self._holder.holding(owner, memory), edit)
        shares = self._sent(scope, [self._offer(scope, "OUT", name)])
        if not shares:
            raise NotFound(_NO_SHARE)
        return Offered(delivery=shares[0].status, share=shares[0])

    def incoming(self, scope: Scope, paging: Paging, status: str = "pending") -> list[Share]:
        """For a person: what nobody has accepted yet is not for an agent to read."""
        scope.require("all")
        offers = [offer for offer in self._offers(scope, "IN") if offer.status == status]
        chains = ((offer.owner, offer.chain) for offer in offers)
        memories = self._shared.readable(View(self._shared.reader(scope)), chains, Right.INVITED)
        pairs = [
            (o, m) for o in offers if (m := memories.get((o.owner, o.chain))) and _status(o, m) == status
        ]
        pairs = pairs[paging.offset : paging.offset + paging.limit]
        self._shared.note_read(scope, (memory for _, memory in pairs))
        return self._shown(pairs)

    def outgoing(self, scope: Scope, paging: Paging) -> list[Share]:
        scope.require("all")
        return self._sent(scope, self._offers(scope, "OUT"))[paging.offset : paging.offset + paging.limit]

    def offers_of(self, scope: Scope, chain_id: str) -> list[Share]:
        scope.require("all")
        return self._sent(scope, [offer for offer in self._offers(scope, "OUT") if offer.chain == chain_id])

    def accept(self, scope: Scope, share_id: str) -> Answered:
        scope.require("all")
        offer = self._offer(scope, "IN", share_id).model_copy(update={"status": "accepted"})

        def edit(access: Access) -> tuple[Access, Sequence[Write]]:
            if access.is_archived or offer.to not in (*access.invited, *access.recipients):
                raise NotFound(_NO_SHARE)
            rest = _without(access, offer.to)
            accepted = rest.model_copy(update={"recipients": [*rest.recipients, offer.to]})
            return accepted, [*offer.writes(), *self._entry(scope, "share.accept", offer)]

        self._holder.amend(offer.owner, offer.chain, edit)
        found = self._shared.readable(View(self._shared.reader(scope)), [(offer.owner, offer.chain)])
        if not found:
            raise NotFound(_NO_SHARE)
        return Answered(delivery="accepted", memory=self._memories.present(scope, found.values())[0])

    def reject(self, scope: Scope, share_id: str) -> Answered:
        """Also one that was accepted."""
        scope.require("all")
        return self._end(
            scope,
            "share.reject",
            self._offer(scope, "IN", share_id).model_copy(update={"status": "rejected"}),
        )

    def withdraw(self, scope: Scope, share_id: str) -> Answered:
        scope.require("write")
        return self._end(
            scope,
            "share.withdraw",
            self._offer(scope, "OUT", share_id).model_copy(update={"status": "withdrawn"}),
        )

    def feed(self, scope: Scope, paging: Paging) -> list[Memory]:
        """What was shared with the caller and by them, the latest first."""
        view, now = self._memories.view(scope, None, None), self._clock.stamp()
        found = self._holder.newest(view.reader) if view else ()
        holding = (m for m in found if m.holds(now) and (m.author or self._memories.admits(scope, m)))
        return self._memories.present(scope, islice(holding, paging.offset, paging.offset + paging.limit))

    def _end(self, scope: Scope, action: str, offer: _Offer) -> Answered:
        writes = [*offer.writes(), *self._entry(scope, action, offer)]
        try:
            self._holder.amend(offer.owner, offer.chain, lambda access: (_without(access, offer.to), writes))
        except NotFound:  # It has been forgotten.
            self._table.transact(*writes)
        return Answered(delivery=offer.status)

    def _offers(self, scope: Scope, way: str) -> list[_Offer]:
        items = self._table.query(inbox_partition(scope.user_id), prefix=f"{way}#")
        return sorted(
            (_Offer.model_validate(item.data) for item in items), key=lambda o: o.created_at, reverse=True
        )

    def _offer(self, scope: Scope, way: str, share_id: str) -> _Offer:
        if (item := self._table.get(_key(scope.user_id, way, share_id))) is None:
            raise NotFound(_NO_SHARE)
        return _Offer.model_validate(item.data)

    def _sent(self, scope: Scope, offers: Sequence[_Offer]) -> list[Share]:
        own = self._memories.present(
            scope, self._store.latest(scope.user_id, {offer.chain for offer in offers})
        )
        memories = {memory.chain_id: memory for memory in own}
        return self._shown([(offer, memories[offer.chain]) for offer in offers if offer.chain in memories])

    def _shown(self, pairs: Sequence[tuple[_Offer, Memory]]) -> list[Share]:
        people = self._rosters.authors(name for offer, _ in pairs for name in (offer.owner, offer.to))
        return [
            Share(
                id=offer.id,
                status=_status(offer, memory),
                from_email=people[offer.owner].email,
                from_display_name=people[offer.owner].name,
                to_email=people[offer.to].email,
                to_display_name=people[offer.to].name,
                memory_id=memory.id,
                content=memory.content,
                project=memory.project,
                created_at=offer.created_at,
            )
            for offer, memory in pairs
            if offer.owner in people and offer.to in people
        ]

    def _entry(self, scope: Scope, action: str, offer: _Offer) -> list[Write]:
        return self._audit.writes(
            scope, action, offer.owner, offer.to, assetId=offer.chain, ownerId=offer.owner, userId=offer.to
        )


def _status(offer: _Offer, memory: Memory) -> Literal["pending", "accepted", "rejected", "withdrawn"]:
    access = memory.sharing.access if memory.sharing else Access()
    if offer.to in access.recipients:
        return "accepted"
    if offer.to in access.invited:
        return "pending"
    return "rejected" if offer.status == "rejected" else "withdrawn"
