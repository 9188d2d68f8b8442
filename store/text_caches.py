"""Caches that hold users' text. A process empties them all when it learns of a redaction."""

from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

CLEARERS: list[Callable[[], None]] = []


def text_cache(size: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        cached = lru_cache(size)(function)
        CLEARERS.append(cached.cache_clear)
        return cast(Callable[P, R], cached)

    return decorate


def forget_texts() -> None:
    for clear in CLEARERS:
        clear()
