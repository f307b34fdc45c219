"""The `agent-recall` command."""

import os
import sys
from typing import Annotated

import typer

from agent_recall import __version__
from agent_recall.device import home as device_home
from agent_recall.device.cli import (
    account,
    agents,
    going_on,
    history,
    host,
    memories,
    models,
    moving,
    projects,
    runner,
    usage,
)
from agent_recall.device.cli.shared import note
from agent_recall.device.home import DeviceError
from agent_recall.device.remedies import NO_TOKEN, remedy
from agent_recall.device.transport import ApiError, Unreachable
from agent_recall.kernel.errors import AppError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (host, agents, memories, going_on, usage, moving, projects, account):
    app.add_typer(commands.app)
app.add_typer(history.app, name="history")
app.add_typer(projects.project, name="project")
app.add_typer(projects.session, name="session")
app.add_typer(account.token, name="token")
app.add_typer(account.user, name="user")
app.add_typer(runner.runner, name="runner")
app.add_typer(runner.device, name="device")
app.add_typer(models.model, name="model")
app.add_typer(host.service, name="service")


@app.callback(invoke_without_command=True)
def options(
    home: Annotated[str | None, typer.Option(help="The data folder, in place of AGENT_RECALL_HOME.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Self-hosted memory for coding agents."""
    if home:
        os.environ["AGENT_RECALL_HOME"] = home
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="agent-recall")
    except Unreachable as error:
        note(f"{error} {remedy(error)}")
        sys.exit(1)
    except ApiError as error:
        has_token = device_home.server(device_home.read_or_empty(device_home.SETTINGS))[1]
        note(NO_TOKEN if error.status == 401 and "Bearer" in str(error) and not has_token else str(error))
        sys.exit(1)
    except (AppError, DeviceError, OSError, UnicodeDecodeError) as error:
        note(
            f"{error.filename}: {error.strerror}."
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        sys.exit(1)
