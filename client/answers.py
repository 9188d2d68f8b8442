"""Reading an answer from a server that may be newer than this client."""

from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError, create_model

M = TypeVar("M", bound=BaseModel)


def read_answer(answer_type: type[M], fields: dict[str, Any]) -> M:
    """A word that an enumeration does not know comes through as it was sent."""
    try:
        return answer_type.model_validate(fields)
    except ValidationError:
        return _open_model(answer_type).model_validate(fields)


@cache
def _open_model(model: Any) -> Any:
    """A subclass in which every enumeration, at any depth, takes any text."""
    fields: dict[str, Any] = {name: (_open(field.annotation), field) for name, field in model.model_fields.items()}
    return create_model(model.__name__, __base__=model, **fields)


def _open(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return str
    if origin is Annotated:
        return _open(arguments[0])
    if origin in (Union, UnionType):
        return reduce(lambda one, other: one | other, map(_open, arguments))
    if origin:
        return origin[tuple(map(_open, arguments))]
    return _open_model(annotation) if hasattr(annotation, "model_fields") else annotation
