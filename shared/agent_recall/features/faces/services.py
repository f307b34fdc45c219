"""How a face finds its service."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Services:
    """The services of one server, by class. The assembly fills it."""

    def __init__(self, *services: object) -> None:
        self._by_class: dict[object, Any] = {type(service): service for service in (self, *services)}

    def add(self, service: object, role: type | None = None) -> None:
        """`role` is the abstract class under which a feature further down asks for it."""
        self._by_class[role or type(service)] = service

    def __contains__(self, wanted: type) -> bool:
        return wanted in self._by_class

    def __getitem__(self, wanted: Callable[..., T]) -> T:
        """It takes a class, which may be abstract."""
        service: T = self._by_class[wanted]
        return service
