"""The console's graph in Chromium: `python -m benchmarks.graph`.

Times of input run from the event to the frame after the one that shows it. Chromium draws without a GPU.
"""

import random
import shutil
import time
from collections.abc import Iterator
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks import harness
from benchmarks.speed import memories, report

_SIZES, _LOADS = (200, 2000, 5000), 5
_TYPES = ("fact", "decision", "lesson", "bug", "workflow", "pattern")
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_WATCH = """
window.times = {frames: [], inputs: []};
let before;
requestAnimationFrame(function frame(now) {
  const canvas = document.querySelector("canvas");
  if (times.drawn && !times.picture) times.picture = performance.now();
  times.drawn = canvas?.dataset.drawn;
  if (times.picture && !times.settled && canvas.ariaBusy === "false") times.settled = performance.now();
  if (times.picture) times.frames.push(now - before);
  before = now;
  requestAnimationFrame(frame);
});
for (const name of ["click", "input"]) {
  addEventListener(name, ({timeStamp}) => requestAnimationFrame(() => requestAnimationFrame(
    () => times.inputs.push(performance.now() - timeStamp))));
}
"""
#: An event in every frame, so that no idle frame is counted.
_MOVE = """async (name) => {
  const canvas = document.querySelector("canvas");
  times.frames = [];
  for (let step = 0; step < 60; step++) {
    canvas.dispatchEvent(name === "pan"
      ? new KeyboardEvent("keydown", {key: step % 4 < 2 ? "ArrowLeft" : "ArrowRight"})
      : new WheelEvent("wheel", {deltaY: step < 30 ? -30 : 30, clientX: 570, clientY: 450}));
    await new Promise(requestAnimationFrame);
  }
  return times.frames;
}"""


def rows(count: int) -> Iterator[dict[str, object]]:
    """Sessions of eight memories, in six projects that each have their own files and some common tags."""
    seeds = [row["content"] for row in harness.read_lines(harness.CODING_SET / "memories.jsonl")]
    chance = random.Random(1)
    for number, row in enumerate(memories(seeds, count)):
        session = number // 8
        project = f"project-{session % 6}"
        tags = [f"{project}-topic-{chance.randrange(12)}", f"tag-{chance.randrange(40)}"]
        yield row | {
            "project": project,
            "sessionId": f"session-{session}",
            "type": chance.choice(_TYPES),
            "tags": tags[: chance.choice((1, 1, 2))],
            "files": {f"{project}/module_{chance.randrange(30)}.py": ""} if number % 3 == 0 else {},
        }


def _taken(page: Page, name: str) -> list[float]:
    page.wait_for_timeout(100)
    times: list[float] = page.evaluate(f"times.{name}.splice(0)")
    return times


def measure(page: Page, address: str) -> None:
    loads = []
    for _ in range(_LOADS):
        page.goto(address)
        while not page.evaluate("times.settled"):
            time.sleep(0.25)
        loads.append(page.evaluate("({...times, html: performance.getEntries()[0].responseEnd})"))
    html, picture, settled = (median(load[name] for load in loads) for name in ("html", "picture", "settled"))
    edges = page.evaluate("JSON.parse(graph.dataset.graph).edges.length")
    print(f"{int(loads[0]['drawn']):,} nodes and {edges:,} edges")
    print(f"  Page at {html:.0f} ms, first picture at {picture:.0f} ms, at rest at {settled:.0f} ms")
    report("  A frame while it is laid out", page.evaluate("times.frames"))
    for name in ("pan", "zoom"):
        report(f"  A frame of a {name}", page.evaluate(_MOVE, name))
    page.locator("[data-fit]").click()
    _taken(page, "inputs")
    for _ in range(20):
        page.locator(".nodes li button").first.click()
    report("  Choosing a node", _taken(page, "inputs"))
    page.locator("[data-search]").press_sequentially("the migration of tests", delay=150)
    report("  A key in the search box", _taken(page, "inputs"))


def main() -> None:
    if not (chromium := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        raise SystemExit("This needs Chromium or Chrome on PATH.")
    with (
        harness.server(AGENT_RECALL_EMBEDDER="off") as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=_OFFLINE) as browser,
    ):
        server.load(list(rows(max(_SIZES))))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, timezone_id="UTC")
        page.goto(server.client.request("POST", "/api/auth/link")["url"])
        page.add_init_script(_WATCH)
        for size in _SIZES:
            measure(page, f"{server.client.url}/graph?limit={size}")


if __name__ == "__main__":
    main()
