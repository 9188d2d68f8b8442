"""Real vectors for the corpus, computed once and kept, since 100,000 take the model most of an hour."""

import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager

import numpy as np

from benchmarks.harness import WORK
from decisis.domain.keys import digest
from decisis.projections.models.loading import DEFAULT_MODEL, Models
from decisis.projections.models.model import Vector


class VectorCache:
    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store
        self._models = Models()

    def embed(self, text: str) -> Vector:
        key = digest(DEFAULT_MODEL, text)
        for (kept,) in self._store.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
            return np.frombuffer(kept, dtype=np.float32)
        vector = self._models.get(DEFAULT_MODEL).embed(text)
        self._store.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
        return vector


@contextmanager
def vector_cache() -> Generator[VectorCache]:
    WORK.mkdir(exist_ok=True)
    with closing(sqlite3.connect(WORK / "vectors.sqlite", isolation_level=None, timeout=60)) as store:
        store.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; "
            "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)"
        )
        yield VectorCache(store)
