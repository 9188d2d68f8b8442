"""Embedding models, by a name on Hugging Face, a folder, or the URL of an embeddings service."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from ...domain.errors import Problem, ValidationFailed
from .downloads import downloading_since
from .model import Model, ModelError, Vector

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_RETRY_SECONDS = 30

M = TypeVar("M")


class Fitted(Model):
    """A model held to the size of the vectors already stored, since a service can change behind its name."""

    def __init__(self, model: Model, dimensions: int | None) -> None:
        self._model, self._dimensions = model, dimensions

    def embed(self, text: str) -> Vector:
        return self._checked(self._model.embed(text))

    def embed_many(self, texts: Sequence[str]) -> Iterator[Vector]:
        return map(self._checked, self._model.embed_many(texts))

    def _checked(self, vector: Vector) -> Vector:
        self._dimensions = self._dimensions or len(vector)
        if len(vector) != self._dimensions:
            raise ModelError(
                f"the model now gives {len(vector)} dimensions, and the stored vectors have "
                f"{self._dimensions}; run `decisis rebuild vectors`"
            )
        return vector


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


class Loader(Generic[M]):
    """Loads each model once, in the background, since the first time may be a download."""

    def __init__(self, open_model: Callable[[str], M]) -> None:
        self._open = open_model
        self._loads: dict[str, Future[M]] = {}
        self._failed_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def get(self, name: str, seconds: float | None = None) -> M:
        """A download is waited for only during its own first `seconds`, so a slow one does not slow every request."""
        if seconds and (since := downloading_since.get(name)):
            seconds = max(since + seconds - time.monotonic(), 0)
        try:
            return self.begin_loading(name).result(seconds)
        except TimeoutError:
            raise ModelError(f"the model {name} is still loading") from None

    def begin_loading(self, name: str) -> Future[M]:
        with self._lock:
            if name not in self._loads or time.monotonic() > self._failed_at.get(name, math.inf) + _RETRY_SECONDS:
                self._failed_at.pop(name, None)
                self._loads[name] = future = Future[M]()
                threading.Thread(target=self._load, args=(name, future), name="model", daemon=True).start()
            return self._loads[name]

    def finish_loading(self, seconds: float) -> None:
        """Python aborts if it exits while a thread is inside the runtime. A download can safely be left."""
        wait([load for name, load in list(self._loads.items()) if name not in downloading_since], seconds)

    def _load(self, name: str, future: Future[M]) -> None:
        try:
            future.set_result(self._open(name))
        except Exception as error:
            logger.warning("the model %s cannot be loaded: %s", name, error)
            self._failed_at[name] = time.monotonic()
            future.set_exception(
                ModelError(f"the model {name} cannot be loaded: {(str(error) or repr(error)).splitlines()[0]}")
            )


class Models(Loader[Model]):
    def __init__(self) -> None:
        super().__init__(_open_embedding_model)


def _open_embedding_model(name: str) -> Model:
    # Imported here, since each takes a while and most commands need neither.
    if is_url(name):
        from .remote import RemoteModel

        return RemoteModel(name)
    from .onnx import OnnxModel

    return OnnxModel(name)
