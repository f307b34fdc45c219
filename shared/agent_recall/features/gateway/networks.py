"""Which addresses a source may be at. On a shared server, a source would let a user into its network."""

import ipaddress
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from agent_recall.features.access.audit import SYSTEM, AuditLog
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.gateway.models import NetworkRule, Networks
from agent_recall.kernel.addresses import is_link_local
from agent_recall.kernel.errors import Forbidden
from agent_recall.kernel.scope import Scope, is_agent
from agent_recall.ports.table import Item, Key, Put, Table

_KEY = Key("GATEWAY", "NETWORKS")
#: IPv6 addresses that end in the IPv4 address which they reach.
_WRAPPERS = [ipaddress.IPv6Network(name) for name in ("::ffff:0:0/96", "64:ff9b::/96")]
_NOT_PUBLIC = [ipaddress.IPv6Network(name) for name in ("::/96", "64:ff9b:1::/48", "fec0::/10")]


def check_address(rule: NetworkRule, given: str) -> None:
    address = ipaddress.ip_address(given.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        is_wrapped = _is_in(address, _WRAPPERS)
        address = ipaddress.IPv4Address(address.packed[-4:]) if is_wrapped else address.sixtofour or address
    if is_link_local(str(address)):
        raise Forbidden("This source leads to a link-local address, which is always refused.")
    is_public = address.is_global and not address.is_multicast and not _is_in(address, _NOT_PUBLIC)
    allowed = list(map(ipaddress.ip_network, rule.allowed_networks))
    if rule.is_shared and not is_public and not _is_in(address, allowed):
        raise Forbidden(
            "This source is at a private address, which a shared server refuses. "
            "A System Admin can allow it: agent-recall gateway networks --allow ADDRESS"
        )


def _is_in(
    address: ipaddress.IPv4Address | ipaddress.IPv6Address,
    networks: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network],
) -> bool:
    return any(address in network for network in networks)


class NetworkService:
    def __init__(self, table: Table, accounts: AccountService, audit: AuditLog) -> None:
        self._table = table
        self._accounts = accounts
        self._audit = audit
        #: Whether other machines can reach this server. The assembly knows.
        self.is_exposed = True

    def guard(self) -> Callable[[str], None]:
        """Raises Forbidden for an IP address that is refused as things now stand."""
        return partial(check_address, self._rule())

    def rule(self, scope: Scope) -> NetworkRule:
        self._accounts.require_admin(scope)
        return self._rule()

    def allow(self, scope: Scope, networks: Networks) -> NetworkRule:
        self._accounts.require_admin(scope)
        allowed = list(dict.fromkeys(networks.allowed_networks))
        entries = self._audit.writes(scope, "gateway.networks", SYSTEM, networks=", ".join(allowed))
        self._table.transact(Put(Item(_KEY, {"allowed": allowed})), *entries)
        return self._rule()

    def _rule(self) -> NetworkRule:
        people = (name for name in self._accounts.user_ids() if not is_agent(name))
        is_shared = self.is_exposed or self._accounts.open_signup or len(list(islice(people, 2))) > 1
        item = self._table.get(_KEY)
        return NetworkRule(is_shared=is_shared, allowed_networks=item.data["allowed"] if item else [])
