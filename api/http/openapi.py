"""The OpenAPI document, made from the table of operations."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from ...application.handlers import OPERATIONS
from ...application.registry import Operation
from ...contract.base import Model, Write
from ...contract.errors import STATUSES, ErrorBody
from ..web.responses import JSON

_RETRY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Sent again with the same body, it replays the first answer.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 256},
}


@cache
def openapi_document() -> dict[str, Any]:
    wanted: list[tuple[type[Model], JsonSchemaMode]] = [(ErrorBody, "serialization")]
    for operation in OPERATIONS.values():
        wanted.append((operation.request_type, "validation"))
        wanted.append((operation.request_type.answer_type, "serialization"))
    references, schemas = models_json_schema(wanted, ref_template="#/components/schemas/{model}")

    def content(model: type[Model], mode: JsonSchemaMode = "serialization") -> dict[str, Any]:
        return {"content": {JSON: {"schema": references[model, mode]}}}

    errors = {
        str(status): {"description": " or ".join(kind.code for kind, its in STATUSES.items() if its == status)}
        | content(ErrorBody)
        for status in STATUSES.values()
    }

    def described(operation: Operation) -> dict[str, Any]:
        request_type = operation.request_type
        return {
            "operationId": operation.name,
            "tags": [operation.name.partition(".")[0]],
            "description": f"{operation.description}\n\nNeeds the role {request_type.role}.",
            "parameters": [_RETRY_KEY] if issubclass(request_type, Write) else [],
            "requestBody": {"required": True} | content(request_type, "validation"),
            "responses": {"200": {"description": "The answer."} | content(request_type.answer_type)} | errors,
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Decisis", "version": version("decisis")},
        "paths": {f"/v1/{name}": {"post": described(operation)} for name, operation in OPERATIONS.items()},
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }
