"""What the proxy adds to the first byte of an answer: `python -m benchmarks.proxy [FOLDER]`.

Each request goes straight to a provider on loopback, and then through the proxy. That provider sends the
rest of an answer only once its first part has arrived, so a proxy that gathered a stream would hang.
"""

import argparse
import http.client
import json
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.speed import PROJECT, memories, report, timed

_TURNS = 10
#: About what Claude Code sends with each request, and what a few tools give back in a turn.
_SYSTEM, _RESULT = "You are a coding agent. " * 2100, "def step(value): return value + 1\n" * 600
_FIRST = b'data: {"type": "content_block_delta", "delta": {"text": "Done."}}\n\n'
_arrived = threading.Semaphore(0)


class _Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        rest = b'data: {"type": "message_stop"}\n\n'
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_FIRST + rest), _FIRST))
        _arrived.acquire()
        self.wfile.write(rest)


def _first_byte(
    connection: http.client.HTTPConnection, path: str, body: bytes, headers: dict[str, str]
) -> float:
    started = time.perf_counter()
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    assert response.read(len(_FIRST)) == _FIRST
    took = (time.perf_counter() - started) * 1000
    _arrived.release()
    response.read()
    return took


def measure(server: harness.Server, provider: str, prompts: Sequence[str]) -> None:
    direct = http.client.HTTPConnection(provider, timeout=30)
    ours = http.client.HTTPConnection(server.client.url.removeprefix("http://"), timeout=30)
    rows: defaultdict[str, list[tuple[float, float, float]]] = defaultdict(list)
    messages: list[dict[str, Any]] = []

    def recall(prompt: str, session: str, moment: str) -> None:
        body = {"query": prompt, "project": PROJECT, "sessionId": f"hook-{session}", "moment": moment}
        headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
        ours.request("POST", "/api/hooks/context", json.dumps(body).encode(), headers)
        assert "context" in json.loads(ours.getresponse().read())

    def request(kind: str, session: str, prompt: str, *moments: str) -> None:
        body = json.dumps({"system": _SYSTEM, "tools": [{}], "messages": messages, "stream": True}).encode()
        headers = {
            "x-agent-recall-token": server.token,
            "x-agent-recall-project": PROJECT,
            "x-session-id": session,
        }
        time.sleep(0.3)  # The server indexes what it has captured, which a person or a tool leaves time for.
        plain = _first_byte(direct, "/v1/messages", body, {})
        asked = sum(timed(partial(recall, prompt, session, moment)) for moment in moments)
        time.sleep(0.05)
        rows[kind].append((plain, asked, _first_byte(ours, "/proxy/anthropic/v1/messages", body, headers)))

    for number, prompt in enumerate(["A first request, which is not timed.", *prompts], -1):
        session, is_first = f"s{number // _TURNS}", number % _TURNS == 0
        messages[:] = [*([] if is_first else messages), {"role": "user", "content": prompt}]
        kind = "a session's first prompt" if is_first else "a later prompt"
        request(kind if number >= 0 else "", session, prompt, *["start"] * is_first, "prompt")
        messages += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"t{number}", "name": "Read"}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": f"t{number}", "content": _RESULT}],
            },
        ]
        request("after a tool" if number >= 0 else "", session, prompt)
        messages.append({"role": "assistant", "content": "Done."})
    for kind in filter(None, rows):
        print(kind)
        for at, name in enumerate(("straight (baseline)", "a hook's recall", "through the proxy")):
            report(f"  {name}", [row[at] for row in rows[kind]])
        report(
            "  added beyond the recall (at most 10)",
            [via - plain - asked for plain, asked, via in rows[kind]],
        )
    for connection in (direct, ours):
        connection.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=harness.CODING_SET)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--prompts", type=int, default=150)
    options = parser.parse_args()
    seeds = [row["content"] for row in harness.read_lines(options.folder / "memories.jsonl")]
    prompts = [row["prompt"] for row in harness.read_lines(options.folder / "prompts.jsonl")]
    with ThreadingHTTPServer(("127.0.0.1", 0), _Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{provider.server_port}"
        with harness.server(AGENT_RECALL_UPSTREAM_ANTHROPIC=f"http://{address}") as server:
            server.load(memories(seeds, options.memories))
            print(f"{options.memories} memories; sessions of {_TURNS} turns, from 50 to 260 KB a request")
            measure(server, address, prompts[: options.prompts])


if __name__ == "__main__":
    main()
