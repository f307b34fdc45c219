"""Picks one skill out of an archive or a repository, by its list of files. Nothing is unpacked to disk."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from agent_recall.device.home import DeviceError
from agent_recall.device.skills.folders import LocalSkill, check_sizes, checked, is_left_out
from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.skill_files import SkillFile
from agent_recall.kernel.skill_folder import LONGEST_MAIN, MAIN

_MOST_NAMED, _MOST_OPENED = 50, 500


class Member(NamedTuple):
    path: PurePosixPath
    size: int
    executable: bool
    #: Or anything else that is no plain file, such as a submodule.
    is_link: bool
    #: What its reader knows it by.
    key: str


Reader = Callable[[Sequence[Member]], list[bytes]]


def pick(members: Sequence[Member], read: Reader, title: str, wanted: str | None) -> tuple[LocalSkill, str]:
    """The skill, and its folder. `wanted` is a name or a folder. `title` names the top folder."""
    members = [member for member in members if not any(map(is_left_out, member.path.parts))]
    mains = {m.path.parent: m for m in members if m.path.name == MAIN and not m.is_link}
    if not mains:
        raise DeviceError(f"There is no {MAIN}, spelt like that, in {title}. A skill needs one.")
    outer = [top for top in mains if not any(above in mains for above in top.parents)]
    tops = _called(wanted, mains, read, title) if wanted else outer
    if len(tops) != 1:
        raise DeviceError(_choices(title, wanted, tops, outer))
    top = tops[0]
    inside = [m._replace(path=m.path.relative_to(top)) for m in members if top in m.path.parents]
    if links := [member.path for member in inside if member.is_link]:
        raise DeviceError(f"{top / links[0]} is a link or a submodule. Put a copy in its place.")
    if len(sizes := {str(member.path): member.size for member in inside}) < len(inside):
        raise DeviceError(f"{title} holds two files with the same path. Pack it again.")
    check_sizes(sizes)
    files = [SkillFile(str(m.path), data, m.executable) for m, data in zip(inside, read(inside), strict=True)]
    return checked(files, top.name or title), "/".join(top.parts)


def _called(wanted: str, mains: dict[PurePosixPath, Member], read: Reader, title: str) -> list[PurePosixPath]:
    if (folder := PurePosixPath(wanted)) in mains:
        return [folder]
    if tops := [top for top in mains if top.name.casefold() == wanted.casefold()]:
        return tops
    small = [main for main in mains.values() if main.size <= LONGEST_MAIN][:_MOST_OPENED]
    return [
        main.path.parent
        for main, data in zip(small, read(small), strict=True)
        if _name_in(data, main.path.parent.name or title) == (skill_folder.slug(wanted) or wanted)
    ]


def _name_in(data: bytes, folder_name: str) -> str | None:
    try:
        return skill_folder.describe(skill_folder.markdown(data), folder_name).name
    except AppError:
        return None


def _choices(title: str, wanted: str | None, tops: list[PurePosixPath], outer: list[PurePosixPath]) -> str:
    names = [top.name or "." for top in tops or outer]
    if len(set(names)) < len(names):
        names = list(map(str, tops or outer))
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    lead = f"{title} holds several skills" if tops else f"{title} has no skill named {wanted}"
    return f"{lead}. Name one with --skill: {', '.join(sorted(names)[:_MOST_NAMED])}{more}."
