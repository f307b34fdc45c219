"""A repository with code, a document and a past session, beside another with a session."""

from tests.support.skills import AIM, COMMAND
from tests.support.transcripts import ClaudeLog

DECISION = "We decided to use Postgres for the ledger."


def lay_out(device):
    folder, other = device.repository("ledger", "git@example.com:a/ledger.git"), device.repository("other")
    (folder / "books.py").write_text("def post(): ...\n\ndef close_year():\n    post()\n")
    (folder / "README.md").write_text("# Ledger\n\n## Closing\n\nThe year closes on 31 March.\n")
    log = ClaudeLog(device.home, str(folder)).turn(DECISION).user(AIM)
    for number in range(9):
        log.tool("Bash", {"command": COMMAND}, f"Renewed on host {number}.")
    ClaudeLog(device.home, str(other)).turn("We decided to use Redis for the queue.")
    return folder
