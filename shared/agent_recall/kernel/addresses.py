"""Where a user may not point the server: at a cloud's metadata service, which hands out its credentials."""

import ipaddress
import socket

_METADATA = {"metadata.google.internal", "fd00:ec2::254", "100.100.100.200"}


def is_link_local(host: str) -> bool:
    """For a name or any spelling of an address, with no look-up. Other metadata addresses count too."""
    host = host.lower().rstrip(".").partition("%")[0]
    try:
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return host in _METADATA
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_link_local or str(address) in _METADATA
