"""A team, and short words for sharing."""

import json

import pytest

from tests.support.world import ok


class Team:
    """The server's owner has started it, and is its Team Admin."""

    def __init__(self, world, name, *members, admins=()):
        self.world = world
        self.id = ok(world.owner.post("/api/teams", json={"name": name}))["team"]["id"]
        self.path = f"/api/teams/{self.id}"
        for member in (*members, *admins):
            self.add(member, "admin" if member in admins else "member")

    def add(self, member, role="member"):
        ok(self.world.owner.post(f"{self.path}/members", json={"email": member.email, "role": role}))

    def remove(self, member):
        ok(self.world.owner.delete(f"{self.path}/members/{member.user_id}"))

    def agent(self, owner, name):
        issued = ok(owner.post(f"{self.path}/agents", json={"name": name}))
        agent = self.world.caller(issued["secret"])
        agent.user_id, agent.secret = issued["agent"]["id"], issued["secret"]
        return agent


def open_to(caller, asset, visibility="team", **fields):
    """Of a memory, or of an agent's chat memory."""
    asset_id = asset["id"] if isinstance(asset, dict) else asset.user_id
    return ok(caller.put(f"/api/assets/{asset_id}/access", json={"visibility": visibility, **fields}))[
        "asset"
    ]


def offer(caller, memory, to):
    return ok(caller.post(f"/api/memories/{memory['id']}/share", json={"email": to.email}))["share"]["id"]


def tool(caller, name, **arguments):
    reply = ok(caller.post("/api/mcp/tools/call", json={"name": f"memory_{name}", "arguments": arguments}))
    text = reply["content"][0]["text"]
    return text if reply["isError"] else json.loads(text)


def titles(caller, **query):
    return [asset["title"] for asset in ok(caller.get("/api/assets", params=query))["assets"]]


def logged(caller, **query):
    """Who did what, the earliest first."""
    reply = ok(caller.get("/api/audit", params=query))
    return [(reply["names"].get(entry["actorId"]), entry["action"]) for entry in reply["entries"]][::-1]


@pytest.fixture
def carol(world):
    return world.user("carol")


@pytest.fixture
def team(world, alice, bob):
    return Team(world, "Platform", alice, bob)
