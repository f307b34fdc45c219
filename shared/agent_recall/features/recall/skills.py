"""Skills for an agent's context.

A skill is instructions, so its text is given only where a person chose that: they bound it to this agent, or
named it in the prompt. Of any other that fits, the agent is told the name.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from agent_recall.features.access.policy import Reader
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.memories.reads import Reads
from agent_recall.features.recall import wording
from agent_recall.features.recall.models import ContextRequest, Given, OfferedSkill
from agent_recall.features.skills import matching
from agent_recall.features.skills.models import Head
from agent_recall.features.skills.service import SkillService, may_read
from agent_recall.features.skills.shelves import Group, Shelves, by_name
from agent_recall.features.skills.store import SkillStore, head_of
from agent_recall.kernel import skill_folder
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import Conflict
from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Table

_AT_THE_START, _FOR_A_PROMPT = 20, 2
_SEEN_SECONDS, _SEEN_MARKS = 30 * DAY, 200


def _mark(given: Given) -> str:
    return f"{given.id} {given.version} {given.is_loaded:d}"


class SkillOffers:
    def __init__(
        self,
        table: Table,
        library: tuple[SkillStore, Shelves, SkillService],
        reads: Reads,
        rosters: Rosters,
        clock: Clock,
    ) -> None:
        self._table = table
        self._store, self._shelves, self._skills = library
        self._reads = reads
        self._rosters = rosters
        self._clock = clock

    def choose(
        self,
        scope: Scope,
        reader: Reader,
        request: ContextRequest,
        fits: Callable[[Sequence[OfferedSkill]], bool],
        held: Iterable[Given] | None = None,
        *,
        is_given: bool,
    ) -> list[OfferedSkill]:
        """Each once in a session. `held` is what that has already, from a caller that can see it."""
        if not (groups := [g for g in self._shelves.readable(reader) if not g.access.is_archived]):
            return []
        wanted, is_reset = list(_wanted(reader, groups, request)), request.moment == "compact"
        if not wanted and not is_reset:
            return []
        seen = {} if is_reset else self._seen(scope)
        # A device that asks again has not passed the first reply on.
        occasion = digest(request.moment, request.query)[:8]
        has = {mark for mark, then in seen.items() if not (request.checked and then == occasion)}
        has = has if held is None else set(map(_mark, held))
        chosen: list[OfferedSkill] = []
        for head, is_loaded in wanted:
            whole, lead = Given(head.id, head.version, True), Given(head.id, head.version, False)
            forms = [] if _mark(whole) in has else [whole, lead] if is_loaded else [lead]
            offers = (o for form in forms if _mark(form) not in has for o in self._offer(reader, head, form))
            if offer := next((offer for offer in offers if fits([*chosen, offer])), None):
                chosen.append(offer)
                if is_given:
                    self._reads.listed(scope, reader, [head])
                if is_given and offer.is_loaded and not (request.checked and _mark(whole) in seen):
                    self._reads.opened(scope, reader, head, offer.text)
                    self._store.count_use(head)
        if is_given and scope.session_id and (chosen or is_reset):
            self._keep(scope, seen | {_mark(offer.given): occasion for offer in chosen})
        return chosen

    def again(self, scope: Scope, given: Iterable[Given]) -> dict[Given, OfferedSkill]:
        """Word for word as before, since versions never change. Without what may no longer be read."""
        if not (wanted := set(given)):
            return {}
        reader = self._skills.reader(scope)
        heads = {
            i.data["id"]: head_of(i) for i in filter(None, map(self._store.by_id, {g.id for g in wanted}))
        }
        readable = (one for one in wanted if one.id in heads and may_read(reader, heads[one.id], one.version))
        return {one: offer for one in readable for offer in self._offer(reader, heads[one.id], one)}

    def _offer(self, reader: Reader, head: Head, given: Given) -> Iterator[OfferedSkill]:
        """None if it is removed meanwhile."""
        author = self._rosters.authors({head.owner_id} - {reader.id}).get(head.owner_id)
        title = f"{head.name} (by {author.name})" if author else head.name
        with suppress(Conflict):
            is_known = given.version == head.version and not given.is_loaded
            version = None if is_known else self._store.version(head, given.version)
            text = wording.skill_lead(title, (version or head).description)
            if version and given.is_loaded:
                main = skill_folder.markdown(self._skills.file_of(head, version, skill_folder.MAIN))
                others = [entry.path for entry in version.files if entry.path != skill_folder.MAIN]
                text = wording.whole_skill(title, skill_folder.body(main), others)
            yield OfferedSkill(**given._asdict(), name=head.name, text=text)

    def _seen(self, scope: Scope) -> dict[str, str]:
        item = self._table.get(_seen_key(scope)) if scope.session_id else None
        return dict(item.data) if item else {}

    def _keep(self, scope: Scope, marks: Mapping[str, str]) -> None:
        data, expires = dict(list(marks.items())[-_SEEN_MARKS:]), self._clock.seconds() + _SEEN_SECONDS
        self._table.batch(put=[Item(_seen_key(scope), data, expires=expires)])


def _seen_key(scope: Scope) -> Key:
    return Key(f"SEEN#{scope.user_id}", f"SKILLS#{digest(scope.client, scope.session_id)}")


def _wanted(reader: Reader, groups: Sequence[Group], request: ContextRequest) -> Iterator[tuple[Head, bool]]:
    """Each with whether its text is to be given."""
    if request.moment != "prompt":
        bound = by_name([group for group in groups if reader.id in group.access.agents])
        yield from ((head, False) for head in islice(bound, _AT_THE_START))
    elif named := matching.named(groups, request.query, reader.id):
        names = [head.name for head in named]
        for head in named[:_FOR_A_PROMPT]:
            yield head, names.count(head.name) == 1
    else:
        found = matching.fitting(groups, request.query)
        found.sort(key=lambda head: reader.id not in head.access.agents)
        yield from ((head, reader.id in head.access.agents) for head in found[:_FOR_A_PROMPT])
