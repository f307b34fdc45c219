"""Session history's services. Only the HTTP app needs these, so the hooks never load them."""

from agent_recall.features.capture.service import CaptureService
from agent_recall.features.faces.services import Services
from agent_recall.features.history.actions import Actions
from agent_recall.features.history.assistance import Assistance
from agent_recall.features.history.deletion import Deletion
from agent_recall.features.history.export import Exporter
from agent_recall.features.history.forgetting import Forgetting
from agent_recall.features.history.intake import Intake
from agent_recall.features.history.overview import Digests
from agent_recall.features.history.recent import Recent
from agent_recall.features.history.search import HistorySearch
from agent_recall.features.history.selection import Selector
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.history.usage import UsageService
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.models.service import ModelService
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.recall.retriever import Retriever
from agent_recall.features.rerank.service import RerankService
from agent_recall.features.runners.service import RunnerService
from agent_recall.server.wiring import Ports


def add_history(services: Services) -> None:
    ports, store, projects = services[Ports], services[HistoryStore], services[ProjectService]
    table, clock = ports.table, ports.clock
    selector, usage = Selector(table, store, projects, clock), UsageService(table, projects, clock)
    history = HistoryService(table, store, selector, projects, clock)
    search = HistorySearch(store, selector, services[Retriever], history, services[RerankService], clock)
    projects.holders.append(history.holds_project)
    for service in (
        history,
        search,
        usage,
        Digests(table),
        Recent(table, clock),
        Intake(table, ports.blobs, store, projects, usage, clock, services[CaptureService].summarise_again),
        Exporter(table, store, history),
        Forgetting(history, store, services[Deletion], services[SessionService]),
        Assistance(store, history, search, services[ModelService], clock),
        Actions(history, services[RunnerService]),
    ):
        services.add(service)
