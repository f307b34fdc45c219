from agent_recall.features.faces.services import Services
from agent_recall.features.moving.models import Part


def add_rules(services: Services) -> dict[str, Part]:
    """Return what of them moves to another server."""
    return {}
