"""Counting requests. Every way in wraps each operation in `counting`, refusals included."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Literal

from ..contract.errors import status_of
from ..domain.errors import LedgerError
from .registry import OPERATIONS

Way = Literal["http", "mcp", "grpc"]


class Traffic:
    def __init__(self) -> None:
        # Told the way in, the operation, the status as HTTP would give it, and the seconds taken.
        self.listeners: list[Callable[[Way, str, int, float], None]] = []

    @contextmanager
    def counting(self, way: Way, op: str, *left: type[Exception]) -> Generator[None]:
        """`left` are the errors which mean that the caller has gone."""
        started, status = time.perf_counter(), 499
        try:
            yield
            status = 200
        except LedgerError as error:
            status = status_of(error)
            raise
        except Exception as error:
            status = 499 if isinstance(error, left) else 500
            raise
        finally:
            # Callers choose the name over HTTP and MCP, and must not be able to grow the metrics with it.
            known = op if way == "grpc" or op in OPERATIONS else "unknown"
            for listener in self.listeners:
                listener(way, known, status, time.perf_counter() - started)
