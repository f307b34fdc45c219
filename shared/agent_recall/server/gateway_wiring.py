"""The gateway and the skill library."""

from agent_recall.features.faces.services import Services
from agent_recall.features.moving.models import Part
from agent_recall.server.options import Options


def add_gateway(services: Services) -> dict[str, Part]:
    """Return what of them moves to another server."""
    return {}


def note_exposure(services: Services, options: Options, listening_on: str) -> None:
    """Tell the gateway whether other machines can reach this server."""
