"""The recipes of docs/integrations.md that need more than a shell and Python, taken from the page itself."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest
from jsonschema import Draft202012Validator

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs" / "integrations.md").read_text("utf-8")


def recipe(language):
    [code] = re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)
    return code


@pytest.fixture
def agent_api(own, monkeypatch):
    ledger, api = own
    secret = ledger.tokens.create("acme", "proposer", namespace="n" + uuid4().hex, agent="refunds").secret
    for name, value in {"DECISIS_URL": api.url, "DECISIS_TOKEN": secret, "NO_PROXY": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    return type(api)(api.url, secret)


def test_typescript_compiles_strictly_against_generated_types_and_records(agent_api, tmp_path):
    modules = HERE / "typescript" / "node_modules"
    if not (shutil.which("node") and modules.is_dir()):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Node.js and npm; then run `make test`")
    (tmp_path / "node_modules").symlink_to(modules)
    shutil.copy(HERE / "typescript" / "package.json", tmp_path)
    wrong = '// @ts-expect-error\nconst wrong = () => ledger.POST("/v1/decision.list", { body: { limit: "ten" } });\n'
    (tmp_path / "main.ts").write_text(recipe("ts") + wrong)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(modules / ".bin" / "openapi-typescript", f"{agent_api.url}/openapi.json", "--output", "decisis.d.ts")
    run(modules / ".bin" / "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "main.ts")
    key = run("node", "main.js").strip()
    [row] = agent_api("decision.list")["decisions"]
    assert (row["memory_key"], row["attributes"]) == (key, {"amount": 320})


def says_nothing(schema):
    """What a model gives for a field that it has to fill in, and has nothing to say about."""
    if "default" in schema:
        return schema["default"]
    if "enum" in schema:
        return "none"
    return {"string": "", "array": [], "boolean": False, "number": 1, "integer": 1}[schema["type"]]


def test_an_openai_agent_searches_and_records_through_strict_schemas(agent_api):
    from agents import set_tracing_disabled
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)

    def calls(name, **said):
        def respond(call):
            assert [tool.name for tool in call.tools if not tool.strict_json_schema] == []
            [schema] = (tool.params_json_schema for tool in call.tools if tool.name.endswith(name))
            [name_in_full] = (tool.name for tool in call.tools if tool.name.endswith(name))
            unsaid = {key: says_nothing(it) for key, it in schema["properties"].items()}
            if "_unset" in unsaid:
                unsaid["_unset"] = [key for key in schema["properties"]["_unset"]["items"]["enum"] if key not in said]
            Draft202012Validator(schema).validate(unsaid | said)
            return [function_call(name_in_full, json.dumps(unsaid | said), call_id=uuid4().hex)]

        return ModelStep.respond(respond)

    case = {"category": "refunds", "scenario": "A parcel came late", "outcome": "Refund", "reasoning": "Policy"}
    model = ScriptedModel(
        [
            calls("decision_record", **case, one_off=True, attributes='{"amount": 320}'),
            calls("decision_precedents", query="late parcel"),
            [assistant_message("Refunded")],
        ]
    )
    names = {}
    exec(recipe("python"), names)
    assert asyncio.run(names["handle"]("My parcel came late", model)) == "Refunded"
    [row] = agent_api("decision.list")["decisions"]
    assert (row["one_off"], row["grade"], row["producer"], row["confidence"]) == (True, "", "", None)
    assert row["attributes"] == {"amount": 320}
    assert row["memory_key"] in json.dumps(model.last_call.input[-1])
