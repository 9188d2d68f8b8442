"""Idempotency-Key and ledger.batch, over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.steps import fact, link, record
from tests.conftest import running

KEY = {"Idempotency-Key": "first try"}
REPLAY = "x-idempotent-replay"


def outcome(key):
    return {"op": "decision.outcome", "memory_key": key, "realized_outcome": "Fine"}


def logged(api):
    return api("ledger.tally")["position"]


@pytest.mark.parametrize(
    "step",
    [
        record("a", outcome="No", agent="bob", caused_by=["nothing"], colour="red"),
        outcome("a"),
        fact("g"),
        link("f", "caused", "a"),
        {"op": "memory.delete", "memory_key": "f"},
        {"op": "decision.reaffirm", "memory_key": "a"},
        {"op": "run.begin", "goal": "An id is minted"},
        {"op": "ledger.redact", "memory_key": "a", "reason": "Leak"},
        {"op": "ledger.batch", "operations": [outcome("a"), outcome("later"), {"op": "x"}, record("later")]},
    ],
    ids=lambda step: step["op"],
)
def test_a_retry_replays_the_first_answer_and_writes_nothing(api, step):
    api("ledger.batch", operations=[fact("f"), record("a")])
    first = api.post(**step, headers=KEY)
    written = logged(api)
    again = api.post(**dict(reversed(step.items())), headers=KEY)
    assert (first.status_code, first.headers.get(REPLAY), again.headers.get(REPLAY)) == (200, None, "true")
    assert (again.json(), logged(api)) == (first.json(), written)


def test_a_late_retry_undoes_no_later_decision(api):
    first = api.record("a", headers=KEY)
    api.record("a", outcome="No")
    assert api.record("a", headers=KEY) == first
    assert api("decision.get", memory_key="a")["decision"]["outcome"] == "No"


@pytest.mark.parametrize(
    "other",
    [
        fact("f", "false"),
        {"op": "memory.delete", "memory_key": "f"},
        {"op": "ledger.batch", "operations": [fact("g")]},
    ],
)
def test_another_request_under_the_same_key_is_a_conflict(api, other):
    api(**fact("f"), headers=KEY)
    assert api.refused(**other, status=409, headers=KEY)["code"] == "IDEMPOTENT_CONFLICT"
    assert logged(api) == 1


def test_a_refused_write_does_not_use_up_its_key(api):
    api.refused(**outcome("a"), status=404, headers=KEY)
    api.record("a")
    assert api(**outcome("a"), headers=KEY)["updated"]


@pytest.mark.parametrize(("length", "status"), [(0, 422), (256, 200), (257, 422)])
def test_a_retry_key_is_a_name(api, length, status):
    assert api.post(**fact("f"), headers={"Idempotency-Key": "k" * length}).status_code == status


@pytest.mark.parametrize(
    ("step", "events"), [(outcome("a"), 1), ({"op": "ledger.batch", "operations": [outcome("a")] * 600}, 600)]
)
def test_retries_at_once_write_once(api, step, events):
    api.record("a")
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: api.post(**step, headers=KEY), range(6)))
    assert all(response.json() == responses[0].json() for response in responses)
    assert (logged(api), responses[0].json()["position"]) == (1 + events, 1 + events)


def test_a_retry_is_replayed_after_a_restart(new_settings):
    settings, batch = new_settings(), {"operations": [record("a"), outcome("a")]}

    def send(api):
        begun = api.post("run.begin", goal="Ship", headers=KEY)
        return [begun, api.post("ledger.batch", **batch, headers={"Idempotency-Key": "second"})]

    with running(settings) as (_, api):
        before = [response.json() for response in send(api)]
    with running(settings) as (_, api):
        assert [(r.json(), r.headers[REPLAY]) for r in send(api)] == [(first, "true") for first in before]
        assert logged(api) == 3


def test_a_replay_quotes_no_redacted_text(api):
    old = api.record("a", outcome="hunter2")["record_id"]
    assert "hunter2" in str(api.record("a", headers=KEY))
    api("ledger.redact", record_id=old, reason="Leak")
    assert api.record("a", headers=KEY)["replaced"] == {"record_id": old, "decision_maker": "", "outcome": ""}


def test_a_batch_runs_in_order_and_answers_each_step_on_its_own(api):
    steps = [
        outcome("a"),
        fact("f", colour="red"),
        record("a", premises=["f"]),
        record("b", reasoning="\0"),
        record("c", scenario="?", memory_key=None),
        fact("g", namespace="elsewhere"),
        {"op": "decision.list"},
        {"op": "ledger.batch", "operations": []},
        {"op": ["memory.set"]},
        outcome("a"),
    ]
    answer = api("ledger.batch", agent="ann", session_id="s1", operations=steps)
    results = answer["results"]
    statuses = [result["status"] if "detail" in result else 200 for result in results]
    assert statuses == [404, 200, 200, 422, 400, 422, 422, 422, 422, 200]
    assert (results[1]["ignored_args"], results[2]["edges_written"]) == (["colour"], 1)
    assert (answer["position"], answer["truncated"]) == (3, False)
    assert {(event["agent"], event["session_id"]) for event in api("ledger.events")["events"]} == {("ann", "s1")}


def test_refusals_keep_their_places_in_a_long_batch(api):
    faults = {3: {"op": "no.such"}, 7: {"confidence": 2}, 11: {"scenario": "?", "memory_key": None}}
    steps = [record(f"k{n}") | faults.get(n % 13, {}) for n in range(130)]
    results = api("ledger.batch", operations=steps)["results"]
    assert [it.get("memory_key") for it in results] == [
        None if n % 13 in faults else f"decision:k{n}" for n in range(130)
    ]


def test_a_step_with_a_receipt_runs_once(api):
    step = record("a", receipt={"slot": "line 1", "digest": "abc"})
    api("ledger.batch", operations=[step, record("a", outcome="No")])
    assert api("ledger.batch", operations=[step])["results"] == [{"already_imported": True}]
    assert api("decision.get", memory_key="a")["decision"]["outcome"] == "No"
