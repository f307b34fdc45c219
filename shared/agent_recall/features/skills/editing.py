"""Changing the library. Agents follow skills, so none may add one."""

from collections.abc import Sequence

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.skills.models import AddedSkill, Entry, Folder, Head, Provenance, Version
from agent_recall.features.skills.service import UNKNOWN, SkillService
from agent_recall.features.skills.store import SkillStore, head_of
from agent_recall.kernel import skill_folder
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, NotFound
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.skill_files import SkillFile, hash_of
from agent_recall.ports.table import Item, until_settled


class SkillEditor:
    def __init__(self, store: SkillStore, skills: SkillService, audit: AuditLog, clock: Clock) -> None:
        self._store = store
        self._skills = skills
        self._audit = audit
        self._clock = clock

    def add(self, scope: Scope, folder: Folder, at: str | None = None, base: int | None = None) -> AddedSkill:
        """Under a known name, this is a new version.

        `base` is the version that it must follow, or 0 if the name must be free.
        """
        scope.require("all")
        return self._add(scope, folder.plain(), folder.folder_name, folder, at, base)

    def write(
        self, scope: Scope, markdown: str, name: str | None, whence: Provenance, base: int
    ) -> AddedSkill:
        """A new SKILL.md. The other files of a skill with its name stay."""
        scope.require("all")
        main = SkillFile(skill_folder.MAIN, markdown.encode(errors="replace"))
        about = skill_folder.describe(skill_folder.markdown(main.content), name)
        files = [main]
        if seen := self._store.by_name(scope.user_id, about.name):
            head = head_of(seen)
            entries = self._store.version(head, head.version).files
            files += self._store.files(head, [entry for entry in entries if entry.path != main.path])
        return self._add(scope, files, name, whence, None, base if name in (None, about.name) else 0)

    def restore(self, scope: Scope, id_or_name: str, number: int) -> AddedSkill:
        """As a new version: none is ever lost."""
        head = head_of(self._own(scope, id_or_name))
        folder = self._skills.folder(scope, head.id, number)
        return self.add(scope, folder.model_copy(update={"source": "restore", "origin": str(number)}))

    def remove(self, scope: Scope, id_or_name: str) -> None:
        """With every version."""

        def attempt() -> None:
            head = head_of(seen := self._own(scope, id_or_name))
            self._store.remove(
                seen, *self._audit.writes(scope, "skill.remove", head.access.team_log, assetId=head.id)
            )

        until_settled(attempt)
        self._store.scrub()

    def _own(self, scope: Scope, id_or_name: str) -> Item:
        head = self._skills.find(scope, id_or_name)
        scope.require("all")
        if head.owner_id != scope.user_id:
            raise Forbidden("Only its owner can change a skill. Export it, and add the copy as your own.")
        if (seen := self._store.by_id(head.id)) is None:
            raise NotFound(UNKNOWN)
        return seen

    def _add(
        self,
        scope: Scope,
        files: Sequence[SkillFile],
        name: str | None,
        whence: Provenance,
        at: str | None,
        base: int | None,
    ) -> AddedSkill:
        contents = {file.path: file.content for file in files}
        if len(contents) < len(files):
            raise Invalid("Two of the files have the same path.")
        about, whole = skill_folder.examine(contents, name), hash_of(files)
        entries = [
            Entry(path=file.path, size=len(file.content), sha256=file.sha256, executable=file.executable)
            for file in sorted(files)
        ]

        def attempt() -> tuple[Head, bool]:
            seen, now = self._store.by_name(scope.user_id, about.name), at or self._clock.stamp()
            before = head_of(seen) if seen else None
            if before and before.hash == whole:
                return before, True
            if base not in (None, before.version if before else 0):
                raise Conflict(_overtaken(about.name, before, base, whence))
            first = {"id": new_id(), "owner_id": scope.user_id, "source": whence.source, "created_at": now}
            latest = {
                "version": before.version + 1 if before else 1,
                "hash": whole,
                "file_count": len(entries),
                "size": sum(entry.size for entry in entries),
                "updated_at": now,
            }
            head = Head.model_validate((dict(before) if before else first) | about._asdict() | latest)
            told = {"source": whence.source, "origin": whence.origin, "created_at": now, "files": entries}
            facts = {"assetId": head.id, "version": head.version}
            logged = self._audit.writes(scope, "skill.version", head.access.team_log, **facts)
            self._store.add_version(seen, head, Version.model_validate(dict(head) | told), files, *logged)
            return head, False

        head, unchanged = until_settled(attempt)
        skill = self._skills.shown(scope, self._skills.reader(scope), [head])[0]
        return AddedSkill(skill=skill, unchanged=unchanged)


def _overtaken(name: str, head: Head | None, base: int | None, whence: Provenance) -> str:
    if head is None:
        return f"{name} was removed meanwhile. Look at it again."
    if base == 0 and whence.source in ("console", "session"):
        return f"You have a skill named {name} already. Give this one another name, or change that one."
    if base == 0:
        return f"You have a skill named {name} already. To make this its next version, choose to replace it."
    return f"{name} has changed meanwhile, and is at version {head.version}. Look at it again."
