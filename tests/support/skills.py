"""Skills in a library, a stand-in for skills.sh, and sessions that a scripted model drafts skills from."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from agent_recall.ports.embedder import NoEmbedder
from tests.support.distilling import talk
from tests.support.services import http_stand_in
from tests.support.tool_sources import skill
from tests.support.world import ok

AIM, COMMAND = "Rotate the staging certificate.", "certbot renew --cert-name staging"
DRAFTED = {
    "name": "Rotate certificate",
    "description": "Rotate a certificate: on staging first.",
    "body": f"## When to use\n- a certificate expires\n## Steps\n1. `{COMMAND}`\n## Checks\n- curl works",
    "evidence": [AIM, COMMAND, "Words that nobody said."],
}


def text_of(name, description, body="Go on."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def add(caller, name="deploy", body="Use the VPN.", description=None, **files):
    main = {"SKILL.md": text_of(name, description, body)} if description else {}
    return ok(caller.post("/api/skills", json=skill(name, body, **main, **files)))["skill"]


def names(caller, **query):
    return [one["name"] for one in ok(caller.get("/api/skills", params=query))["skills"]]


def drafts(caller):
    return ok(caller.get("/api/skill-drafts"))["drafts"]


def work(caller, session="s1", calls=10, **fields):
    steps = [("tool", f"Bash: {COMMAND}\nRenewed on host {number}.") for number in range(calls)]
    talk(caller, session, AIM, *steps, ("agent", "It is renewed."), **fields)


class Drafting:
    def __init__(self, scripted):
        self.skills, self.asked, self.meanwhile, self._other = [DRAFTED], [], None, scripted.answer
        scripted.service.answer = self.answer

    def answer(self, system, prompt):
        if "session" not in (asked := json.loads(prompt)):
            return self._other(system, prompt)
        self.asked.append(asked)
        if action := self.meanwhile:
            self.meanwhile = None
            action()
        return json.dumps({"skills": self.skills})


@pytest.fixture
def drafting(llm):
    return Drafting(llm)


class Directory:
    def __init__(self):
        self.paths, self.broken = [], None
        self.files = {
            "acme/tools/pdf": {"SKILL.md": text_of("pdf", "Fill in PDF forms."), "fill.py": "#!/bin/false\n"},
            "acme/tools/ui::react": {"SKILL.md": text_of("react", "Write components.")},
            "evil/tools/climb": {"SKILL.md": text_of("climb", "Up."), "../../.bashrc": "x"},
            "site.example/no-repository": {},
        }

    def __call__(self, request, _):
        self.paths.append(request.path)
        address = urlsplit(request.path)
        if self.broken:
            return self.broken
        if address.path.startswith("/api/download/"):
            files = self.files.get(unquote(address.path.removeprefix("/api/download/")), {})
            listed = [{"path": path, "contents": text} for path, text in files.items()]
            return (200, json.dumps({"files": listed, "hash": "0"}).encode()) if files else (404, b"{}")
        words = parse_qs(address.query).get("q", [""])[0]
        parts = [ref.rpartition("/") for ref in self.files if words in ref]
        skills = [
            {"source": source, "skillId": name, "name": name, "installs": 7} for source, _, name in parts
        ]
        return 200, json.dumps({"skills": skills, "hasMore": address.path.endswith("/0")}).encode()


@pytest.fixture
def directory(world):
    with http_stand_in(stand_in := Directory()) as url:
        world.start(NoEmbedder(), skills_url=url)
        yield stand_in
