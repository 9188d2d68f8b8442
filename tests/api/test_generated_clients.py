"""What a generator needs of the OpenAPI document: optional inputs, and types for events and batches."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from fastapi.routing import APIRoute
from jsonschema import Draft202012Validator

from decisis.api.http.openapi import openapi_document
from decisis.api.http.operations import operation_routes
from decisis.application.handlers import OPERATIONS
from tests.api.steps import fact, link, record, write

PROGRAM = """
import type { components } from "./decisis";
type Schemas = components["schemas"];

export const least: Schemas["RecordRequest"] = { category: "c", scenario: "s", reasoning: "r", outcome: "o" };
export const everything: Schemas["ListRequest"] = {};
// @ts-expect-error
export const tooLittle: Schemas["RecordRequest"] = { category: "c" };
export const batch: Schemas["BatchRequest"] = { operations: [{ op: "memory.set", memory_key: "k", value: "v" }] };
// @ts-expect-error
export const wrong: Schemas["BatchRequest"] = { operations: [{ op: "decision.outcome", value: "v" }] };

export function question(event: Schemas["EventRow"]): string {
  return event.type === "DecisionRecorded" ? event.data.scenario : "";
}
"""


def validator(name):
    return Draft202012Validator(openapi_document() | {"$ref": f"#/components/schemas/{name}"})


def test_each_operation_is_a_fastapi_route():
    assert {route.operation_id for route in operation_routes() if isinstance(route, APIRoute)} == set(OPERATIONS)


def test_events_and_batches_fit_their_types_and_others_do_not(api):
    steps = [fact("f"), record("a", premises=["f"], attributes={"n": 1}), link("f", "needs", "a")]
    write(api, *steps)
    api("decision.outcome", memory_key="a", realized_outcome="Fine", success=True)
    api("ledger.redact", memory_key="decision:a", reason="A password")
    for event in api("ledger.events")["events"]:
        validator("EventRow").validate(event)
        assert not validator("EventRow").is_valid(event | {"data": {}})
    validator("BatchRequest").validate({"operations": steps})
    assert not validator("BatchRequest").is_valid({"operations": [{"op": "decision.record"}]})


def test_the_output_of_openapi_typescript_compiles_for_a_minimal_request(tmp_path):
    tools = Path(__file__).parents[1] / "recipes" / "typescript" / "node_modules" / ".bin"
    if not (shutil.which("node") and tools.is_dir()):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Node.js and npm; then run `make test`")
    generator, compiler = tools / "openapi-typescript", tools / "tsc"
    (tmp_path / "openapi.json").write_text(json.dumps(openapi_document()))
    (tmp_path / "use.ts").write_text(PROGRAM)
    for command in ([generator, "openapi.json", "-o", "decisis.d.ts"], [compiler, "--strict", "--noEmit", "use.ts"]):
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
