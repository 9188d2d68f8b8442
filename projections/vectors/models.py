"""Embedding models, by a name on Hugging Face, a folder, or the URL of an embeddings service."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from ...domain.errors import Problem, ValidationFailed

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_DIMENSIONS = 4_000  # what an HNSW index of halfvec takes
_RETRY_SECONDS = 30

Vector = NDArray[np.float32]


class ModelError(Exception):
    pass


class Model(Protocol):
    def embed(self, text: str) -> Vector:
        """A vector of length 1."""
        ...


class Fitted:
    """A model held to the size of the vectors already stored, since a service can change behind its name."""

    def __init__(self, model: Model, dimensions: int | None) -> None:
        self._model, self._dimensions = model, dimensions

    def embed(self, text: str) -> Vector:
        vector = self._model.embed(text)
        self._dimensions = self._dimensions or len(vector)
        if len(vector) != self._dimensions:
            raise ModelError(
                f"the model now gives {len(vector)} dimensions, and the stored vectors have "
                f"{self._dimensions}; run `decisis rebuild vectors`"
            )
        return vector


def unit(vector: Vector) -> Vector:
    if vector.ndim != 1 or not 0 < len(vector) <= MOST_DIMENSIONS or not np.isfinite(vector).all():
        raise ModelError(f"the model must give one vector of at most {MOST_DIMENSIONS} finite numbers")
    return (vector / max(float(np.linalg.norm(vector)), 1e-12)).astype(np.float32)


def is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def canonical_name(name: str) -> str:
    """The form to store: every server of the database loads it, and every client sees it."""
    if is_url(name):
        url = urlsplit(name)
        if url.username or not url.fragment:
            remedy = "write it as https://host/v1/embeddings#MODEL, with any key in DECISIS_EMBEDDING_API_KEY"
            raise ValidationFailed.of([Problem("embedding_model", remedy)])
        return name
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


class Models:
    """Loads each model once, in the background, since the first time may be a download."""

    def __init__(self) -> None:
        self._loads: dict[str, Future[Model]] = {}
        self._failed_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def get(self, name: str, seconds: float | None = None) -> Model:
        try:
            return self.begin_loading(name).result(seconds)
        except TimeoutError:
            raise ModelError(f"the model {name} is still loading") from None

    def begin_loading(self, name: str) -> Future[Model]:
        with self._lock:
            if name not in self._loads or time.monotonic() > self._failed_at.get(name, np.inf) + _RETRY_SECONDS:
                self._failed_at.pop(name, None)
                self._loads[name] = future = Future[Model]()
                threading.Thread(target=self._load, args=(name, future), name="model", daemon=True).start()
            return self._loads[name]

    def finish_loading(self, seconds: float) -> None:
        """Python aborts if it exits while a thread is inside the runtime. A download can safely be left."""
        wait(list(self._loads.values()), seconds)

    def _load(self, name: str, future: Future[Model]) -> None:
        try:
            # Imported here, since each takes a while and most commands need neither.
            if is_url(name):
                from .remote import RemoteModel

                future.set_result(RemoteModel(name))
            else:
                from .onnx import OnnxModel

                future.set_result(OnnxModel(name))
        except Exception as error:
            logger.warning("the embedding model %s cannot be loaded: %s", name, error)
            self._failed_at[name] = time.monotonic()
            future.set_exception(
                ModelError(f"the model {name} cannot be loaded: {(str(error) or repr(error)).splitlines()[0]}")
            )
