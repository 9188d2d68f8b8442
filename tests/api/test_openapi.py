"""Schemathesis sends what the OpenAPI document allows, and what it forbids, to every operation.

DECISIS_TEST_PROFILE=long sends many more requests.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from decisis.application.handlers import OPERATIONS
from tests.api.steps import fact, link, record, write
from tests.conftest import running

EXAMPLES = 100 if os.environ.get("DECISIS_TEST_PROFILE") == "long" else 8
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Random names find nothing, and an answer of 404 would be all that is checked.
EXISTING = {"org": "dev", "namespace": "local", "agent": "", "memory_key": "decision:a", "from_key": "f"}
EXISTING |= {"to_key": "decision:b", "query": "question", "cursor": "", "as_of": None, "run_id": "r"}


@pytest.fixture(scope="module")
def served(new_settings):
    with running(new_settings()) as (_, api):
        write(api, fact("f", files=["a.py"]), record("a", premises=["f"], confidence=0.7, files=["a.py"]))
        write(api, record("b", caused_by=["a"]), link("f", "needs", "a"), fact("f", "changed"))
        api("decision.outcome", memory_key="a", realized_outcome="Fine", success=True)
        api("run.begin", run_id="r", goal="Ship")
        yield api, schemathesis.openapi.from_dict(api.http.get("/openapi.json").json())


def test_the_document_is_valid_and_has_every_operation(served):
    served[1].validate()
    assert sorted(served[1].raw_schema["paths"]) == sorted(f"/v1/{name}" for name in OPERATIONS)


# Those that retire the decision go last, so that the others still find it.
@pytest.mark.parametrize("op", sorted(OPERATIONS, key=lambda op: op in ("memory.delete", "ledger.redact")))
def test_no_request_gets_a_500_or_an_answer_that_breaks_its_schema(served, op):
    api, schema = served
    operation, fields = schema[f"/v1/{op}"]["POST"], OPERATIONS[op].request_type.model_fields

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=HealthCheck,
    )
    @given(st.one_of(*map(operation.as_strategy, GenerationMode)))
    def send(case):
        if not isinstance(case.body, dict):
            case.call_and_validate(api.url, checks=CHECKS, timeout=120)
            return
        if op == "ledger.events" and type(case.body.get("wait_s")) in (int, float, str, bool):
            case.body["wait_s"] = 0
        case.call_and_validate(api.url, checks=CHECKS, timeout=120)
        case.body |= {name: value for name, value in EXISTING.items() if name in fields}
        case.call_and_validate(api.url, checks=CHECKS, timeout=120)

    send()
