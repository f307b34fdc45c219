"""Conversations, and a scripted model that distils them over real HTTP."""

import json

import pytest

from tests.support.world import ok

_HOOKS = {"user": "UserPromptSubmit", "agent": "Stop", "tool": "PostToolUse"}


def talk(caller, session, *turns, ends=True, project="web", **fields):
    """A turn is the user's text, or a pair of speaker and text."""
    place = {"sessionId": session, "project": project, **fields}
    for speaker, text in (("user", turn) if isinstance(turn, str) else turn for turn in turns):
        ok(caller.event(_HOOKS[speaker], text, **place, toolName="WebFetch" if speaker == "tool" else None))
    if ends:
        ok(caller.event("SessionEnd", "The session ended.", **place))


def atoms(caller, **query):
    return ok(caller.get("/api/memories", params={"origin": "distilled", **query}))["memories"]


def status(caller):
    return ok(caller.get("/api/distill"))


def inbox(caller):
    return ok(caller.get("/api/inbox"))["cases"]


def briefing(caller, project="web", **fields):
    return caller.context("start", moment="start", project=project, **fields)["context"]


class ScriptedModel:
    def __init__(self, service):
        self.service, self.config = (
            service,
            {"provider": "compatible", "model": "gpt-5", "baseUrl": service.url},
        )
        #: What it makes of words that it finds in a conversation, and how it condenses a page's notes.
        self._findings, self.condense = (
            [],
            lambda notes: [{"text": n["content"], "notes": [n["number"]]} for n in notes],
        )
        service.answer = self.answer

    def finds(self, quote, content=None, *, when=None, about=None, **fields):
        """`about` is a word of the known memory that the action is for."""
        self._findings.append((when or quote, about, {"quote": quote, "content": content or quote, **fields}))

    def answer(self, _, prompt):
        asked = json.loads(prompt)
        if "notes" in asked:
            return json.dumps({"lines": self.condense(asked["notes"])})
        said = " ".join(turn["text"] for turn in asked["conversation"] if not turn.get("earlier"))
        found = [
            entry
            | {"target": next((k["number"] for k in asked["known"] if about and about in k["content"]), None)}
            for cue, about, entry in self._findings
            if cue in said
        ]
        return json.dumps({"memories": found})

    @property
    def prompts(self):
        return [request["body"]["messages"][-1]["content"] for request in self.service.requests]


@pytest.fixture
def scripted(chat_service):
    return ScriptedModel(chat_service)


@pytest.fixture
def llm(alice, scripted):
    """Alice's default model."""
    ok(alice.post("/api/llm-configs", json=scripted.config))
    return scripted
