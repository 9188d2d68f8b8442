"""The [adr] table of .decisis.toml: a team's own headings, statuses and order of dates."""

from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ...formats.dates import Order
from ...formats.vocabulary import Vocabulary
from ..config import CONFIG, Repository, WrongCall

_Heading = Literal["context", "decision", "options", "rejected", "reasons", "status", "date", "deciders"]
_Status = Literal["accepted", "proposed", "rejected", "deprecated", "superseded"]


class _Conventions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    headings: dict[_Heading, list[str] | str] = {}
    statuses: dict[_Status, list[str] | str] = {}
    dates: Order | None = None
    folders: list[str] = []
    branch: str = ""


def read_conventions(repository: Repository) -> tuple[Vocabulary, Order | None]:
    try:
        own = _Conventions.model_validate(repository.tables.get("adr", {}))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("adr", *first["loc"][:2])))
        raise WrongCall(f"{repository.root / CONFIG}: {place}: {first['msg']}") from None
    return _vocabulary(own.model_dump_json(include={"headings", "statuses"})), own.dates


@lru_cache(16)
def _vocabulary(conventions: str) -> Vocabulary:
    """The same conventions give the same object, by which files that were already read are known."""
    own = _Conventions.model_validate_json(conventions)
    headings, statuses = (
        {str(meaning): [names] if isinstance(names, str) else names for meaning, names in table.items()}
        for table in (own.headings, own.statuses)
    )
    return Vocabulary(headings, statuses)
