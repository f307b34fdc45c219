"""The skill library, a version to a row."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from agent_recall.features.moving.models import Page, Row
from agent_recall.features.skills.models import Folder
from agent_recall.features.skills.service import SkillService, hash_of
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Id, Stamp
from agent_recall.kernel.scope import Scope

_PAGE_BYTES, _PAGE_ROWS = 2_000_000, 50


class _MovedVersion(Folder):
    folder_name: Id
    created_at: Stamp


class SkillsPart:
    def __init__(self, skills: SkillService) -> None:
        self._skills = skills

    def page(self, scope: Scope, cursor: str) -> Page:
        rows, size = list[Row](), 0
        for name in (
            skill.name for skill in self._skills.all(scope) if skill.name >= cursor.partition(" ")[0]
        ):
            for version in self._skills.versions(scope, name):
                if (place := f"{name} {version.version:08}") < cursor:
                    continue
                if size > _PAGE_BYTES or len(rows) == _PAGE_ROWS:
                    return Page(rows=rows, next=place)
                files = self._skills.folder(scope, name, version.version).files
                moved = _MovedVersion(files=files, folder_name=name, created_at=version.created_at)
                rows.append(Row(data=moved, hashes=[digest(name, version.hash, version.created_at)]))
                size += sum(entry.size for entry in version.files)
        return Page(rows=rows)

    def take(self, scope: Scope, data: Sequence[Any]) -> list[list[str] | None]:
        return [self._take(scope, moved) for moved in TypeAdapter(list[_MovedVersion]).validate_python(data)]

    def _take(self, scope: Scope, moved: _MovedVersion) -> list[str] | None:
        name, stored = moved.folder_name, hash_of(moved)
        try:
            here = self._skills.versions(scope, name)
        except NotFound:
            here = []
        if (stored, moved.created_at) not in ((version.hash, version.created_at) for version in here):
            if here and here[-1].created_at > moved.created_at:
                return None
            stored = self._skills.add(scope, moved, moved.created_at).skill.hash
        return [digest(name, stored, moved.created_at)]
