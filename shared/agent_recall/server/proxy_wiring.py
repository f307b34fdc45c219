"""The proxy's services. A server whose clients never use it does not load its HTTP side."""

from collections.abc import Callable

from agent_recall.features.access.rosters import Rosters
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.capture.models import HookEvent
from agent_recall.features.capture.service import CaptureService
from agent_recall.features.faces.services import Services
from agent_recall.features.gateway.networks import NetworkService
from agent_recall.features.memories.shared import SharedMemories
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.models.sealing import Sealer
from agent_recall.features.models.service import ModelService
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.proxy.upstreams import UpstreamService
from agent_recall.features.recall.context import ContextService
from agent_recall.features.recall.skills import SkillOffers
from agent_recall.kernel.scope import Scope
from agent_recall.server.options import Options
from agent_recall.server.wiring import Ports


def add_upstreams(services: Services, options: Options) -> None:
    ports, people = services[Ports], (services[AccountService], services[Rosters])
    roots = {"anthropic": options.upstream_anthropic, "openai": options.upstream_openai}
    models, networks = services[ModelService], services[NetworkService]
    services.add(UpstreamService(ports.table, people, models, networks, Sealer(ports.key_secret), roots))


def add_proxy(services: Services, record: Callable[[Scope, HookEvent], object] | None = None) -> Services:
    """`record` takes an event in place of the store."""
    from agent_recall.features.proxy.additions import Additions
    from agent_recall.features.proxy.service import ProxyService

    ports, store = services[Ports], services[MemoryStore]
    additions = Additions(ports.table, store, services[SharedMemories], services[SkillOffers], ports.clock)
    contexts, projects = services[ContextService], services[ProjectService]
    record = record or services[CaptureService].record
    services.add(ProxyService(additions, contexts, projects, store, record, ports.clock))
    return services
