"""Rows as a reader wants them, on any way in."""

from collections.abc import Collection
from typing import Any, cast


def without_own_namespace(answer: dict[str, Any], also: Collection[str]) -> dict[str, Any]:
    """A row's namespace is worth its words only when `also` brought it in."""

    def plain(row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        fields = cast(dict[str, Any], row)
        return {name: value for name, value in fields.items() if name != "namespace" or value in also}

    return {name: list(map(plain, cast(list[Any], it))) if isinstance(it, list) else it for name, it in answer.items()}
