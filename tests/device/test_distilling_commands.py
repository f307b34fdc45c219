"""Distilling and purging on a real server process, through the commands."""

from tests.support.remains import holders
from tests.support.tools import eventually
from tests.support.transcripts import ClaudeLog


def say(laptop, folder, session, text):
    laptop.prompt(text, folder, session=session)
    laptop.hook("SessionEnd", folder, session=session)


def test_layers_sources_history_and_the_inbox(laptop, scripted):
    web = laptop.repository("web")
    ClaudeLog(laptop.home, str(web)).turn("We use npm.")
    laptop.run("history", "import")
    laptop.client.request("POST", "/api/llm-configs", scripted.config)

    asked = laptop.run("distill", "history", cwd=web, fails=True).stderr
    assert "1 session with 2 messages: about 1 call to gpt-5" in asked
    laptop.run("distill", "history", "--yes", cwd=web)
    say(laptop, web, "s2", "We moved to pnpm.")
    say(laptop, web, "s3", "We use Yarn.")
    laptop.settle()

    (case,) = laptop.json("inbox")["cases"]
    laptop.run("review", case["rival"]["id"], "keep")
    assert "Package manager (L2)\n- We moved to pnpm." in laptop.run("layers", cwd=web).stdout
    assert "> We moved to pnpm.\n    user" in laptop.run("sources", case["rival"]["id"], cwd=web).stdout
    assert "We use npm." in laptop.run("recall", "npm", "--as-of", "2026-06-01", cwd=web).stdout
    assert (
        laptop.run("distill", "prompt", "extract", "-", stdin="Only decisions.\n").stdout
        == "Only decisions.\n"
    )

    laptop.run("model", "cap", "--dollars", "0")
    say(laptop, web, "s4", "Rename the billing module.")
    laptop.settle()
    for command in ("distill", "doctor"):
        assert "agent-recall model cap --dollars" in laptop.run(command).stdout


def test_a_batch_that_hangs_through_six_restarts_stops_at_its_limit(laptop, scripted):
    web, hung = laptop.repository("web"), []
    scripted.finds("The ledger holds all orders.")
    scripted.service.answer = lambda system, prompt: (
        hung.append(1) if "quicksand" in prompt else scripted.answer(system, prompt)
    )
    laptop.client.request("POST", "/api/llm-configs", scripted.config)
    say(laptop, web, "s1", "The quicksand module is odd.")
    say(laptop, web, "s2", "The ledger holds all orders.")

    def status():
        return laptop.client.request("GET", "/api/distill")

    for restart in range(1, 7):
        eventually(lambda: len(hung) >= restart or status()["failed"], 120)  # noqa: B023
        if restart % 2:
            laptop.server.kill()
            laptop.server.wait()
        else:
            laptop.stop()
        laptop.serve()
    laptop.settle()

    assert (len(hung), status()["failed"], status()["waiting"]) == (3, 1, 0)
    assert "Failed in session s1" in laptop.run("distill").stdout
    assert laptop.stored(origin="distilled") == ["The ledger holds all orders."]


def test_a_purge_leaves_no_byte_on_the_device_or_its_server(laptop):
    web = laptop.repository("web")
    log = ClaudeLog(laptop.home, str(web))
    log.turn("Call the zqxwalrus gateway.")
    laptop.run("history", "import")
    say(laptop, web, "s1", "We use zqxwalrus.")
    laptop.settle()
    laptop.stop()
    laptop.prompt("This zqxwalrus waits in the spool.", web)
    laptop.serve()
    assert "would change" in laptop.run("purge", "zqxwalrus", "--dry-run").stdout

    assert "a second search found nothing" in laptop.run("purge", "--yes", stdin="zqxwalrus\n").stdout

    assert holders(laptop.data, "zqxwalrus") == []
    log.turn("The next step.")
    laptop.run("history", "import")  # The server follows the file too, and may have been first.
    assert laptop.json("history", "search", "next step")["sessions"]
    laptop.run("drain")
    assert "This ███ waits in the spool." in laptop.stored(origin="hook")
    assert holders(laptop.data, "zqxwalrus") == []
