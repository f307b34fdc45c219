"""Transcripts as the clients write them, and the importer in the test's own process."""

import base64
import json
import uuid
from datetime import UTC, datetime, timedelta

from agent_recall import ApiError
from agent_recall.device.history import discovery, sync
from agent_recall.device.history.importer import Options
from tests.support.world import ok

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
IMAGE = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/png", "data": base64.b64encode(PIXEL).decode()},
}


class Log:
    def __init__(self, path, start):
        self.path, self._now = path, start or datetime(2026, 3, 1, 10, tzinfo=UTC)
        path.parent.mkdir(parents=True, exist_ok=True)

    def tick(self):
        self._now += timedelta(seconds=1)
        return self._now.isoformat().replace("+00:00", "Z")

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def add(self, record):
        return self.raw(json.dumps(record).encode() + b"\n")


class ClaudeLog(Log):
    def __init__(self, home, cwd="/work/api", name=None, parent=None, start=None):
        self.id, self.cwd, self.tip, self._parent = name or str(uuid.uuid4()), str(cwd), None, parent
        folder = home / ".claude" / "projects" / "".join(c if c.isalnum() else "-" for c in self.cwd)
        super().__init__(folder / (f"{parent}/subagents/agent-" * bool(parent) + f"{self.id}.jsonl"), start)

    def line(self, kind, **fields):
        record = {"type": kind, "uuid": str(uuid.uuid4()), "parentUuid": self.tip, "cwd": self.cwd}
        record |= {
            "sessionId": self._parent or self.id,
            "isSidechain": bool(self._parent),
            "gitBranch": "main",
        }
        self.tip = record["uuid"]
        return self.add(record | {"timestamp": self.tick()} | fields)

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def reply(self, content, output=5, name=None, model="claude-sonnet-4-5"):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": output}
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message = {
            "id": name or f"msg_{uuid.uuid4().hex}",
            "model": model,
            "content": content,
            "usage": usage,
        }
        return self.line("assistant", message=message)

    def turn(self, prompt, answer="Done."):
        return self.user(prompt).reply(answer)

    def tool(self, name, arguments, result):
        call = f"toolu_{uuid.uuid4().hex}"
        self.reply([{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        return self.user([{"type": "tool_result", "tool_use_id": call, "content": result}])


class CodexLog(Log):
    def __init__(self, home, cwd="/work/api", start=None, **meta):
        self.id, self._total = str(uuid.uuid4()), 0
        super().__init__(
            home / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{self.id}.jsonl", start
        )
        self.line("session_meta", id=self.id, cwd=str(cwd), **meta)

    def line(self, kind, **payload):
        return self.add({"timestamp": self.tick(), "type": kind, "payload": payload})

    def item(self, kind, **fields):
        return self.line("response_item", type=kind, **fields)

    def event(self, kind, **fields):
        return self.line("event_msg", type=kind, **fields)

    def turn(self, prompt, answer="Done.", model="gpt-5", **more):
        self.line("turn_context", turn_id=str(uuid.uuid4()), model=model)
        self.item("message", role="user", content=[{"type": "input_text", "text": prompt}])
        self.event("user_message", message=prompt).event("agent_message", message=answer)
        self.item("message", role="assistant", content=[{"type": "output_text", "text": answer}])
        self._total += 1
        last = {"input_tokens": 110, "cached_input_tokens": 100, "output_tokens": 5}
        info = {"last_token_usage": last, "total_token_usage": {k: v * self._total for k, v in last.items()}}
        return self.event("token_count", info=info, **more).event("token_count", info=info)


def portable(name, *texts, **fields):
    roles = ("user", "assistant")
    messages = [{"id": f"m{n}", "role": roles[n % 2], "text": text} for n, text in enumerate(texts)]
    start = {"format": "agent-recall/session/v1", "source": "codex", "startedAt": "2026-03-01T10:00:00Z"}
    return start | {"id": name, "messages": messages} | fields


class History:
    """One user's history. It also stands in for a `Client`, so that device code can run against a `World`."""

    url = "http://127.0.0.1"

    def __init__(self, world, caller):
        self.world, self.caller, self.sent = world, caller, []

    def request(self, method, route, body=None, **query):
        body = json.loads(body) if isinstance(body, bytes) else body
        self.sent += (body or {}).get("pieces", [])
        reply = self._ask(method, route, body, query)
        return reply.json() if reply.content else None

    def download(self, route, **query):
        return self._ask("GET", route, None, query).content

    def _ask(self, method, route, body, query):
        parameters = {name: value for name, value in query.items() if value is not None}
        reply = self.caller.request(method, route, json=body, params=parameters)
        if not reply.is_success:
            raise ApiError(reply.status_code, "", reply.text)
        return reply

    def run_import(self, **options):
        sources, self.sent = discovery.enabled(), []
        report = sync.import_all(self, [""], sources, Options(sync.only(sources), **options))
        self.world.settle()
        return report

    def put(self, *sessions):
        stored = ok(self.caller.post("/api/history/sessions", json={"sessions": sessions}))["sessions"]
        self.world.settle()
        return stored

    def get(self, route, **query):
        return self.request("GET", f"/api/history/{route}", **query)

    def sessions(self, **query):
        return self.get("sessions", **query)["sessions"]

    def listed(self, **query):
        return [session["nativeId"] for session in self.sessions(**query)]

    def messages(self, name):
        return self.get(f"sessions/{name}")["messages"]

    def said(self, name):
        return [(message["role"], message["text"]) for message in self.messages(name)]

    def search(self, query, limit=10, **wanted):
        return self.request("POST", "/api/history/search", {"query": query, "limit": limit, "filter": wanted})

    def found(self, query, **wanted):
        return [session["nativeId"] for session in self.search(query, **wanted)["sessions"]]

    def change(self, name, **change):
        session = self.request("PATCH", f"/api/history/sessions/{name}", change)["session"]
        self.world.settle()
        return session
