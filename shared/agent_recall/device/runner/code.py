from agent_recall.device.runner.work import Work


def handle(work: Work) -> dict[str, object]:
    return {}
