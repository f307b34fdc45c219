"""Installs and uninstalls. What is not ours, or was edited, stays unless a force for its target says so."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from agent_recall.device.home import DeviceError
from agent_recall.device.skills import copies, record, targets
from agent_recall.device.skills.cautions import Caution, caution_for
from agent_recall.device.skills.library import Stored
from agent_recall.device.skills.record import Copy
from agent_recall.device.skills.targets import Target
from agent_recall.kernel.skill_folder import slug

Status = Literal["installed", "unchanged", "removed", "shared", "absent", "conflict", "kept", "failed"]
#: Raises DeviceError for a folder that may not be touched.
Permit = Callable[[Path], None]


class Outcome(NamedTuple):
    target: str
    path: str
    status: Status
    #: For a conflict or what was kept: `foreign`, `edited`, or `other` for another skill of this name.
    cause: str | None = None
    backup: str | None = None
    #: The titles of the other agents that read this folder, or for `shared`, of those that still need it.
    others: Sequence[str] = ()
    problem: str | None = None
    #: Why this agent will pass over the copy.
    caution: Caution | None = None

    @property
    def is_done(self) -> bool:
        return self.status not in ("conflict", "kept", "failed")


def anywhere(_: Path) -> None:
    """At the command line, the user's word is enough."""


def install(
    skill: Stored, chosen: Sequence[Target], forced: Collection[Target], permit: Permit = anywhere
) -> list[Outcome]:
    # A force settles the conflict of an agent that shares the folder too.
    ordered = sorted(chosen, key=lambda target: target not in forced)
    return _each(ordered, skill.name, partial(_install, skill, forced), permit)


def uninstall(which: str, chosen: Sequence[Target], permit: Permit = anywhere) -> list[Outcome]:
    """By a name or an id. With no target chosen, wherever we have put it. It needs no server."""
    known, wanted = record.read(), which.strip().lower()
    places = [place for place, copy in known.items() if wanted in (place.name, copy.skill)]
    if not (name := places[0].name if places else slug(wanted)) or not (places or chosen):
        raise DeviceError(f"Agent Recall has not installed {which}. See: agent-recall skills installed")
    chosen = chosen or [target for place in places for target in _holders(place, known[place])]
    only = wanted if places and wanted != name else None
    return _each(chosen, name, partial(_uninstall, only, chosen, set()), permit)


def _holders(place: Path, copy: Copy) -> list[Target]:
    """An agent's home may have been set to another folder since."""
    return [targets.TARGETS[name]._replace(folder_of=lambda: place.parent) for name in copy.targets]


def _each(
    chosen: Sequence[Target], name: str, act: Callable[[Target, Path, Outcome], Outcome], permit: Permit
) -> list[Outcome]:
    outcomes = []
    with record.locked():
        for target in chosen:
            place = target.folder / name
            others = [other.title for other in targets.reading(place.parent) if other.name != target.name]
            outcome = Outcome(target.name, str(place), "failed", others=others)
            try:
                permit(place.parent)
                outcomes.append(act(target, place, outcome))
            except (OSError, DeviceError) as error:
                cause = (
                    f"{place} could not be changed: {error.strerror or error}."
                    if isinstance(error, OSError)
                    else error
                )
                outcomes.append(outcome._replace(problem=str(cause)))
    return outcomes


def _install(
    skill: Stored, forced: Collection[Target], target: Target, place: Path, told: Outcome
) -> Outcome:
    copy = record.read().get(place)
    state = record.state_of(place, copy)
    cause = "other" if copy and state == "ours" and copy.skill != skill.id else state
    is_conflict = cause not in ("absent", "ours")
    if is_conflict and target not in forced:
        return told._replace(status="conflict", cause=cause)
    is_there = copy is not None and cause == "ours" and copy.version == skill.version
    backup = None if is_there else copies.write(place, skill.files, keep=is_conflict)
    earlier = copy.targets if copy and state in ("ours", "edited") else []
    holders = sorted({*earlier, target.name})
    record.put(place, Copy(skill.id, skill.version, skill.author, copies.fingerprint(place), holders))
    return told._replace(
        status="unchanged" if is_there else "installed",
        backup=str(backup) if backup else None,
        caution=caution_for(target.name, skill.files),
    )


def _uninstall(
    skill_id: str | None,
    chosen: Sequence[Target],
    removed: set[Path],
    target: Target,
    place: Path,
    told: Outcome,
) -> Outcome:
    copy = record.read().get(place)
    if (state := record.state_of(place, copy)) == "absent":
        if copy:
            record.put(place, None)
        return told._replace(status="removed" if place in removed else "absent")
    if copy is None or state != "ours" or skill_id not in (None, copy.skill):
        return told._replace(status="kept", cause="other" if state == "ours" else state)
    needing = set(copy.targets) - {one.name for one in chosen}
    if staying := [other for other in targets.reading(place.parent) if other.name in needing]:
        copy.targets = [other.name for other in staying]
        record.put(place, copy)
        return told._replace(status="shared", others=[other.title for other in staying])
    copies.remove(place)
    removed.add(place)
    record.put(place, None)
    return told._replace(status="removed")


def installed(library: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Our copies. `latest` is None for a skill that has left the library, or is no longer shared."""
    latest = {skill["id"]: skill["version"] for skill in library}
    return [
        {
            "name": place.name,
            "skill": copy.skill,
            "author": copy.author,
            "path": str(place),
            "targets": copy.targets,
            "state": state,
            "version": copy.version,
            "latest": latest.get(copy.skill),
            "isOutdated": latest.get(copy.skill, 0) > copy.version,
        }
        for place, copy in sorted(record.read().items(), key=lambda pair: (pair[0].name, pair[0]))
        if (state := record.state_of(place, copy)) in ("ours", "edited")
    ]
