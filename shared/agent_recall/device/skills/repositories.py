"""Reads a skill from a repository."""

from collections.abc import Callable

from agent_recall.device.fetching import fetched
from agent_recall.device.skills.addresses import Address
from agent_recall.device.skills.bundles import pick
from agent_recall.device.skills.folders import LocalSkill

SECONDS = 120


def read_repository(
    address: Address, wanted: str | None, ref: str | None, waiting: Callable[[], None]
) -> tuple[LocalSkill, str]:
    """The skill, and its folder in the repository. `waiting` may end the wait by raising."""
    with fetched(address, ref, waiting, SECONDS) as (git, folder):
        members = [member for member in git.members() if folder in member.path.parents]
        return pick(members, git.contents, "/".join((address.title, *folder.parts)), wanted)
