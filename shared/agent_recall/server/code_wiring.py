from agent_recall.features.faces.services import Services


def add_code_graphs(services: Services) -> None:
    pass
