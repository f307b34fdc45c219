"""Takes in a repository: its code, its documents and its past sessions. One part's failure stops no other."""

from collections.abc import Callable
from typing import Any

from agent_recall.device.building import Tell
from agent_recall.device.client import ApiError, Client
from agent_recall.device.code.checkouts import Source
from agent_recall.device.code.indexing import index_folder
from agent_recall.device.history import discovery, sync
from agent_recall.device.history.importer import Options
from agent_recall.device.home import DeviceError
from agent_recall.device.wiki.finding import find
from agent_recall.device.wiki.importing import import_paths
from agent_recall.device.workspace import of_folder


def take_in(
    client: Client, source: Source, tell: Tell, *, topics: bool, permit: Callable[[str], None] | None = None
) -> dict[str, Any]:
    """A part that could not be made is None, and `notes` says why. `client` speaks for the source."""
    notes = []

    def attempt(missing: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any] | None:
        try:
            return make()
        except (DeviceError, ApiError) as error:
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
            notes.append(f"{missing}: {error}")
            return None

    def documents() -> dict[str, Any]:
        wanted: Any = source.wanted("wiki")
        origin = None if source.origin == str(source.folder) else wanted["origin"]
        if not find(source.folder, origin).files:
            raise DeviceError("It has no documents.")
        return import_paths(
            client, [source.folder], tell, topics=topics, project=wanted["project"], origin=origin
        )

    def sessions() -> dict[str, Any]:
        sources, only = discovery.enabled(), source.place.workspace or of_folder(str(source.folder))
        options = Options(sync.only(sources), permit=permit, only=only)
        report = sync.import_all(
            client, [""], sources, options, lambda _, *done: tell("Reading sessions", *done)
        )
        sync.wait_until_searchable(client, lambda _: tell("Indexing sessions", 0, 0))
        return dict(report.as_json())

    return {
        "project": source.place.project,
        "code": attempt("No code graph", lambda: index_folder(client, source, tell)),
        "wiki": attempt("No wiki", documents),
        "history": attempt("No sessions were imported", sessions),
        "notes": notes,
    }
