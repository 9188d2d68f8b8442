"""The bodies that Loom's Python SDK sends, as read in its source, and the fields that it reads from the answers."""

import json

import pytest

from tests.api.steps import names

UNSET = {"agent": "planner", "user_id": "-", "session_id": "-", "run_id": "-"}


def entry(key, value, **options):
    return {
        "memory_key": key,
        "memory_type": "semantic",
        "value": value,
        "confidence": 1.0,
        "source_trace": "",
    } | options


@pytest.fixture
def sdk(api):
    return api.within(**UNSET)


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def value(sdk, key):
    return sdk("memory.get", memory_key=key)["value"]


def test_a_dry_run_and_a_wrong_digest_write_nothing(sdk):
    digest = sdk("memory.set", **entry("tz", "UTC"))["content_sha256"]
    dry = sdk("memory.set", **entry("tz", "CET", dry_run=True))
    assert (dry["version"], dry["noop"]) == (0, True)
    assert (
        sdk.refused("memory.set", 409, **entry("tz", "CET", if_match_sha256="0" * 64))["code"] == "IDEMPOTENT_CONFLICT"
    )
    assert (value(sdk, "tz"), sdk("memory.get", memory_key="tz")["content_sha256"]) == ("UTC", digest)
    assert sdk("memory.set", **entry("tz", "CET", if_match_sha256=digest))["version"] == 2


def test_a_stored_reply_loses_the_digest_of_a_redacted_value(sdk):
    retry = {"headers": {"Idempotency-Key": "once"}} | entry("pin", "1234")
    assert sdk("memory.set", **retry)["content_sha256"]
    sdk("ledger.redact", memory_key="pin", reason="Leak", run_id=None)
    assert sdk("memory.set", **retry)["content_sha256"] == ""


@pytest.mark.parametrize("option", [{"proposed": True}, {"ttl_seconds": 60}, {"pinned": True}, {"sensitivity": "high"}])
def test_an_option_that_is_not_honoured_is_refused(api, option):
    [name] = option
    assert name in api.refused("memory.set", 422, **entry("a", "1", **option))["message"]
    assert name in api.refused("memory.bulk_set", 422, entries=[entry("b", "1", **option)])["message"]
    assert api("ledger.events")["events"] == []


def test_gathered_sets_are_written_in_order_all_or_none(sdk):
    entries = [entry("a", "1"), entry("b", "1"), entry("a", "2"), entry("a", "2")]
    written = sdk("memory.bulk_set", entries=entries)["written"]
    assert [(row["memory_key"], row["version"]) for row in written] == [("a", 1), ("b", 1), ("a", 2), ("a", 0)]
    assert sdk("memory.set", **entry("a", "3"))["version"] == 3

    sdk("ledger.redact", memory_key="b", reason="Leak", run_id=None)
    sdk.refused("memory.bulk_set", 409, entries=[entry("c", "1"), entry("b", "1")])
    assert not sdk("memory.get", memory_key="c")["found"]


@pytest.mark.parametrize("given", [0, 2.5, False, [], ["é"], {"b": [1], "a": None}])
def test_any_json_value_is_taken(sdk, given):
    sdk("memory.set", **entry("a", given))
    assert json.loads(value(sdk, "a")) == given


def test_a_delete_answers_by_looms_names(sdk):
    sdk("memory.set", **entry("a", "1"))
    answers = [sdk("memory.delete", memory_key="a") for _ in range(2)]
    assert [(it["tombstoned"], it["found"], it["version"]) for it in answers] == [(True, True, 1), (False, False, 1)]


@pytest.mark.parametrize(
    ("relation", "direction"),
    [
        ("Caused", "downstream"),
        ("led to", "downstream"),
        ("causes", "downstream"),
        ("", None),
        ("influenced_by", "upstream"),
        ("based_on", "upstream"),
        ("supports", None),
    ],
)
def test_the_chain_follows_a_relation_however_it_is_spelt(sdk, relation, direction):
    sdk.record("a")
    sdk.record("b")
    assert sdk("memory.link", from_key="a", to_key="b", relation=relation)["relation"] == (relation or "related_to")
    nodes = sdk("decision.chain", memory_key="a")["nodes"]
    assert [node["direction"] for node in nodes] == ([direction] if direction else [])


def test_a_blank_cause_is_skipped_and_files_that_are_left_out_stay(sdk):
    sdk.record("a")
    assert sdk.record("b", caused_by=["", "a", " "], files=["x.py"])["edges_written"] == 1
    assert names(sdk("decision.chain", memory_key="b")["nodes"]) == ["a"]
    assert codes(sdk.record("b", outcome="No")) == []
    assert sdk("decision.get", memory_key="b")["decision"]["files"] == ["x.py"]


def test_a_chain_warns_of_an_unknown_key(sdk):
    assert codes(sdk("decision.chain", memory_key="nothing")) == ["unknown_key"]


def test_an_outcome_leaves_the_stage_and_its_404_says_what_to_send(sdk):
    sdk.record("a", stage="proposed")
    assert 'agent: "*"' in sdk.refused("decision.outcome", 404, memory_key="a", realized_outcome="Fine")["message"]
    sdk("decision.outcome", memory_key="a", realized_outcome="Fine", agent="*")
    assert sdk("decision.get", memory_key="a")["decision"]["stage"] == "proposed"


def test_a_probe_finds_each_operation_and_its_role(sdk):
    roles = {op["name"]: op["required_role"] for op in sdk("ops.capabilities")["ops"]}
    assert (roles["decision.chain"], roles["decision.accept"], roles["ledger.erase"]) == ("viewer", "writer", "admin")
