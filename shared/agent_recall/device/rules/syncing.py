"""What the commands, the console and the runner do with the files of one sign-in."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from agent_recall.device.client import Client
from agent_recall.device.home import DeviceError
from agent_recall.device.rules import ledger, places
from agent_recall.device.rules.ledger import Choice
from agent_recall.device.rules.pairs import Pair
from agent_recall.kernel.rule_files import REMOVED, id_of

Filter = Callable[[Choice], bool]


def _any(_: Choice) -> bool:
    return True


class Syncer:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._user = str(client.request("GET", "/api/auth/me")["user"]["id"])
        self._listing: dict[str, Any] = {"revision": None}

    def listing(self) -> dict[str, Any]:
        reply = self.client.request("GET", "/api/rules", known=self._listing["revision"])
        if reply["files"] is not None:
            self._listing = reply
        return self._listing

    def chosen(self) -> list[Choice]:
        return [choice for choice in ledger.read(self.client.url, self._user) if choice.is_on]

    def offered(self, folders: Iterable[str]) -> list[Choice]:
        """Every item, on or off: the global ones, and those of these folders."""
        saved = {(choice.folder, choice.item): choice for choice in self.chosen()}
        offers = [Choice(item) for item in places.GLOBAL]
        for folder in dict.fromkeys(folders):
            identity = places.identity_of(folder)
            offers += [Choice(item, folder, identity, identity) for item in places.OF_A_PROJECT]
        return [saved.get((offer.folder, offer.item), offer) for offer in offers]

    def turn_on(self, items: Iterable[str], folder: str, project: str | None = None) -> list[Choice]:
        """All or none. `folder` and `project` are for those items that belong to a project."""
        self.listing()  # A token that may not sync chooses nothing.
        wanted = [Choice(item, is_on=True) for item in dict.fromkeys(items)]
        for choice in wanted:
            if choice.item in places.OF_A_PROJECT:
                choice.folder, choice.identity = folder, places.identity_of(folder)
                choice.project = (project or "").strip() or choice.identity
            if hindrance := places.hindrance(choice):
                raise DeviceError(f"{choice.item} stays off. {hindrance}")
        with ledger.editing(self.client.url, self._user) as choices:
            for choice in wanted:
                for old in [old for old in choices if (old.folder, old.item) == (choice.folder, choice.item)]:
                    choices.remove(old)
                    if old.identity == choice.identity and project in (None, old.project):
                        choice.project, choice.synced = old.project, old.synced
                choices.append(choice)
        return wanted

    def status(self, where: Filter = _any) -> list[Pair]:
        return [pair for pair in self._pairs(self.chosen()) if where(pair.choice)]

    def sync(self, where: Filter = _any) -> list[Pair]:
        with ledger.editing(self.client.url, self._user) as choices:
            pairs = [pair for pair in self._pairs(choices) if where(pair.choice)]
            for pair in pairs:
                with pair.bearing():
                    pair.sync()
        return pairs

    def resolve(self, folder: str, name: str, keep: str | bytes, seal: str | None = None) -> Pair:
        """`keep` is `local`, `server`, or a merged text."""
        with ledger.editing(self.client.url, self._user) as choices:
            pair = named(self._pairs(choices), folder, name)
            if pair.state in ("stopped", "linked") and pair.ours is None:
                raise DeviceError(f"{pair.name}: {pair.detail}")
            if seal not in (None, pair.seal):
                raise DeviceError(f"{pair.name} has changed since you saw it. Look at it again.")
            pair.detail = ""
            if isinstance(keep, bytes):
                pair.merge(keep)
            elif keep in ("local", "server"):
                pair.send() if keep == "local" else pair.receive()
            else:
                raise DeviceError("Keep local or server.")
        return pair

    def _pairs(self, choices: list[Choice]) -> list[Pair]:
        listing, pairs = self.listing(), list[Pair]()
        hashes = dict.fromkeys(listing["removed"], REMOVED) | {f["id"]: f["hash"] for f in listing["files"]}
        is_link = dict[int, bool]()
        for choice in (choice for choice in choices if choice.is_on and not places.hindrance(choice)):
            root = places.root_of(choice)
            stored = (file["name"] for file in listing["files"] if file["project"] == choice.project)
            for name in places.names_in(choice, stored):
                pairs.append(pair := Pair(self.client, choice, name, hashes.get(id_of(choice.project, name))))
                is_link[id(pair)] = os.path.islink(root / name.removeprefix(choice.item))
                with pair.bearing():
                    pair.path = places.path_of(choice, root, name)
        # One file under two names would carry each name's edits over to the other, on every device.
        firsts = dict[object, Pair]()
        for pair in sorted((p for p in pairs if p.state != "stopped"), key=lambda p: is_link[id(p)]):
            if (first := firsts.setdefault(pair.path, pair)) is not pair:
                pair.state, pair.detail = (
                    "linked",
                    f"It is the same file as {first.name}, and is synced as that.",
                )
                continue
            with pair.bearing():
                pair.compare()
        return pairs


def named(pairs: list[Pair], folder: str, typed: str) -> Pair:
    """A global file, or one of this folder, by its name or its path."""
    name, path = typed.replace("\\", "/").removeprefix("./"), os.path.realpath(os.path.expanduser(typed))
    found = [pair for pair in pairs if pair.name == name and pair.choice.folder in ("", folder)]
    if not (found := found or [pair for pair in pairs if str(pair.path) == path and pair.state != "linked"]):
        raise DeviceError(f"{typed} is not being synced here. See what is with: agent-recall rules list")
    return found[0]
