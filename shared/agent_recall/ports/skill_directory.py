"""A directory of public skills."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from agent_recall.kernel.skill_files import SkillFile

#: `owner/repository/skill`. No part can climb out of an address.
REF = r"(?a)\w[\w.-]{0,99}/\.?[\w-][\w.-]{0,99}/\w[\w.:-]{0,127}"


class Listing(NamedTuple):
    ref: str
    name: str
    installs: int


class SkillDirectory(ABC):
    @abstractmethod
    def ranking(self, page: int) -> tuple[list[Listing], bool]:
        """The most installed, from page 0, and whether more follow."""

    @abstractmethod
    def search(self, words: str) -> list[Listing]: ...

    @abstractmethod
    def download(self, ref: str) -> list[SkillFile]:
        """As the directory gives them. Nothing has checked their paths."""
