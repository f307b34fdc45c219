"""Agents that find their service in their own settings, and a model that notes who asked."""

import json
import subprocess

from typer.testing import CliRunner

from agent_recall.device.cli.commands import app
from tests.support.agents import _CODEX_QUIET
from tests.support.fake_model import FakeModel, Handler
from tests.support.tools import program

KEY, OWN_KEY = "profile-key-0123456789-wxyz", "the-users-own-key"


class _Noting(Handler):
    def do_POST(self):
        if self.path.split("?")[0].endswith(("/messages", "/responses", "/completions")):
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.headers.append(headers | {"path": self.path})
        super().do_POST()

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        super().do_CONNECT()


class HeardModel(FakeModel):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.headers, self.tunnels = _Noting, [], []

    def heard(self):
        """Of each request since the last look: the first part of its path, its keys, and its model."""
        asked, self.headers, self.requests = zip(self.headers, self.requests, strict=True), [], []
        return [
            (
                headers["path"].split("/")[1],
                headers.get("authorization", "").removeprefix("Bearer ") + headers.get("x-api-key", ""),
                body["model"],
            )
            for headers, body in asked
        ]


def command(*arguments, stdin=None):
    """In this process, which has the device's home folder. It saves a second."""
    done = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def reported(*arguments):
    return json.loads(command(*arguments, "--json"))


def files(paths):
    return {path: path.read_bytes() if path.exists() else None for path in paths}


def sign_in(home, base_url, agent):
    """With a key of the user's own, at the official service if there is no base URL. Return the files."""
    for folder in (".claude", ".codex"):
        (home / folder).mkdir(exist_ok=True)
    if agent == "claude":
        env = {"ANTHROPIC_API_KEY": OWN_KEY, **({"ANTHROPIC_BASE_URL": base_url} if base_url else {})}
        written = {home / ".claude" / "settings.json": json.dumps({"env": env, "theme": "dark"}, indent=4)}
    else:
        provider = f'name = "Own"\nbase_url = "{base_url}"\nrequires_openai_auth = true\n'
        config = f'model_provider = "own"  # Ours.\n\n[model_providers.own]\n{provider}' if base_url else ""
        written = {
            home / ".codex" / "config.toml": f"# Mine.\n{config}",
            home / ".codex" / "auth.json": json.dumps({"OPENAI_API_KEY": OWN_KEY}),
        }
    for path, text in written.items():
        path.write_text(text)
    return list(written)


def run_as_set(device, agent, folder, prompt):
    quiet = [part for setting in _CODEX_QUIET for part in ("-c", setting)]
    done = subprocess.run(
        [program(agent), *(["-p"] if agent == "claude" else [*quiet, "exec"]), "--", prompt],
        cwd=folder,
        env=device.variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
