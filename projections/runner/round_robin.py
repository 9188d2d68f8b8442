"""A queue in which orgs take turns, and so do the namespaces of each."""

from collections.abc import Container
from typing import Generic, TypeVar

T = TypeVar("T")


class RoundRobin(Generic[T]):
    """It holds one item for each namespace."""

    def __init__(self) -> None:
        self._orgs: dict[str, dict[str, T]] = {}

    def put(self, org: str, space: str, item: T, *, replace: bool) -> None:
        """An item that replaces another takes its place in the queue."""
        items = self._orgs.setdefault(org, {})
        if replace or space not in items:
            items[space] = item

    def take(self, busy_orgs: Container[str]) -> T | None:
        org = next((org for org in self._orgs if org not in busy_orgs), None)
        if org is None:
            return None
        items = self._orgs.pop(org)
        item = items.pop(next(iter(items)))
        if items:
            self._orgs[org] = items
        return item
