"""Homes that sync rules files with a server in this process."""

import os
from base64 import b64decode, b64encode

from agent_recall import ApiError
from agent_recall.device.rules import ledger, places
from agent_recall.device.rules.syncing import Syncer
from tests.support.world import ok

AGENTS, CLAUDE, RULES = "codex/AGENTS.md", "claude-code/CLAUDE.md", "claude-code/rules/"
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def put(caller, name, data, base=None, **more):
    body = {"name": name, "content": b64encode(data).decode(), "base": base, **more}
    return caller.put("/api/rules", json=body)


def stored(caller):
    files = ok(caller.get("/api/rules"))["files"]
    return {f["name"]: b64decode(ok(caller.get(f"/api/rules/{f['id']}"))["content"]) for f in files}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


class Desk:
    """It stands in for its own `Client`. `meddle` runs after each request."""

    url = "https://recall.example"

    def __init__(self, home, caller):
        home.mkdir(exist_ok=True)
        self.home, self.caller, self.meddle = home, caller, lambda method, route: None
        self.agents, self.rules = home / ".codex" / "AGENTS.md", home / ".claude" / "rules"

    def request(self, method, route, body=None, **query):
        reply = self.caller.request(method, route, json=body, params={k: v for k, v in query.items() if v})
        self.meddle(method, route)
        if not reply.is_success:
            raise ApiError(reply.status_code, "", reply.json()["error"]["message"])
        return reply.json()

    def sit(self):
        """The `home` fixture puts the variables back."""
        os.environ["HOME"] = os.environ["USERPROFILE"] = str(self.home)
        return Syncer(self)

    def on(self, *items, folder=None):
        self.sit().turn_on(items, places.top_of(str(folder or self.home)))
        return self.sync()

    def off(self):
        self.sit()
        return ledger.turn_off(self.url, lambda _: True)

    def sync(self):
        pairs = self.sit().sync()
        self.details = " ".join(pair.detail for pair in pairs)
        return {pair.name: pair.state for pair in pairs}

    def resolve(self, name, keep, seal=None):
        return self.sit().resolve("", name, keep, seal)

    def backups(self):
        return [path.read_bytes() for path in (self.home / ".agent-recall" / "backups").rglob("*.md")]

    def repository(self, path, remote="git@github.com:acme/web.git"):
        write(self.home / path / ".git" / "config", f'[remote "origin"]\nurl = {remote}\n'.encode())
        return self.home / path
