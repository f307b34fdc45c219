"""Projects in the Table: one item each, with an item for each name and alias that leads to one."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from agent_recall.features.projects.models import Project
from agent_recall.kernel.ids import digest
from agent_recall.ports.table import ConditionFailed, Item, Key, Put, Table, Write


def _key(owner: str, kind: str, value: str) -> Key:
    return Key(f"PROJECTS#{owner}", f"{kind}#{digest(value)}")


def _name_key(owner: str, name: str) -> Key:
    return _key(owner, "NAME", name.casefold())


def _known_by(project: Project) -> list[str]:
    return [project.name, *(alias for alias in project.aliases if alias.startswith("remote:"))]


class ProjectStore:
    def __init__(self, table: Table) -> None:
        self._table = table
        #: Told the owner when a project has got another name or remote.
        self.listeners: list[Callable[[str], None]] = []

    def by_ids(self, owner: str, ids: Iterable[str]) -> dict[str, Project]:
        keys = {project_id: _key(owner, "ID", project_id) for project_id in set(ids)}
        items = self._table.get_many(keys.values())
        found = {project_id: items[key].data for project_id, key in keys.items() if key in items}
        merged = {
            project_id: data["merged_into"] for project_id, data in found.items() if "merged_into" in data
        }
        targets = self.by_ids(owner, merged.values()) if merged else {}
        return {
            project_id: targets[merged[project_id]] if project_id in merged else Project.model_validate(data)
            for project_id, data in found.items()
        }

    def named(self, owner: str, name: str) -> list[Project]:
        item = self._table.get(_name_key(owner, name))
        found = self.by_ids(owner, item.data["ids"]) if item else {}
        return sorted(
            {project.id: project for project in found.values()}.values(), key=lambda p: p.created_at
        )

    def aliased(self, owner: str, aliases: Sequence[str]) -> dict[str, Project]:
        keys = {alias: _key(owner, "ALIAS", alias) for alias in aliases}
        items = self._table.get_many(keys.values())
        ids = {alias: items[key].data["id"] for alias, key in keys.items() if key in items}
        projects = self.by_ids(owner, ids.values())
        return {alias: projects[project_id] for alias, project_id in ids.items() if project_id in projects}

    def all(self, owner: str) -> Iterator[Project]:
        items = self._table.query(f"PROJECTS#{owner}", prefix="ID#")
        return (Project.model_validate(item.data) for item in items if "merged_into" not in item.data)

    def has_isolated(self, owner: str) -> bool:
        """Or once had. It spares everyone else a list of all their projects."""
        return self._table.get(_key(owner, "ISOLATED", "")) is not None

    def save(self, owner: str, project: Project, replacing: Sequence[Project] = ()) -> Project:
        """Store a project in place of those that it was made from, unless one of them has changed since.

        The name of a project that was merged in still leads here. A name that was replaced does not.
        """
        before = next((old for old in replacing if old.id == project.id), None)
        name_key = _name_key(owner, project.name)
        old_name_key = _name_key(owner, before.name) if before else name_key
        id_keys = {entry.id: _key(owner, "ID", entry.id) for entry in (project, *replacing)}
        seen = self._table.get_many({name_key, old_name_key, *id_keys.values()})
        for old in replacing:
            if (item := seen.get(id_keys[old.id])) is None or item.data != old.model_dump(by_alias=False):
                raise ConditionFailed
        if before is None and self._made_meanwhile(owner, project):
            raise ConditionFailed

        writes: list[Write] = []
        for project_id, key in id_keys.items():
            data = (
                project.model_dump(by_alias=False)
                if project_id == project.id
                else {"merged_into": project.id}
            )
            writes.append(Put.over(seen.get(key), Item(key, data)))
        for key in {name_key, old_name_key}:
            ids = set(seen[key].data["ids"]) if key in seen else set()
            ids = ids | {project.id} if key == name_key else ids - {project.id}
            writes.append(Put.over(seen.get(key), Item(key, {"ids": sorted(ids)})))
        writes += [
            Put(Item(_key(owner, "ALIAS", alias), {"id": project.id})) for alias in set(project.aliases)
        ]
        if project.isolated:
            writes.append(Put(Item(_key(owner, "ISOLATED", ""))))
        self._table.transact(*writes)
        if any(_known_by(old) != _known_by(project) for old in replacing):
            for listener in self.listeners:
                listener(owner)
        return project

    def remove(self, owner: str, project: Project) -> None:
        """Names and aliases that lead nowhere are skipped when read, and replaced when next used."""
        self._table.batch(delete=[_key(owner, "ID", project_id) for project_id in reversed(project.ids)])

    def _made_meanwhile(self, owner: str, project: Project) -> bool:
        """Called after the name's item was read, whose condition then covers the time until the commit."""
        if not project.aliases:
            return any(not namesake.aliases for namesake in self.named(owner, project.name))
        return bool(self.aliased(owner, project.aliases[:1]))
