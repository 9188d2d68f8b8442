"""The models that a judge asks, with a memory of their last answers."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...store.text_caches import text_cache
from .loading import Loader
from .model import Model, Vector

if TYPE_CHECKING:
    from .deberta import DebertaClassifier

DEFAULT_CONFLICT_MODEL, OFF = "cross-encoder/nli-deberta-v3-small", "off"


@cache  # the ledgers of one process share it, as it is large
def _classifier(name: str) -> "DebertaClassifier":
    from .deberta import DebertaClassifier

    return DebertaClassifier(name)


class Inference:
    """It loads in the background, when it is first wanted."""

    def __init__(self, name: str | None) -> None:
        name = name or DEFAULT_CONFLICT_MODEL
        folder = Path(name).expanduser()
        self.is_off = name.casefold() == OFF
        self._name = str(folder.resolve()) if folder.is_dir() else name
        self._loader = Loader(_classifier)

    @property
    def is_loading(self) -> bool:
        return not (self.is_off or self._loader.begin_loading(self._name).done())

    def contradiction(self, one: str, other: str, seconds: float) -> float:
        """Raises ModelError if the model is not there within `seconds`."""
        return 0 if self.is_off else _contradiction(self._loader.get(self._name, seconds), one, other)

    def close(self, seconds: float) -> None:
        self._loader.finish_loading(seconds)


@text_cache(4096)
def _contradiction(classifier: "DebertaClassifier", one: str, other: str) -> float:
    return classifier.classify(one, other)[0]


@text_cache(4096)
def _kept(model: Model, text: str) -> list[Vector]:
    """A place for the text's vector, empty until it is made."""
    return []


def vector_of(model: Model, text: str) -> Vector:
    if not (kept := _kept(model, text)):
        kept.append(model.embed(text))
    return kept[0]


def has_vector(model: Model, text: str) -> bool:
    return bool(_kept(model, text))


def embed_ahead(model: Model, texts: Iterable[str]) -> None:
    new = [text for text in dict.fromkeys(texts) if text and not has_vector(model, text)]
    for text, vector in zip(new, model.embed_many(new), strict=True):
        _kept(model, text).append(vector)


def likeness_by(model: Model) -> Callable[[str, str], float]:
    return lambda one, other: float(vector_of(model, one) @ vector_of(model, other))
