"""A whole import: this computer and its hosts, the quota, and the wait until search finds it all."""

import time
from collections.abc import Callable, Sequence

from agent_recall.device.client import Client
from agent_recall.device.history import discovery
from agent_recall.device.history.importer import Options, Report, importing
from agent_recall.device.history.quota import send_quota
from agent_recall.device.history.reading import Skip
from agent_recall.device.sources.base import Source
from agent_recall.device.sources.shell import HostFailed, machine_at

Progress = Callable[[str, int, int], None]


def import_all(
    client: Client,
    addresses: Sequence[str],
    sources: Sequence[Source],
    options: Options,
    progress: Progress = lambda *_: None,
) -> Report:
    """An empty address is this computer. A host that cannot be reached is reported, and the others go on."""
    with importing(client, options) as importer:
        for address in addresses:
            with machine_at(address) as machine:
                try:
                    found = discovery.everything(machine, sources)
                    importer.run(machine, found, lambda done, total: progress(machine.name, done, total))
                except HostFailed as error:
                    importer.run(machine, [])
                    importer.report.skipped.append(Skip(address, None, str(error)))
                    importer.report.outcomes["unreachable"] += 1
    send_quota(client)
    return importer.report


def only(sources: Sequence[Source]) -> frozenset[str]:
    return frozenset(source.name for source in sources)


def wait_until_searchable(client: Client, tell: Callable[[int], None] = lambda _: None) -> None:
    pause = 0.02
    while left := client.request("GET", "/api/status")["pendingIndex"]:
        tell(left)
        if pause == 0.02:
            client.request("POST", "/api/history/catch-up")
        time.sleep(pause := min(pause * 1.5, 3))
