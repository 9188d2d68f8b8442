"""One set of filters gives the same decisions in a list, a search and calibration."""

from datetime import UTC, datetime, timedelta
from random import Random
from uuid import uuid4

import pytest

from tests.api.steps import names, pages, record, write
from tests.cli.conftest import Decisis

TODAY = datetime.now(UTC).date()


def outcome(key, success):
    return {"op": "decision.outcome", "memory_key": key, "realized_outcome": "Done", "success": success}


@pytest.fixture(scope="module")
def desk(shared):
    api = shared[1].within(namespace="n" + uuid4().hex[:12])
    write(
        api,
        record("a", attributes={"tier": "gold", "amount": 300, "vip": True, "day": "2026-01-31"}, user_id="ann"),
        record("b", attributes={"tier": "gold", "amount": 299.5, "vip": 1}, tags=["Größe"], trace_id="t1"),
        record("c", attributes={"tier": "basic", "amount": "900", "day": "2026-02-01"}, decision_maker="Élodie"),
        record("d", one_off=True, valid_at="2020-03-01T23:30:00Z", category="Refunds"),
        outcome("a", True),
        outcome("b", False),
    )
    return api


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"where": {"tier": "gold", "amount": {"gte": 300}}}, "a"),
        ({"where": {"amount": {"gt": 299, "lt": 300}}}, "b"),
        ({"where": {"amount": 300.0}}, "a"),
        ({"where": {"amount": "900"}}, "c"),
        ({"where": {"vip": True}}, "a"),
        ({"where": {"vip": {"eq": 1}}}, "b"),
        ({"where": {"tier": {"in": ["basic", "none"]}}}, "c"),
        ({"where": {"tier": {"in": []}}}, ""),
        ({"where": {"tier": {"ne": "gold"}}}, "c"),
        ({"where": {"tier": {"exists": False}}}, "d"),
        ({"where": {"day": {"lt": "2026-02"}}}, "a"),
        ({"where": {"it's {odd} %s": 1}}, ""),
        ({"success": True}, "a"),
        ({"success": False}, "b"),
        ({"with_outcome_only": True}, "ab"),
        ({"user_id": "ann"}, "a"),
        ({"user_id": "ann", "session_id": "s1"}, "abcd"),
        ({"of_user_id": "ann"}, "a"),
        ({"of_user_id": "ann", "user_id": "bob", "session_id": "s1"}, ""),
        ({"trace_id": "t1"}, "b"),
        ({"one_off": True}, "d"),
        ({"one_off": False}, "abc"),
        ({"tag": "GRÖSSE"}, "b"),
        ({"tag": "decision:category:refunds"}, "d"),
        ({"decision_maker": "éLODIE"}, "c"),
        ({"valid_until": "2020-03-01"}, "d"),
        ({"valid_until": "2020-03-01T00:00:00Z"}, ""),
        ({"valid_since": "2020-03-02"}, "abc"),
        ({"until": str(TODAY + timedelta(days=1)), "valid_until": "9999-12-31"}, "abcd"),
        ({"until": str(TODAY - timedelta(days=1))}, ""),
    ],
)
def test_a_list_and_a_search_keep_the_same_decisions(desk, filters, expected):
    listed = desk("decision.list", count=True, **filters)
    found = desk("decision.precedents", query="a question", **filters)["precedents"]
    assert sorted(names(listed["decisions"])) == sorted(names(found)) == list(expected)
    assert listed["total"] == len(expected)


def test_a_date_in_until_includes_its_day(api):
    api.record("a")
    day = api("decision.get", memory_key="a")["decision"]["made_at"][:10]
    assert names(api("decision.list", since=day, until=day)["decisions"]) == ["a"]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"amount": {"above": 3}}, "takes only eq, ne"),
        ({"amount": {}}, "needs a value"),
        ({"amount": {"gte": True}}, "a number or text"),
        ({"amount": [1, 2]}, "must be text"),
        ({"amount": None}, "must be text"),
        ({"amount": {"in": "gold"}}, "list"),
        ({"amount": {"gte": 10**18}}, "2^53"),
        ({str(n): n for n in range(33)}, "at most 32"),
        ("tier=gold", "dictionary"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(api, where, cause):
    assert cause in str(api.refused("decision.list", 422, where=where))


def test_memory_and_postgres_apply_random_conditions_alike(api):
    random, values = Random(1), [0, 1, -2.5, 7, True, False, "", "1", "gold"]
    write(
        api,
        *(record(f"k{n}", attributes={it: random.choice(values) for it in random.sample("xyz", 2)}) for n in range(25)),
    )
    operands = {"in": lambda: random.sample(values, 3), "exists": lambda: random.random() < 0.5}
    operands |= dict.fromkeys(("eq", "ne"), lambda: random.choice(values))
    operands |= dict.fromkeys(("gt", "gte", "lt", "lte"), lambda: random.choice(values[:4]))
    sizes = set()
    for _ in range(40):
        where = {name: {(it := random.choice(list(operands))): operands[it]()} for name in random.choices("xyz", k=2)}
        listed = names(api("decision.list", where=where)["decisions"])
        found = names(api("decision.precedents", query="question", where=where, top_k=25)["precedents"])
        assert sorted(found) == sorted(listed), where
        sizes.add(len(listed))
    assert len(sizes) > 4


def test_every_record_includes_one_that_was_overridden_and_the_total_spans_the_pages(api):
    write(api, *(record("refund", outcome=f"Answer {n}") for n in range(3)))
    assert "total" not in api("decision.list")
    rows = [row for page in pages(api, "decision.list", "decisions", every_record=True, limit=2) for row in page]
    assert [row["outcome"] for row in rows] == ["Answer 2", "Answer 1", "Answer 0"]
    first = api("decision.list", every_record=True, status="superseded", count=True, limit=1)
    second = api("decision.list", every_record=True, status="superseded", count=True, cursor=first["next_cursor"])
    assert (first["total"], second["total"]) == (2, 2)


def test_a_tag_filter_follows_an_amendment_and_the_past_does_not(api):
    before = api.record("a", tags=["Old"])["position"]
    api("decision.amend", memory_key="a", tags=["New"])

    def tagged(**when):
        return [tag for tag in ("old", "new") if api("decision.list", tag=tag, **when)["decisions"]]

    assert (tagged(), tagged(as_of=before)) == (["new"], ["old"])


def test_redacted_attributes_match_nothing(api):
    write(api, record("a", attributes={"email": "a@example.com"}), record("b"))
    asked = {"where": {"email": "a@example.com"}, "query": "question"}
    assert names(api("decision.precedents", **asked)["precedents"]) == ["a"]
    api("ledger.redact", memory_key="a", reason="Asked")
    assert api("decision.precedents", **asked)["precedents"] == []
    assert api("decision.list", where=asked["where"])["decisions"] == []


def test_calibration_takes_the_filters_and_a_tiny_confidence(api):
    write(
        api,
        record("a", confidence=1e-200, decision_maker="Ann", attributes={"tier": "gold"}),
        record("b", confidence=0.5, decision_maker="ANN"),
        outcome("a", False),
        outcome("b", True),
    )

    def groups(**filters):
        return [(group["count"], group["brier_score"]) for group in api("decision.calibration", **filters)["groups"]]

    assert (groups(), groups(where={"tier": "gold"}), groups(success=True)) == ([(2, 0.125)], [(1, 0)], [(1, 0.25)])


def test_calibration_counts_a_restored_record_once(api):
    write(api, record("a", confidence=0.5), outcome("a", True), record("a", outcome="No"))
    api("decision.revert", memory_key="a", reason="A mistake")
    assert [group["count"] for group in api("decision.calibration")["groups"]] == [1]


def test_flags_build_attributes_and_conditions(api):
    decisis = Decisis(url=api.url, namespace=api.identity["namespace"])
    said = ("--category", "c", "--scenario", "A refund", "--outcome", "Yes", "--reasoning", "Policy", "--no-check")
    decisis("record", *said, "--attribute", "amount=300", "--attribute", "zip=01234", "--attributes", '{"vip": true}')
    [row] = decisis.json("list", "--where", "amount>=300", "--where", "zip in 01234, 9", "--no-one-off")["decisions"]
    assert row["attributes"] == {"amount": 300, "zip": "01234", "vip": True}
    assert decisis.json("list", "--where", "amount>300")["decisions"] == []
    assert "in quotes" in decisis("list", "--where", "amount", code=2).stderr
