"""Drafts a skill from each of some real transcripts: `python -m benchmarks.drafting HOME`.

HOME holds agents' folders, such as `.claude` and `.codex`. A scripted model writes the session's tool calls
down as steps. This shows that real sessions fit one call and yield evidence, and nothing of a draft's worth.
"""

import argparse
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from agent_recall import Client
from benchmarks import harness

_asked: list[str] = []


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        _asked.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        )
        turns = json.loads(_asked[-1])["session"]
        steps = [" ".join(turn["text"].split()[:12]) for turn in turns if turn["from"] == "tool"][:6]
        skill = {
            "name": f"procedure-{len(_asked)}",
            "description": turns[0]["text"][:200],
            "body": "## Steps\n" + "\n".join(f"1. {step}" for step in steps),
            "evidence": [" ".join(turns[0]["text"].split()[:12]), *steps],
        }
        message = {"content": json.dumps({"skills": [skill] if steps else []})}
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"choices": [{"message": message}]}).encode()
        )


def extract(client: Client, session: dict[str, Any]) -> str:
    reply = client.request("POST", "/api/skill-extractions", {"session": session["id"]})
    while reply["status"] == "waiting":
        time.sleep(0.1)
        reply = client.request("GET", "/api/skill-extractions", session=session["id"])
    for draft in reply["drafts"]:
        client.request("POST", f"/api/skill-drafts/{draft['id']}/approve", {})
        return f"{len(_asked[-1]):>6} characters asked, {len(draft['evidence'])} quotes, approved"
    return str(reply["problem"] or "no tool calls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    home = parser.parse_args().home
    with HTTPServer(("127.0.0.1", 0), _Model) as model, harness.server(AGENT_RECALL_EMBEDDER="off") as server:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        client, url = server.client, f"http://127.0.0.1:{model.server_port}/v1"
        client.request(
            "POST", "/api/llm-configs", {"provider": "compatible", "model": "scripted", "baseUrl": url}
        )
        shutil.copytree(home, server.folder, dirs_exist_ok=True)
        for words in (["enable", "pi", "gemini"], ["import"]):
            harness.process([harness.PROGRAMS / "agent-recall", "history", *words], server.variables)
        for session in client.request("GET", "/api/history/sessions", limit=100)["sessions"]:
            print(f"{session['source']:<12}{session['messageCount']:>5} messages  {extract(client, session)}")


if __name__ == "__main__":
    main()
