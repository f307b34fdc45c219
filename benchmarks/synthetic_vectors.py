"""An embedding service on loopback whose vectors are random, for sizes that a real model would take hours over."""

import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WIDTH = 384


@contextmanager
def serving() -> Iterator[dict[str, str]]:
    """The server's settings for using it."""
    chance = random.Random(1)
    vectors = [
        json.dumps([chance.randint(-9, 9) for _ in range(WIDTH)], separators=(",", ":"))
        for _ in range(20_000)
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            rows = (
                f'{{"index":{n},"embedding":{vectors[hash(text) % len(vectors)]}}}'
                for n, text in enumerate(texts)
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'{{"data":[{",".join(rows)}]}}'.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        try:
            yield {
                "AGENT_RECALL_EMBEDDER": f"http://127.0.0.1:{service.server_port}/v1",
                "AGENT_RECALL_EMBEDDER_MODEL": "synthetic",
            }
        finally:
            service.shutdown()
