"""Imports sessions as they grow: beside a runner, or once for a hook when no runner is up."""

import logging
import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress

from agent_recall.device import home, status_line
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.history import choices
from agent_recall.device.history.quota import send_quota
from agent_recall.device.locks import Lock
from agent_recall.kernel.priority import give_way

log = logging.getLogger(__name__)

#: Hosts cannot be watched, and a watch can miss a change, so everything is looked at this often.
_SWEEP_SECONDS = 600
_LOOK_SECONDS = 2
#: A client writes a turn's last line a moment after its hook has run.
_SETTLE_SECONDS = 2


def follow(client: Client, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            if choices.mode(client.url) == "auto":
                _watch(client, stop)
                continue
        except (ApiError, Unreachable, home.DeviceError) as error:
            if not stop.is_set():
                log.warning("Sessions are not being imported just now. %s", error)
            stop.wait(30)
        stop.wait(_LOOK_SECONDS)


def _watch(client: Client, stop: threading.Event) -> None:
    """Until what is to be watched has changed, or a sweep is due."""
    import watchfiles

    from agent_recall.device.history import discovery, sync
    from agent_recall.device.history.importer import Options, importing
    from agent_recall.device.sources.machine import Machine

    sources, chosen = discovery.enabled(), home.read(choices.FILE)
    options, quota, swept = Options(sync.only(sources)), None, 0.0
    with Machine() as machine:
        roots = {place.root for source in sources for place in source.places(machine)}

    def progress(*_: object) -> None:
        if stop.is_set():
            raise Unreachable("The runner is stopping.")

    def take(changed: Collection[str]) -> None:
        with Machine() as machine:
            if found := discovery.among(machine, sources, changed):
                with importing(client, options) as importer:
                    importer.run(machine, found, progress)

    present = list(filter(os.path.isdir, roots))
    # Each import of a remote server costs money, so changes gather for longer.
    gather = 1000 if choices.is_loopback(client.url) else 15_000
    changes = watchfiles.watch(
        *(present or [home.path("state")]),
        watch_filter=None,
        debounce=gather,
        step=gather // 4,
        stop_event=stop,
        rust_timeout=_LOOK_SECONDS * 1000,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    for changed in changes:
        if home.read(choices.FILE) != chosen or (swept and time.monotonic() - swept > _SWEEP_SECONDS):
            return
        if not swept:  # Only now, so that nothing falls between this and the watch.
            sync.import_all(client, ["", *choices.listed("hosts")], sources, options, progress)
            swept = time.monotonic()
        take([path for _, path in changed])
        if quota != (quota := home.read_or_empty(*status_line.QUOTA)):
            send_quota(client)
        if present != list(filter(os.path.isdir, roots)):
            return


def once() -> None:
    with suppress(BlockingIOError, ApiError, Unreachable, home.DeviceError):
        with Lock(home.path("state", "import-soon.lock"), wait=False):  # One waiting import serves all hooks.
            time.sleep(_SETTLE_SECONDS)
        from agent_recall.device.history import discovery, sync
        from agent_recall.device.history.importer import Options

        sources = discovery.enabled()
        sync.import_all(Client(), [""], sources, Options(sync.only(sources)))


if __name__ == "__main__":
    give_way()
    once()
