"""A version lists its files by their hashes, so versions share what did not change. None is edited."""

import hashlib
from collections.abc import Callable, Iterator

from agent_recall.features.skills.models import AddedSkill, Entry, File, Folder, OneSkill, Skill, Version
from agent_recall.kernel import skill_folder
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Invalid, NotFound
from agent_recall.kernel.ids import digest, new_id
from agent_recall.kernel.packing import pack, unpack
from agent_recall.kernel.scope import Scope
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put, Table, until_settled

_UNKNOWN = "You have no such skill. See yours with list_skills, or: agent-recall skills list"


def _partition(owner: str) -> str:
    return f"SKILLS#{owner}"


def _head(owner: str, name: str) -> Key:
    return Key(_partition(owner), f"NAME#{name}")


def _pointer(owner: str, skill_id: str) -> Key:
    return Key(_partition(owner), f"ID#{skill_id}")


def _version(owner: str, skill_id: str, number: int) -> Key:
    return Key(_partition(owner), f"VERSION#{skill_id}#{number:08}")


def _blob(owner: str, *below: str) -> str:
    return "/".join(["skills", digest(owner), *below])


def _entry(file: File) -> Entry:
    sha256 = hashlib.sha256(file.content).hexdigest()
    return Entry(path=file.path, size=len(file.content), sha256=sha256, executable=file.executable)


def hash_of(folder: Folder) -> str:
    return digest(*sorted(_entry(file).model_dump_json() for file in folder.files))


class SkillService:
    def __init__(self, table: Table, blobs: Blobs, clock: Clock) -> None:
        self._table = table
        self._blobs = blobs
        self._clock = clock

    def add(self, scope: Scope, folder: Folder, at: str | None = None) -> AddedSkill:
        """Under a known name, this is a new version. Agents follow skills, so none may add one."""
        scope.require("all")
        contents = {file.path: file.content for file in folder.files}
        if len(contents) < len(folder.files):
            raise Invalid("Two of the files have the same path.")
        about, owner = skill_folder.examine(contents, folder.folder_name), scope.user_id
        entries, whole = sorted(map(_entry, folder.files), key=lambda entry: entry.path), hash_of(folder)

        def attempt() -> AddedSkill:
            seen, now = self._table.get(_head(owner, about.name)), at or self._clock.stamp()
            before = Skill.model_validate(seen.data) if seen else None
            if before and before.hash == whole:
                return AddedSkill(skill=before, unchanged=True)
            skill = Skill(
                **about._asdict(),
                id=before.id if before else new_id(),
                version=before.version + 1 if before else 1,
                hash=whole,
                file_count=len(entries),
                size=sum(entry.size for entry in entries),
                created_at=before.created_at if before else now,
                updated_at=now,
            )
            self._blobs.put_many({_blob(owner, skill.id, e.sha256): pack(contents[e.path]) for e in entries})
            self._commit(owner, seen, skill, entries)
            return AddedSkill(skill=skill, unchanged=False)

        return until_settled(attempt)

    def all(self, scope: Scope) -> list[Skill]:
        """By name."""
        items = self._table.query(_partition(scope.user_id), prefix="NAME#")
        return [Skill.model_validate(item.data) for item in items]

    def find(self, scope: Scope, id_or_name: str) -> Skill:
        return Skill.model_validate(self._item(scope.user_id, id_or_name).data)

    def read(self, scope: Scope, id_or_name: str) -> OneSkill:
        skill = self.find(scope, id_or_name)
        main = [
            entry for entry in self._one(scope, skill, skill.version).files if entry.path == skill_folder.MAIN
        ]
        return OneSkill(
            skill=skill, markdown=skill_folder.markdown(self._files(scope, skill, main)[0].content)
        )

    def versions(self, scope: Scope, id_or_name: str) -> list[Version]:
        """Oldest first."""
        prefix = f"VERSION#{self.find(scope, id_or_name).id}#"
        return [
            Version.model_validate(i.data)
            for i in self._table.query(_partition(scope.user_id), prefix=prefix)
        ]

    def folder(self, scope: Scope, id_or_name: str, number: int) -> Folder:
        """A version, in the form in which it was added."""
        skill = self.find(scope, id_or_name)
        return Folder(
            files=self._files(scope, skill, self._one(scope, skill, number).files), folder_name=skill.name
        )

    def remove(self, scope: Scope, id_or_name: str) -> None:
        """With every version."""
        scope.require("all")
        owner = scope.user_id

        def attempt() -> str:
            item = self._item(owner, id_or_name)
            self._table.transact(Delete(item.key, if_rev=item.rev), Delete(_pointer(owner, item.data["id"])))
            return str(item.data["id"])

        skill_id = until_settled(attempt)
        self._blobs.delete_folder(_blob(owner, skill_id))
        self._delete(owner, f"VERSION#{skill_id}#")
        self._blobs.scrub()

    def erase(self, owner: str) -> None:
        self._delete(owner, "")
        self._blobs.delete_folder(_blob(owner))

    def holds(self, scope: Scope, is_wanted: Callable[[str], bool]) -> bool:
        """In any file of any version."""
        return any(is_wanted(text) for skill in self.all(scope) for text in self._texts(scope, skill))

    def _texts(self, scope: Scope, skill: Skill) -> Iterator[str]:
        yield skill.name
        read = set[str]()
        for version in self.versions(scope, skill.id):
            yield from (version.description, *(entry.path for entry in version.files))
            new = [entry for entry in version.files if entry.sha256 not in read]
            read.update(entry.sha256 for entry in new)
            yield from (skill_folder.text_of(file.content) for file in self._files(scope, skill, new))

    def _commit(self, owner: str, seen: Item | None, skill: Skill, entries: list[Entry]) -> None:
        version = Version.model_validate({**dict(skill), "created_at": skill.updated_at, "files": entries})
        try:
            self._table.transact(
                Put.over(seen, Item(_head(owner, skill.name), skill.model_dump(by_alias=False))),
                Put(Item(_pointer(owner, skill.id), {"name": skill.name})),
                Put(Item(_version(owner, skill.id, skill.version), version.model_dump(by_alias=False))),
            )
        except ConditionFailed:
            if self._table.get(_pointer(owner, skill.id)) is None:  # No skill is left that owns these files.
                self._blobs.delete_folder(_blob(owner, skill.id))
            raise

    def _item(self, owner: str, id_or_name: str) -> Item:
        wanted = id_or_name.strip().lower()[:100]
        pointer = self._table.get(_pointer(owner, wanted))
        if (item := self._table.get(_head(owner, pointer.data["name"] if pointer else wanted))) is None:
            raise NotFound(_UNKNOWN)
        return item

    def _one(self, scope: Scope, skill: Skill, number: int) -> Version:
        is_known = 1 <= number <= skill.version
        if not (is_known and (item := self._table.get(_version(scope.user_id, skill.id, number)))):
            raise NotFound(f"This skill has the versions 1 to {skill.version}.")
        return Version.model_validate(item.data)

    def _files(self, scope: Scope, skill: Skill, entries: list[Entry]) -> list[File]:
        keys = [_blob(scope.user_id, skill.id, entry.sha256) for entry in entries]
        found, files = self._blobs.get_many(keys), []
        for entry, key in zip(entries, keys, strict=True):
            if (packed := found[key]) is None:
                raise Conflict("This skill was removed just now.")
            files.append(File(path=entry.path, content=unpack(packed), executable=entry.executable))
        return files

    def _delete(self, owner: str, prefix: str) -> None:
        self._table.batch(delete=[item.key for item in self._table.query(_partition(owner), prefix=prefix)])
