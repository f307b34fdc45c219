"""What a runner does with sessions. The commands call the same functions for work on their own device."""

from collections.abc import Mapping
from typing import Any

from agent_recall.device import home
from agent_recall.device.history import choices, discovery, migrating, sync, terminal
from agent_recall.device.history.comparing import session_of
from agent_recall.device.history.importer import Options, importing
from agent_recall.device.history.restoring import (
    Restorer,
    back_up_server_copy,
    checked_id,
    folder_for,
    local_copy,
    source_of,
)
from agent_recall.device.runner.work import Handler, Work
from agent_recall.device.sources.machine import Machine
from agent_recall.device.sources.parser import Record
from agent_recall.device.sources.shell import address_of, machine_at


def _machine(work: Work, session: Record | None = None) -> Machine:
    """A server can name only the hosts that were added on this device."""
    address = work.arguments.get("host")
    if address is None and session and session["device"] == home.device_key():
        address = session["host"]
    if address and address_of(str(address)) not in choices.listed("hosts"):
        raise home.DeviceError(
            f"{address} is not a host of this device. Add it: agent-recall history host add NAME"
        )
    return machine_at(address)


def _folder(work: Work, machine: Machine, own: str | None) -> str:
    fallback = None if machine.address else work.arguments.get("here")
    folder = folder_for(machine, work.arguments.get("folder"), own, fallback)
    if not machine.address:
        work.permit(folder)
    return folder


def _opening(machine: Machine, command: list[str], folder: str | None) -> Record:
    argv, start_in = machine.on_terminal(command, folder)
    return {"argv": argv, "startIn": start_in, "command": terminal.as_text(argv, start_in), "folder": folder}


def import_sessions(work: Work) -> Mapping[str, Any]:
    """Everything; or one `session`, which with `replace` takes the place of the server's copy."""
    if name := work.arguments.get("session"):
        session = session_of(work.client, name)
        options = Options(
            replace=session["id"] if work.arguments.get("replace") else None, permit=work.permit
        )
        with _machine(work) as machine, importing(work.client, options) as importer:
            if (local := local_copy(machine, source_of(session), checked_id(session))) is None:
                raise home.DeviceError(f"{machine.name} has no copy of this session.")
            backup = back_up_server_copy(work.client, session) if options.replace else None
            importer.run(machine, [(local.source, local.transcript.file)], part=local.transcript.part)
        report = importer.report
    else:
        backup = None
        sources, hosts = discovery.enabled(), choices.listed("hosts")
        addresses = [_machine(work).address] if work.arguments.get("host") else ["", *hosts]
        report = sync.import_all(
            work.client,
            addresses,
            sources,
            Options(sync.only(sources), permit=work.permit),
            lambda where, done, total: work.tell(f"{where}: {100 * done // (total or 1)}%"),
        )
    del report.skipped[20:], report.conflicts[50:]
    return report.as_json() | {"backup": backup}


def restore(work: Work) -> Mapping[str, Any]:
    session = session_of(work.client, work.arguments["session"])
    with _machine(work, session) as machine:
        restorer = Restorer(work.client, machine, session)
        folder = _folder(work, machine, restorer.own_folder)
        outcome = restorer.restore(folder, replace=bool(work.arguments.get("replace")))
        return outcome | _opening(machine, [*source_of(session).resume, checked_id(session)], folder)


def migrate(work: Work) -> Mapping[str, Any]:
    session, target = (
        session_of(work.client, work.arguments["session"]),
        migrating.target_named(work.arguments["to"]),
    )
    with _machine(work, session) as machine:
        return migrate_original(work, machine, migrating.from_server(work.client, session), target.name)


def migrate_original(work: Work, machine: Machine, original: migrating.Original, to: str) -> Record:
    target, folder = migrating.target_named(to), _folder(work, machine, original.folder)
    compress = bool(work.arguments.get("compress"))
    name = migrating.migrate(
        work.client, original, machine, target, folder, compress=compress, tell=work.tell
    )
    return {"nativeId": name, "source": target.name} | _opening(machine, [*target.resume, name], folder)


def prepare_resume(work: Work) -> Record:
    """The command, with the session restored first if its client has lost it. Its file is never replaced."""
    session = session_of(work.client, work.arguments["session"])
    if "resume" not in session["abilities"] or not source_of(session).resume:
        raise home.DeviceError("This session cannot be resumed. `history migrate` writes it as a new one.")
    with _machine(work, session) as machine:
        restorer = Restorer(work.client, machine, session)
        folder = _folder(work, machine, restorer.own_folder)
        short = session["id"][:8]
        if source_of(session).restore and restorer.state == "missing":
            restorer.restore(folder)
            work.tell(f"Restored the session on {machine.name}.")
        elif restorer.state == "behind":
            work.tell(f"It has gone on elsewhere. To fetch that first: agent-recall history restore {short}")
        elif restorer.state == "diverged":
            work.tell(
                f"The server's copy has other turns than this one. See: agent-recall history resolve {short}"
            )
        return _opening(machine, [*source_of(session).resume, checked_id(session)], folder)


def resume(work: Work) -> Mapping[str, Any]:
    opening = prepare_resume(work)
    return opening | {"opened": terminal.open_terminal(opening["argv"], opening["startIn"])}


HANDLERS: dict[str, Handler] = {
    "import": import_sessions,
    "restore": restore,
    "migrate": migrate,
    "resume": resume,
}
