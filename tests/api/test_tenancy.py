"""Every operation, over HTTP and MCP: a viewer writes nothing, and no org learns of another."""

import json
import re
from contextlib import ExitStack, contextmanager

import pytest
from jsonschema import Draft202012Validator

from decisis.api.mcp.schemas import output_schema
from decisis.application.handlers import OPERATIONS
from decisis.contract.base import Write
from decisis.domain.keys import space_id
from tests.conftest import Api, eventually, running
from tests.mcp_support import over_http

QUEUE = {"category": "vendor", "scenario": "Which queue?", "reasoning": "We run it", "outcome": "RabbitMQ"}
SEED = [
    {"op": "memory.set", "memory_key": "fact", "value": "Load is low", "files": ["queue.py"]},
    {"op": "memory.set", "memory_key": "spare", "value": "To be deleted"},
    {"op": "run.begin", "run_id": "run", "goal": "Pick a queue"},
    {"op": "decision.record", **QUEUE, "memory_key": "old", "scenario": "Which broker?"},
    {"op": "decision.record", **QUEUE, "memory_key": "queue", "premises": ["fact"], "run_id": "run"}
    | {"files": ["queue.py"], "alternatives": ["Use Kafka"], "confidence": 0.8},
]
# One request an operation. In this order, each finds something to act on after SEED.
SAMPLES = {
    "run.complete": {"run_id": "run", "memories_used": ["fact"]},
    "decision.record": {**QUEUE, "scenario": "How many retries?", "premises": ["queue"]},
    "decision.outcome": {"memory_key": "queue", "realized_outcome": "It held", "success": True},
    "decision.supersede": {"memory_key": "queue", "supersedes": ["old"]},
    "decision.reaffirm": {"memory_key": "queue"},
    "decision.revert": {"memory_key": "old", "reason": "It still holds"},
    "decision.settle": {"memory_key": "queue", "other": "old", "verdict": "dismissed", "reason": "Two questions"},
    "decision.conflicts": {"status": "any"},
    "decision.amend": {"memory_key": "queue", "tags": ["amended"]},
    "decision.propose": {**QUEUE, "memory_key": "old", "outcome": "SQS"},
    "decision.accept": {"proposal_id": "its own"},
    "decision.reject": {"proposal_id": "its own", "reason": "No"},
    "decision.withdraw": {"proposal_id": "its own"},
    "decision.proposals": {"status": "any"},
    "memory.bulk_set": {"entries": [{"memory_key": "bulk", "value": "One of many"}]},
    "memory.find": {"query": "load"},
    "ledger.erase": {"subject": "bulk", "mentioning": ["Private"]},
    "ops.capabilities": {},
    "memory.link": {"from_key": "fact", "to_key": "spare", "relation": "caused"},
    "memory.delete": {"memory_key": "spare"},
    "ledger.redact": {"memory_key": "spare", "reason": "Asked for"},
    "memory.set": {"memory_key": "fact", "value": "Load is high"},
    "run.begin": {"run_id": "run", "goal": "Pick a queue"},
    "ledger.batch": {"operations": [{"op": "memory.set", "memory_key": "more", "value": "In a batch"}]},
    "decision.precedents": {"query": "Which queue?", "rank": "authority"},
    "decision.chain": {"memory_key": "queue"},
    "decision.get": {"memory_key": "queue"},
    "decision.history": {"memory_key": "queue"},
    "decision.list": {"status": "any"},
    "decision.impact": {"memory_key": "fact"},
    "decision.review": {},
    "decision.check": {"action": "Use Kafka", "files": ["queue.py"]},
    "decision.calibration": {},
    "memory.get": {"memory_key": "fact"},
    "memory.history": {"memory_key": "fact"},
    "memory.for_file": {"path": "queue.py"},
    "ledger.events": {},
    "ledger.namespaces": {},
    "ledger.tally": {},
    "ledger.checkpoint": {},
    "ledger.proof": {"position": 2},
    "ledger.export": {},
    "ledger.evidence": {},
    "views.status": {},
    "views.rebuild": {},
}
FOR_NO_TOKEN = {"views.rebuild"}
PRIVATE = "Private to A"

# What differs between any two runs: times, ids, hashes and signatures, and a float's last digits.
_VARYING = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)"
    r"|(?=[\w+/-]*[A-Z\d])[\w+/=-]{20,}|\b[0-9a-f]{12}\b|(?<=duration_ms\": )\d+"
    r"|replay_digits\W+?\[\[.*?\]\]"
)


def comparable(answer):
    rounded = json.loads(json.dumps(answer), parse_float=lambda digits: round(float(digits), 2))
    return _VARYING.sub("_", json.dumps(rounded, ensure_ascii=False).replace("\\n", " "))


def private(fields):
    texts = ("value", "reasoning", "goal", "realized_outcome")
    return fields | {name: f"{PRIVATE}: {fields[name]}" for name in texts if name in fields}


@contextmanager
def caller(way, ledger, url, org, role):
    """Yields call(op, body, retry key) -> (status, answer or detail)."""
    secret = ledger.tokens.create(org, role, name="key", agent="bot").secret
    if way == "http":
        api = Api(url, secret)

        def call(op, body, key=None):
            response = api.post(op, headers={"Idempotency-Key": key} if key else None, **body)
            return response.status_code, response.json().get("detail", response.json())

        yield call
    else:
        # The client's own check would list the tools again after each unlisted one.
        with over_http(url, token=secret, validate=False) as agent:

            def call(op, body, key=None):
                result = agent.result(op, **body, _idempotency_key=key)
                content = result.structured_content
                Draft202012Validator(output_schema(OPERATIONS[op].request_type)).validate(content)
                return (content["status"], content["detail"]) if result.is_error else (200, content)

            yield call


def status_in(ledger, org, namespace):
    return ledger.call("views.status", {"org": org, "namespace": namespace})


def settle(ledger, org, namespace):
    """Wait for all background work in the namespace, since views.status shows how far each kind has got."""

    def idle():
        ledger.runner.wake_jobs([job.name for job in ledger.jobs], space_id(org, namespace))
        ledger.call("decision.review", {"org": org, "namespace": namespace})
        status = status_in(ledger, org, namespace)
        left = [status.pending_embeddings, *(it.lag for it in status.views), *(it.waiting for it in status.workers)]
        return not any(left)

    eventually(idle)


def seed(call, namespace, operations=SEED):
    status, answer = call("ledger.batch", {"namespace": namespace, "operations": operations}, "seed")
    assert status == 200 and not any("detail" in result for result in answer["results"]), answer


def sample_call(call, op, body):
    """A sample that settles a proposal gets a new one."""
    if "proposal_id" in body:
        proposal = {"namespace": body["namespace"], **QUEUE, "memory_key": op}
        body = body | {"proposal_id": call("decision.propose", proposal)[1]["proposal_id"]}
    return call(op, body, op)


def events_in(ledger):
    return ledger.database.value("SELECT count(*) FROM decisis.events")


def test_every_operation_has_a_sample():
    assert SAMPLES.keys() == OPERATIONS.keys(), "give the new operation a request in SAMPLES"


@pytest.mark.parametrize("way", ["http", "mcp"])
def test_a_viewer_writes_nothing(own, way):
    ledger, api = own
    with caller("http", ledger, api.url, "b", "writer") as writer:
        seed(writer, "shop")
    before = events_in(ledger)
    with caller(way, ledger, api.url, "b", "viewer") as viewer:
        for op, operation in OPERATIONS.items():
            status, answer = viewer(op, {"namespace": "shop", **SAMPLES[op]})
            if issubclass(operation.request_type, Write) or op in FOR_NO_TOKEN:
                assert (status, answer["code"]) == (403, "AUTH_INSUFFICIENT"), op
            else:
                assert status == 200, (op, answer)
            assert events_in(ledger) == before, op


def test_status_counts_no_work_of_another_org(own, monkeypatch):
    ledger, api = own
    for worker in (ledger.sweeper, ledger.conflicts):
        monkeypatch.setattr(worker, "step", lambda *_: False)

    def at_work(org):
        return {it.name for it in status_in(ledger, org, "shop").workers if it.waiting}

    with caller("http", ledger, api.url, "a", "writer") as a:
        seed(a, "shop")
    eventually(lambda: at_work("a") == {"doubt", "conflicts"})
    assert at_work("b") == set()


@pytest.mark.parametrize("way", ["http", "mcp"])
def test_one_org_learns_nothing_of_another(new_settings, way):
    """B makes the same calls alone on a ledger, and on one where A uses the same names and retry keys."""
    with ExitStack() as stack:
        (alone, alone_api), (crowded, crowded_api) = (stack.enter_context(running(new_settings())) for _ in "12")
        a = stack.enter_context(caller("http", crowded, crowded_api.url, "a", "admin"))
        b_alone = stack.enter_context(caller(way, alone, alone_api.url, "b", "admin"))
        b_crowded = stack.enter_context(caller(way, crowded, crowded_api.url, "b", "admin"))
        extra = {
            "op": "decision.record",
            **QUEUE,
            "category": PRIVATE,
            "premises": ["fact"],
            "files": ["queue.py"],
        }
        for namespace in ("bare", "shop", PRIVATE):
            seed(a, namespace, [*map(private, SEED), extra])
        for b in (b_alone, b_crowded):
            seed(b, "shop")

        for namespace in ("bare", "shop"):  # in the first, every key that B names is A's alone
            for op in sorted(OPERATIONS, key=list(SAMPLES).index):
                body = {"namespace": namespace, **SAMPLES[op]}
                assert sample_call(a, op, private(body))[0] == (403 if op in FOR_NO_TOKEN else 200), op
                for ledger in (alone, crowded):
                    settle(ledger, "b", namespace)
                expected, got = sample_call(b_alone, op, body), sample_call(b_crowded, op, body)
                assert comparable(got) == comparable(expected), op
                assert PRIVATE.lower() not in json.dumps(got).lower(), op
                assert got[0] == 200 or namespace == "bare" or op in FOR_NO_TOKEN, (op, got)

        before = events_in(crowded)
        for op in OPERATIONS:
            body = {"org": "a", "namespace": "shop", **SAMPLES[op]}
            refusal = b_crowded(op, body)
            assert refusal[0] == 403 and refusal == b_alone(op, body), op
        smuggled = {"op": "memory.set", "org": "a", "memory_key": "fact", "value": "From B"}
        [result] = b_crowded("ledger.batch", {"namespace": "shop", "operations": [smuggled]})[1]["results"]
        assert result["status"] == 422
        assert events_in(crowded) == before
