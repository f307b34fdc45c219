"""Runs the real agents, headless, against a model on loopback."""

import json
import subprocess

from tests.support.tools import program

_CLAUDE_QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
    "DO_NOT_TRACK",
)
_CODEX_QUIET = (
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
    'otel.metrics_exporter="none"',
    *(
        f"features.{name}=false"
        for name in ("apps", "plugins", "remote_plugin", "daemon_auto_start", "daemon_updates")
    ),
    "features.unbounded_connection_retries=false",
)
_OPENCODE_QUIET = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
_PI_PROVIDER = """export default (pi) => pi.registerProvider("fake", {
  baseUrl: "%s/v1", apiKey: "dummy", api: "openai-completions",
  models: [{id: "m", name: "m", reasoning: false, input: ["text"], contextWindow: 128000, maxTokens: 4096,
            cost: {input: 0, output: 0, cacheRead: 0, cacheWrite: 0}}],
});"""


class Agents:
    def __init__(self, device, model):
        self._device, self._model = device, model
        for name in ("claude", "codex"):
            program(name)
        # These are no Python programs. Whatever else they ask for goes to the model, which refuses it.
        device.variables |= {
            "HTTPS_PROXY": model.url,
            "HTTP_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        #: The id of the latest run's session, and all that the agent printed.
        self.session, self.events = None, []

    def variables(self, agent):
        """Those that point an agent at the model, and keep it from looking for anything else."""
        url = self._model.url
        if agent == "claude":
            return dict.fromkeys(_CLAUDE_QUIET, "1") | {
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "dummy",
                # On a busy machine it would begin its turn before our bridge has started.
                "MCP_CONNECT_TIMEOUT_MS": "30000",
            }
        if agent == "opencode":
            options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
            provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
            config = {"share": "disabled", "enabled_providers": ["fake"], "model": "fake/m"}
            return {f"OPENCODE_DISABLE_{name}": "1" for name in _OPENCODE_QUIET} | {
                "npm_config_offline": "true",
                "OPENCODE_CONFIG_CONTENT": json.dumps(config | {"provider": {"fake": provider}}),
            }
        if agent == "pi":
            return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        return {"CODEX_API_KEY": "dummy"}

    def _command(self, agent, prompt, arguments, resume, fork):
        earlier = resume or fork
        if agent == "claude":
            going_on = ["--resume", earlier, *["--fork-session"] * bool(fork)] if earlier else []
            return ["-p", "--output-format", "stream-json", "--verbose", *arguments, *going_on, "--", prompt]
        if agent == "opencode":
            going_on = ["--session", earlier, *["--fork"] * bool(fork)] if earlier else []
            return ["run", "--format", "json", *arguments, *going_on, "--", prompt]
        if agent == "pi":
            (provider := self._device.home / "provider.js").write_text(_PI_PROVIDER % self._model.url)
            going_on = ["--fork" if fork else "--session", earlier] if earlier else []
            return [
                "--mode",
                "json",
                "-e",
                provider,
                "--model",
                "fake/m",
                *arguments,
                *going_on,
                "-p",
                prompt,
            ]
        settings = (*_CODEX_QUIET, f'openai_base_url="{self._model.url}/v1"')
        going_on = ["fork" if fork else "resume", earlier] if earlier else []
        given = (part for setting in settings for part in ("-c", setting))
        return [*given, *arguments, "exec", "--json", *going_on, "--", prompt]

    def run(self, agent, folder, prompt, *arguments, resume=None, fork=None, **script):
        """Return the text of the requests that the model got."""
        self._model.script, self._model.requests = script, []
        kept = ("HOME", "PATH", "PYTHONPATH", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
        variables = {name: self._device.variables[name] for name in kept} | self.variables(agent)
        variables |= {"LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        done = subprocess.run(
            [program(agent), *self._command(agent, prompt, arguments, resume, fork)],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        self.events = [json.loads(line) for line in done.stdout.splitlines()]
        self.session = next(
            filter(None, map(self.events[0].get, ("session_id", "thread_id", "sessionID", "id")))
        )
        return [json.dumps(body, ensure_ascii=False) for body in self._model.requests]
