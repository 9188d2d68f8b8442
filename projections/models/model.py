"""What an embedding model is."""

from collections.abc import Iterator, Sequence

import numpy as np
import orjson
from numpy.typing import NDArray

MOST_DIMENSIONS = 4_000  # what an HNSW index of halfvec takes

Vector = NDArray[np.float32]


class ModelError(Exception):
    pass


class Model:
    def embed(self, text: str) -> Vector:
        """A vector of length 1, for someone who is waiting."""
        raise NotImplementedError

    def embed_many(self, texts: Sequence[str]) -> Iterator[Vector]:
        """For background work. It yields in order, and raises at the first text that fails."""
        return map(self.embed, texts)


def unit(vector: Vector) -> Vector:
    if vector.ndim != 1 or not 0 < len(vector) <= MOST_DIMENSIONS or not np.isfinite(vector).all():
        raise ModelError(f"the model must give one vector of at most {MOST_DIMENSIONS} finite numbers")
    return (vector / max(float(np.linalg.norm(vector)), 1e-12)).astype(np.float32)


def as_text(vector: Vector) -> str:
    """As pgvector reads it."""
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()
