"""Which sessions must not leave this device."""

import os
from collections.abc import Callable
from contextlib import suppress

from agent_recall.device import home, workspace
from agent_recall.device.history import choices
from agent_recall.device.history.pieces import Withheld, workspace_of
from agent_recall.device.history.reading import Reading
from agent_recall.device.history.restoring import local_copy
from agent_recall.device.sources.machine import File


class Admission:
    def __init__(self, sources: frozenset[str] | None, permit: Callable[[str], None] | None) -> None:
        self._sources = sources
        self._permit = permit
        self._excluded = choices.listed("excluded")
        self._has_rules = bool(self._excluded or permit or workspace.has_pauses())
        self._files: dict[tuple[str, str], list[File]] = {}
        self._parents: dict[tuple[str, str], str | None] = {}

    def check(self, reading: Reading) -> None:
        """Raises Withheld."""
        if self._sources is not None and reading.facts["source"] not in self._sources:
            raise Withheld("disabled")
        if self._has_rules and (reason := self._reason(reading)):
            raise Withheld(reason)

    def _reason(self, reading: Reading) -> str | None:
        facts = reading.facts
        if facts.get("parentId") and (reason := self._of_parent(reading, str(facts["parentId"]))):
            return reason
        if (place := workspace_of(reading, facts)) is None:
            return None
        folders = {
            facts["cwd"],
            place["path"],
            *([] if reading.machine.address else [os.path.realpath(facts["cwd"])]),
        }
        if any(workspace.is_within(folder, excluded) for folder in folders for excluded in self._excluded):
            return "excluded"
        if self._permit and not reading.machine.address:
            try:
                self._permit(facts["cwd"])
            except home.DeviceError:
                return "excluded"
        return "paused" if workspace.Place(place["name"], place).is_paused() else None

    def _of_parent(self, child: Reading, name: str) -> str | None:
        """A sub-agent may work in another folder, and still tells what its parent was about."""
        machine, source = child.machine, child.source
        if (machine.address, name) not in self._parents:
            self._parents[machine.address, name] = None
            if (machine.address, source.name) not in self._files:
                self._files[machine.address, source.name] = source.files(machine)
            if parent := local_copy(machine, source, name, self._files[machine.address, source.name]):
                with suppress(OSError, ValueError):
                    next((record for record in parent if "cwd" in parent.parser.facts), None)
                self._parents[machine.address, name] = self._reason(parent)
        return self._parents[machine.address, name]
