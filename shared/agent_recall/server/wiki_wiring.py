from agent_recall.features.faces.services import Services
from agent_recall.features.moving.models import Part


def add_wikis(services: Services) -> dict[str, Part]:
    return {}
