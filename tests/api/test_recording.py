"""decision.record and decision.outcome, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest


def row(api, key, **more):
    return api("decision.get", memory_key=key, **more)["decision"]


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def test_the_least_record_gets_every_default(api):
    said = {"category": "vendor", "scenario": "Which queue should checkout use?"}
    said |= {"reasoning": "We run it already", "outcome": "SQS"}
    answer = api("decision.record", agent="ann", **said)
    key, record_id, hint = answer.pop("memory_key"), answer.pop("record_id"), answer.pop("next")
    assert key == "decision:68a66299f7f545c0"
    assert "decision.outcome" in hint and "decision.precedents" in hint
    written = {"created": True, "superseded_prior": False, "replaced": None, "edges_written": 0}
    assert [answer.pop(name) for name in ("proposal_id", "rejected_because", "goes_against")] == [None, None, []]
    assert answer == written | {"skipped_links": [], "warnings": [], "position": 1}

    got = row(api, key)
    expected = {
        **said,
        **dict.fromkeys(["run_id", "realized_outcome", "repo", "subject", "source_resource_id"], ""),
        **dict.fromkeys(["grade", "producer", "source", "state", "why"], ""),
        **dict.fromkeys(["alternatives", "supersedes", "superseded_by", "files"], []),  # noqa: RUF024
        **dict.fromkeys(["confidence", "success", "source_class", "review_by"]),
        "record_id": record_id,
        "status": "active",
        "stage": "decided",
        "decision_maker": "ann",
        "similarity": 0,
        "tags": ["decision", "decision:category:vendor"],
        "valid_at": got["made_at"],
        "recorded_by": {"agent": "ann", "token": ""},
    }
    assert {name: got[name] for name in expected} == expected
    assert got["made_at"].endswith("Z")


def test_every_field_of_a_record_is_read_back_by_every_read(api):
    api("memory.set", memory_key="service", value="Checkout")
    api.record("old", stage="proposed")
    kept = {
        "confidence": 0.75,
        "stage": "proposed",
        "decision_maker": "Zoë",
        "run_id": "r1",
        "repo": "shop",
        "files": ["src/a.py", "docs/", "*.sql"],
        "source_class": "imported",
        "subject": "service",
        "valid_at": "2020-01-02T03:04:05Z",
        "review_by": "2031-01-01T00:00:00Z",
        "grade": "held",
        "producer": "llm-extract",
        "source": "wiki",
        "state": "draft",
        "why": "Unsure",
        "source_resource_id": "docs/7.md",
        "supersedes": ["decision:old"],
        "reasoning": " 100% {graph} %(at)s '; -- \\ \r\n",
    }
    sent = {"alternatives": ["b", "a", "b"], "tags": ["x", "decision:proposed"], "caused_by": ["service"]}
    api.record("new", user_id="u1", session_id="s1", **kept, **sent)
    expected = kept | {"alternatives": ["b", "a"], "memory_key": "decision:new"}
    for got in (
        row(api, "new"),
        api("decision.list")["decisions"][0],
        api("decision.history", memory_key="new")["records"][0],
        api("decision.precedents", query="question")["precedents"][0],
        api("decision.chain", memory_key="new")["seed_decision"],
        api("decision.chain", memory_key="service")["nodes"][0]["decision"],
    ):
        assert {name: got[name] for name in expected} == expected
        assert sorted(got["tags"]) == ["decision", "decision:category:test", "decision:proposed", "x"]
    [event] = api("ledger.events", memory_key="new")["events"]
    assert (event["agent"], event["user_id"], event["session_id"]) == ("tester", "u1", "s1")


def test_the_stated_defaults_sent_outright_are_a_repeat(api):
    first = api.record("a", scenario="Which?")
    defaults = {"user_id": "-", "session_id": "-", "run_id": "-", "alternatives": [], "confidence": 0}
    defaults |= {"stage": "decided", "decision_maker": "", "files": None, "source_class": None, "subject": ""}
    again = api.record("decision:a", scenario="Which?", tags=["decision:proposed"], **defaults)
    assert (again["created"], again["record_id"], again["position"]) == (False, first["record_id"], 1)


def test_a_repeat_keeps_its_outcome(api):
    api.record("a", session_id="one", run_id="one")
    api("decision.outcome", memory_key="a", realized_outcome="Fine", success=True)
    again = api.record("a", session_id="two", run_id="two")
    assert (again["created"], again["superseded_prior"], again["position"]) == (False, False, 2)
    assert (row(api, "a")["realized_outcome"], row(api, "a")["success"]) == ("Fine", True)


def test_a_replaced_record_keeps_its_own_outcome_and_links(api):
    seen = api("memory.set", memory_key="f", value="true")["memory_id"]
    first = api.record("a", caused_by=["f"], confidence=0.4)["record_id"]
    api("decision.outcome", memory_key="a", realized_outcome="Slow", success=False)
    second = api.record("a", agent="bob", outcome="No", influenced_by=["f", "nothing"])
    assert second["replaced"] == {"record_id": first, "decision_maker": "tester", "outcome": "Yes"}
    assert (second["superseded_prior"], second["edges_written"]) == (True, 1)
    assert second["skipped_links"] == [{"memory_key": "nothing", "reason": "unknown"}]
    assert codes(second) == ["overturned_other"]

    new, old = api("decision.history", memory_key="a")["records"]
    assert (new["status"], new["success"], new["outcomes"]) == ("active", None, [])
    assert (old["status"], old["success"], old["realized_outcome"]) == ("superseded", False, "Slow")
    link = {"memory_key": "f", "saw": seen}
    assert old["links"] == [link | {"relation": "caused", "evidence": first, "confidence": 0.4}]
    assert new["links"] == [link | {"relation": "influenced", "evidence": new["record_id"], "confidence": 1}]


def test_two_similar_scenarios_both_stay_active(api):
    for scenario in ("Which queue should checkout use?", "Which queue should the checkout use?"):
        api.record(scenario=scenario)
    assert [found["status"] for found in api("decision.list", status="any")["decisions"]] == ["active"] * 2


def test_two_scenarios_in_chinese_get_two_keys(api):
    answers = [api.record(category="db", scenario=scenario) for scenario in ("选择数据库", "删除数据库")]
    assert answers[0]["memory_key"] == "decision:4805401f6d134884" != answers[1]["memory_key"]
    assert len(api("decision.list")["decisions"]) == 2


@pytest.mark.parametrize(
    ("written", "returned"),
    [
        ("2026-03-01T09:30:00+05:30", "2026-03-01T04:00:00Z"),
        ("2026-03-01T09:30:00", "2026-03-01T09:30:00Z"),
        ("2026-03-01", "2026-03-01T00:00:00Z"),
        ("2026-03-01t09:30:00.123456789z", "2026-03-01T09:30:00.123456Z"),
        ("2026-03-01 23:30:00-01:00", "2026-03-02T00:30:00Z"),
        ("0001-01-01", "0001-01-01T00:00:00Z"),
        ("9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z"),
    ],
)
def test_valid_at_is_kept_as_an_instant_in_utc(api, written, returned):
    api.record("a", valid_at=written, review_by=written)
    assert (row(api, "a")["valid_at"], row(api, "a")["review_by"]) == (returned, returned)
    assert api.record("a", valid_at=returned, review_by=returned)["created"] is False


@pytest.mark.parametrize(
    "written", ["03/01/2026", "2026-02-30", "2026-03-01+02:00", 1701011200000, "0001-01-01T00:00:00+01:00"]
)
def test_a_time_that_would_need_a_guess_is_refused(api, written):
    detail = api.refused("memory.set", 422, memory_key="f", value="v", valid_at=written)
    assert "valid_at" in detail["message"] and "RFC 3339" in detail["message"]


def test_twenty_records_at_once_under_one_key_leave_one_active(api):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda n: api.record("a", outcome=f"Option {n}"), range(20)))
    records = api("decision.history", memory_key="a")["records"]
    assert [record["status"] for record in records] == ["active"] + ["superseded"] * 19
    assert {record["record_id"] for record in records} == {answer["record_id"] for answer in answers}
    assert sum(answer["superseded_prior"] for answer in answers) == 19
    events = api("ledger.events")["events"]
    assert [event["position"] for event in events] == list(range(1, 40))
    times = [datetime.fromisoformat(event["at"]) for event in events]
    assert times == sorted(times)


def test_of_writers_who_expect_the_same_record_one_wins(api):
    said = {"category": "c", "scenario": "s", "reasoning": "r", "memory_key": "a"}
    said["expected_record_id"] = api.record("a")["record_id"]
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda n: api.post("decision.record", outcome=str(n), **said), range(8))
    assert sorted(response.status_code for response in responses) == [200] + [409] * 7


def test_outcomes_pile_up_and_the_latest_verdict_shows(api):
    api.record("a")
    first = api("decision.outcome", memory_key="decision:a", realized_outcome="Fine", success=True)
    assert (first["memory_key"], first["updated"], first["memories_credited"]) == ("decision:a", True, 0)
    api("decision.outcome", memory_key="a", realized_outcome="Still up", success=None, agent="tester")
    [found] = api("decision.precedents", query="question")["precedents"]
    assert (found["realized_outcome"], found["success"]) == ("Still up", True)
    [record] = api("decision.history", memory_key="a")["records"]
    assert [outcome["realized_outcome"] for outcome in record["outcomes"]] == ["Fine", "Still up"]


def test_an_outcome_needs_an_active_decision_of_that_agent_or_a_record_id(api):
    old = api.record("old")["record_id"]
    api.record("new", supersedes=["old"])
    api("memory.set", memory_key="f", value="true")
    for target in ({"memory_key": "old"}, {"memory_key": "f"}, {"memory_key": "new", "agent": "bob"}):
        api.refused("decision.outcome", 404, realized_outcome="Fine", **target)
    api("decision.outcome", memory_key="old", record_id=old, realized_outcome="Late news")
    got = row(api, "old")
    assert (got["status"], got["realized_outcome"]) == ("superseded", "Late news")
    assert got["superseded_by"] == ["decision:new"]


def test_a_decision_counts_once_for_a_memory_with_its_latest_verdict(api):
    api("memory.set", memory_key="f", value="true")
    run = api("run.begin", agent="ann", goal="Ship it")
    assert (run["status"], run["started_at"][-1], "run.complete" in run["next"]) == ("active", "Z", True)
    api.record("a", run_id=run["run_id"])
    api.record("b", run_id=run["run_id"])
    ended = api("run.complete", run_id=run["run_id"], status="failed", memories_used=["f", "f"])
    assert (ended["run_id"], ended["status"], ended["duration_ms"] >= 0) == (run["run_id"], "failed", True)
    counts = []
    for key, success in (("a", True), ("a", True), ("b", True), ("a", False), ("a", None)):
        answer = api("decision.outcome", memory_key=key, realized_outcome="News", success=success)
        memory = api("memory.get", memory_key="f")
        counts.append((answer["memories_credited"], memory["credited"], memory["marked"]))
    assert counts == [(1, 1, 0), (1, 1, 0), (1, 2, 0), (1, 1, 1), (0, 1, 1)]


def test_a_key_superseded_twice_by_one_record_is_named_once(api):
    api.record("a")
    api.record("b", supersedes=["a"])
    api.record("a", outcome="No")
    assert api("decision.supersede", memory_key="b", supersedes=["a"])["superseded"] == ["decision:a"]
    assert row(api, "b")["supersedes"] == ["decision:a"]


def test_a_reaffirmation_shows_in_the_history(api):
    api.record("a")
    api("decision.reaffirm", memory_key="a", note="Checked again", agent="bob")
    [note] = api("decision.history", memory_key="a")["records"][0]["reaffirmations"]
    assert (note["note"], note["agent"], note["position"]) == ("Checked again", "bob", 2)
