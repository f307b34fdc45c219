"""What `doctor` says of clients that go through the proxy."""

from collections.abc import Iterator

from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.clients.base import Finding
from agent_recall.device.home import DeviceError
from agent_recall.device.routing.proxy import Proxy, refusal
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.targets import TARGETS


def proxy_findings() -> Iterator[tuple[str, Finding]]:
    """Each with its client's name."""
    for target in TARGETS.values():
        name = f"{target.name} proxy"
        try:
            if (switch := Switch(target)).proxy:
                yield target.name, _examined(name, switch, switch.proxy)
        except DeviceError as error:
            fix = f"agent-recall disconnect --proxy {target.name}"
            yield target.name, Finding(name, str(error), fix, is_broken=True)


def _examined(name: str, switch: Switch, proxy: Proxy) -> Finding:
    client, title = switch.target.name, switch.target.title
    again, leave = (f"agent-recall {verb} --proxy {client}" for verb in ("connect", "disconnect"))
    try:
        told = Client(proxy.server, proxy.token, timeout=20).request("GET", "/api/proxy")
    except (ApiError, Unreachable) as error:
        if isinstance(error, ApiError) and error.status == 401:
            return Finding(name, f"the server rejects the token in {switch.file}", again, is_broken=True)
        detail = f"{title} points at {proxy.url}, which is away, and so gets no answers"
        return Finding(name, detail, f"Start the server, or: {leave}", is_broken=True)
    if reason := refusal(client):
        return Finding(name, reason, leave, is_broken=True)
    if (told["url"] or "").rstrip("/") != proxy.url:
        return Finding(name, f"{title} points at {proxy.url}, and the proxy has moved", again, is_broken=True)
    if gone := proxy.stored.keys() - {upstream["name"] for upstream in told["upstreams"]}:
        return Finding(name, f"the server no longer has the upstream {min(gone)}", again, is_broken=True)
    if not switch.is_current():
        return Finding(name, f"{title}'s settings or sign-in have changed since", again, is_broken=True)
    return Finding(name, f"{title} goes through {proxy.url}")
