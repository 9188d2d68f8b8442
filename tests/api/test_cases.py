import json

import pytest

from tests.api.steps import fact, names, record, write

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
REFUND = {"agent": "desk", "category": "refund", "scenario": "Refund?", "reasoning": "Policy", "outcome": "Refunded"}
ANN = "ann@example.com"


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def row_of(api, answer):
    return api("decision.get", memory_key=answer["memory_key"])["decision"]


def log(api):
    return json.dumps(api("ledger.events", limit=1000)["events"])


def test_two_identical_cases_are_two_records_and_without_the_flag_the_second_is_refused(api):
    cases = [api("decision.record", **REFUND, one_off=True, user_id=user) for user in ("ann", "bob")]
    assert [row_of(api, case)["user_id"] for case in cases] == ["ann", "bob"]

    api("decision.record", **REFUND, user_id="ann")
    assert codes(api("decision.record", **REFUND, user_id="ann")) == []
    api.refused("decision.record", 409, **REFUND, user_id="bob")


def test_attributes_keep_their_types_and_a_change_of_type_is_no_repeat(api):
    attributes = {"amount": 300, "rate": 0.1, "tier": "gold", "vip": True, "code": "007"}
    stored = row_of(api, api("decision.record", **REFUND, attributes=attributes))["attributes"]
    assert json.dumps(stored, sort_keys=True) == json.dumps(attributes, sort_keys=True)
    assert not api("decision.record", **REFUND, attributes=attributes | {"amount": 300.0})["created"]
    assert api("decision.record", **REFUND, attributes=attributes | {"vip": 1})["created"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"a": {"b": 1}},
        {"a": [1]},
        {"a": None},
        {"": 1},
        {"a\x00": 1},
        {"a": 2**53},
        {"a": "x" * 1001},
        {"n" * 65: 1},
        "a",
        dict.fromkeys(map(str, range(51)), 1),
    ],
)
def test_attributes_past_a_limit_are_refused_and_nothing_is_written(api, attributes):
    assert "attributes" in api.refused("decision.record", 422, **REFUND, attributes=attributes)["message"]
    assert api("ledger.events")["events"] == []


@pytest.mark.parametrize(
    ("header", "field", "stored"),
    [
        (f"00-{TRACE}-00f067aa0ba902b7-01", "", TRACE),
        (f"01-{TRACE}-00f067aa0ba902b7-01-later", "", TRACE),
        (f"00-{TRACE}-00f067aa0ba902b7-01", "mine", "mine"),
        (f"00-{'0' * 32}-00f067aa0ba902b7-01", "", ""),
        (f"ff-{TRACE}-00f067aa0ba902b7-01", "", ""),
        ("nonsense", "", ""),
    ],
)
def test_the_trace_id_comes_from_the_field_or_a_valid_header(api, header, field, stored):
    answer = api("decision.record", **REFUND, trace_id=field, headers={"traceparent": header})
    assert row_of(api, answer)["trace_id"] == stored


def test_erasing_a_person_takes_all_that_is_theirs_and_reports_the_rest(api):
    case = api(
        "decision.record", **REFUND, one_off=True, user_id=ANN, session_id="chat-77", attributes={"iban": "DE89"}
    )
    api("decision.outcome", memory_key=case["memory_key"], realized_outcome="Paid to Annabel", metrics={"days": 31337})
    proposal = api("decision.propose", **REFUND | {"outcome": "Annabel gets double"}, user_id=ANN)["proposal_id"]
    api("decision.accept", proposal_id=proposal)
    api("run.begin", goal="Help Annabel", user_id=ANN)
    api.record("rule", reasoning=f"After the complaint of\n{ANN.upper()}.")
    api.record("note", reasoning="annabel phoned")
    api.record("other", user_id="jo" + ANN)
    before = log(api)

    planned = api("ledger.erase", of_user_id=ANN, mentioning="Annabel", dry_run=True)
    assert log(api) == before
    done = api("ledger.erase", of_user_id=ANN, mentioning="Annabel")
    for answer in (planned, done):
        assert (answer["redacted"], len(answer["erased"]), answer["remaining"]) == (5, 3, 2)
        assert (names(answer["remains"]), answer["remains"][0]["text_fields"]) == (["rule", "note"], ["reasoning"])
    shown = log(api) + json.dumps([api("decision.list"), api("decision.proposals", status="any")])
    assert [it for it in (f'"{ANN}', "chat-77", "DE89", "31337,", "31337}", "Annabel") if it in shown] == []
    assert api("ledger.erase", of_user_id=ANN)["redacted"] == 0


def test_erasing_a_subject_spans_pages_and_says_that_its_key_stays(api):
    write(api, fact("customer:7", "Annabel"), fact("customer:70", "Bob"), record("bobs", subject="customer:70"))
    write(api, *(record(f"case{n}", subject="customer:7", outcome="For Annabel") for n in range(600)))

    answer = api("ledger.erase", subject="customer:7", limit=10)
    assert (answer["redacted"], answer["remaining"], len(answer["erased"]), answer["truncated"]) == (601, 601, 10, True)
    assert [row["signed_fields"] for row in answer["remains"][:2]] == [["memory_key"], ["subject"]]
    assert api("ledger.erase", subject="customer:7", mentioning=["Annabel"])["remains"][0]["text_fields"] == []
    assert api("memory.get", memory_key="customer:70")["value"] == "Bob"


def test_an_erasure_needs_exactly_one_target_and_says_when_it_found_nothing(api):
    for target in ({}, {"user_id": ANN}, {"of_user_id": "-"}, {"of_user_id": ANN, "subject": "a"}):
        api.refused("ledger.erase", 422, **target)
    assert codes(api("ledger.erase", of_user_id=ANN)) == ["nothing_to_erase"]


def test_a_decision_cannot_be_redacted_as_a_link(api):
    api.record("queue")
    api.refused("ledger.redact", 404, edge_id="queue", reason="Leak")
    assert not api("decision.get", memory_key="queue")["decision"]["redacted"]


@pytest.mark.parametrize("step", [lambda text: record("key", outcome=text), lambda text: fact("key", text)])
def test_a_replay_does_not_bring_back_an_earlier_record_that_was_redacted(api, step):
    first, _ = write(api, step("hunter2"), step("clean"))
    api("ledger.redact", record_id=first.get("record_id") or first["memory_id"], reason="Leak")
    [replay] = api("ledger.batch", operations=[step("hunter2")])["results"]
    assert replay["status"] == 409
    assert "hunter2" not in log(api)
