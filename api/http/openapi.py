"""The OpenAPI document. FastAPI makes it from the routes, and this adds what generated clients need."""

import warnings
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any, cast

from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...contract.ledger import EVENT_ENVELOPE, BatchRequest, EventRow, Receipt
from ...contract.writes import WRITES
from ...domain.events import EVENT_TYPES
from .operations import PREFIX, operation_routes

Schema = dict[str, Any]

_COMPONENTS = "#/components/schemas/"


def openapi_route() -> Route:
    def openapi(_: Request) -> Response:
        return JSONResponse(openapi_document())

    return Route("/openapi.json", openapi)


@cache
def openapi_document() -> dict[str, Any]:
    with warnings.catch_warnings():
        # FastAPI silences this about its own parameters, but our models are built later than it expects.
        warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
        document = get_openapi(title="Decisis", version=version("decisis"), routes=operation_routes())
    schemas: dict[str, Schema] = document["components"]["schemas"]
    bodies = {
        path.removeprefix(PREFIX): item["post"]["requestBody"]["content"]["application/json"]["schema"]
        for path, item in document["paths"].items()
    }
    _leave_defaults_optional(schemas, list(bodies.values()))
    _type_batch_operations(schemas, bodies)
    _type_event_data(schemas)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}, {}]
    return document


def _leave_defaults_optional(schemas: dict[str, Schema], requests: list[Schema]) -> None:
    """Generators such as openapi-typescript take a field with a `default` to be always present, even in a request."""
    names = list(_references(requests))
    for name in names:
        names += set(_references(schemas[name])) - set(names)
        for field in schemas[name].get("properties", {}).values():
            if "default" in field:
                field["x-default"] = field.pop("default")


def _references(schema: object) -> Iterator[str]:
    if isinstance(schema, dict):
        for key, value in cast(Schema, schema).items():
            yield from [value.removeprefix(_COMPONENTS)] if key == "$ref" else _references(value)
    elif isinstance(schema, list):
        for item in cast(list[object], schema):
            yield from _references(item)


def _type_batch_operations(schemas: dict[str, Schema], bodies: dict[str, Schema]) -> None:
    """The model takes any object there, since each operation is refused on its own."""
    schemas[Receipt.__name__] = Receipt.model_json_schema()
    receipt = {"$ref": _COMPONENTS + Receipt.__name__}
    schemas[BatchRequest.__name__]["properties"]["operations"]["items"] = {
        "anyOf": [{"allOf": [_tagged("op", op, receipt=receipt), bodies[op]]} for op in WRITES]
    }


def _type_event_data(schemas: dict[str, Schema]) -> None:
    """The model takes any object there, so that a client can read the events of a later release."""
    _, generated = models_json_schema(
        [(kind, "serialization") for kind in EVENT_TYPES.values()], ref_template=_COMPONENTS + "{model}Data"
    )
    schemas |= {f"{name}Data": schema for name, schema in generated["$defs"].items()}
    variants = [_tagged("type", "Unreadable", data={"type": "object", "properties": {"error": {"type": "string"}}})]
    for topic, kind in EVENT_TYPES.items():
        data = schemas[f"{kind.__name__}Data"]
        data.pop("additionalProperties", None)
        data["properties"] = {name: it for name, it in data["properties"].items() if name not in EVENT_ENVELOPE}
        data["required"] = list(data["properties"])
        variants.append(_tagged("type", topic, data={"$ref": f"{_COMPONENTS}{kind.__name__}Data"}))
    row = schemas[EventRow.__name__]
    row["oneOf"] = [variant | {"required": ["type", "data"]} for variant in variants]


def _tagged(tag: str, value: str, **fields: Schema) -> Schema:
    return {"type": "object", "required": [tag], "properties": {tag: {"type": "string", "const": value}, **fields}}
