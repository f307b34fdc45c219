"""Random grants, revocations and queries, against a plain model of the table of visibilities."""

import random

import pytest

from tests.support.teams import Team, offer, open_to, titles
from tests.support.world import ok


class Model:
    """Shares no code with the policy."""

    def __init__(self):
        self.roles, self.owners, self.grants, self.accepted = {}, {}, {}, set()

    def may_read(self, reader, text):
        if reader == self.owners[text] or (text, reader) in self.accepted:
            return True
        team, visibility, users, roles, agents = self.grants.get(text, (None, "private", [], [], []))
        role = self.roles.get((team, reader))
        if role is None:
            return False
        return {
            "team": True,
            "restricted": reader in users or role in roles or reader in agents,
            "agent": reader in agents,
        }[visibility]

    def leave(self, team, person):
        del self.roles[team, person]
        self.grants = {t: g for t, g in self.grants.items() if (g[0], self.owners[t]) != (team, person)}


class Run:
    def __init__(self, world, seed):
        self.world, self.chance, self.model = world, random.Random(seed), Model()
        self.people = {name: world.user(name) for name in ("alice", "bob", "carol")}
        self.teams = {name: Team(world, name) for name in ("red", "blue")}
        self.callers, self.memories, self.shares = {**self.people, "root": world.owner}, {}, {}
        for name, team in self.teams.items():
            self.callers[f"{name}-bot"] = team.agent(world.owner, f"{name}-bot")
            self.model.roles |= {(name, "root"): "admin", (name, f"{name}-bot"): "agent"}
        for number in range(6):
            owner, text = list(self.people)[number % 3], f"Lighthouse note {number}."
            self.memories[text], self.model.owners[text] = self.people[owner].save(text), owner
            self.seat()
        for _ in range(8):
            self.grant()

    def seat(self):
        team, person = self.chance.choice(list(self.teams)), self.chance.choice(list(self.people))
        self.model.roles[team, person] = role = self.chance.choice(["member", "member", "admin"])
        self.teams[team].add(self.people[person], role)

    def unseat(self):
        if seats := [seat for seat in self.model.roles if seat[1] in self.people]:
            team, person = self.chance.choice(seats)
            self.teams[team].remove(self.people[person])
            self.model.leave(team, person)

    def grant(self):
        text, team = self.chance.choice(list(self.memories)), self.chance.choice(list(self.teams))
        owner, visibility = self.model.owners[text], self.chance.choice(["team", "restricted", "agent"])
        if (team, owner) not in self.model.roles:
            return
        members = [person for person in self.people if (team, person) in self.model.roles]
        users, roles = (
            (self.some(of) if visibility == "restricted" else []) for of in (members, ["admin", "member"])
        )
        agents, emails = self.some([f"{team}-bot"]), [self.people[name].email for name in users]
        named = {"teamId": team, "users": emails, "roles": roles, "agents": agents}
        open_to(self.people[owner], self.memories[text], visibility, **named)
        self.model.grants[text] = (team, visibility, users, roles, agents)

    def close(self):
        text = self.chance.choice(list(self.memories))
        open_to(self.people[self.model.owners[text]], self.memories[text], "private")
        self.model.grants.pop(text, None)
        self.model.accepted = {pair for pair in self.model.accepted if pair[0] != text}

    def share_or_withdraw(self):
        text = self.chance.choice(list(self.memories))
        owner = self.people[self.model.owners[text]]
        to = self.chance.choice([name for name in self.people if name != self.model.owners[text]])
        if (text, to) in self.model.accepted:
            ok(owner.post(f"/api/shares/{self.shares[text, to]}/withdraw"))
        else:
            self.shares[text, to] = offer(owner, self.memories[text], self.people[to])
            ok(self.people[to].post(f"/api/shares/{self.shares[text, to]}/accept"))
        self.model.accepted ^= {(text, to)}

    def some(self, things):
        return [thing for thing in things if self.chance.random() < 0.5]

    def check(self, name):
        caller, text = self.callers[name], self.chance.choice(list(self.memories))
        expected = [text for text in self.memories if self.model.may_read(name, text)]
        assert sorted(caller.recall("lighthouse")) == sorted(caller.listed()) == expected, name
        assert {title for title in titles(caller) if title in self.memories} <= set(expected)
        assert caller.get(f"/api/memories/{self.memories[text]['id']}").is_success == (text in expected)
        return len([text for text in expected if self.model.owners[text] != name])


@pytest.mark.parametrize(
    ("backend", "seed"), [("local", 1), ("local", 2), ("local", 3), ("aws", 4)], indirect=["backend"]
)
def test_every_way_of_reading_agrees_with_the_model(world, backend, seed):
    run, of_others = Run(world, seed), 0
    steps = [run.seat, run.unseat, *[run.grant] * 5, run.close, run.share_or_withdraw, world.settle]

    for _ in range(80 if backend == "local" else 40):
        run.chance.choice(steps)()
        of_others += sum(map(run.check, run.chance.sample(list(run.callers), 2 if backend == "local" else 1)))

    assert of_others > 10
