"""Lists, counts, the log, paging and as_of, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from uuid import uuid4

import pytest

from tests.api.steps import fact, link, names, pages, record, write
from tests.conftest import Api

READS = {
    "decision.get": {"memory_key": "a"},
    "decision.history": {"memory_key": "a"},
    "decision.chain": {"memory_key": "a"},
    "decision.list": {"status": "any"},
    "decision.precedents": {"query": "question"},
    "memory.get": {"memory_key": "f"},
    "memory.history": {"memory_key": "f"},
    "ledger.tally": {},
    "ledger.events": {},
}


@pytest.fixture(scope="module")
def mixed(shared):
    api = shared[1].within(namespace=uuid4().hex)
    write(
        api,
        fact("service", grade="verified"),
        record("a", category="Straße", agent="ann", tags=["urgent"], subject="service", grade="asserted"),
        record("b", stage="proposed", agent="bob", decision_maker="Zoë", caused_by=["a"]),
        record("old", stage="proposed"),
        record("gone"),
        {"op": "decision.supersede", "memory_key": "b", "supersedes": ["old"]},
        {"op": "memory.delete", "memory_key": "decision:gone"},
        link("service", "hosts", "a", grade="held", why="Unsure"),
    )
    return api


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["b", "a"]),
        ({"status": "any"}, ["gone", "old", "b", "a"]),
        ({"status": "superseded"}, ["old"]),
        ({"status": "deleted"}, ["gone"]),
        ({"category": "STRASSE"}, ["a"]),
        ({"subject": "service"}, ["a"]),
        ({"decision_maker": "Zoë"}, ["b"]),
        ({"agent": "ann"}, ["a"]),
        ({"agent": "-", "category": "", "subject": "", "stage": "", "tag": ""}, ["b", "a"]),
        ({"tag": "urgent"}, ["a"]),
        ({"tag": "decision"}, ["b", "a"]),
        ({"tag": "decision:category:test"}, ["b"]),
        ({"tag": "decision:proposed"}, ["b"]),
        ({"stage": "decided"}, ["a"]),
        ({"stage": "proposed", "tag": "urgent"}, []),
        ({"since": "0001-01-01", "until": "9999-12-31"}, ["b", "a"]),
        ({"until": "2000-01-01"}, []),
    ],
    ids=str,
)
def test_a_list_is_filtered(mixed, filters, expected):
    assert names(mixed("decision.list", **filters)["decisions"]) == expected


def test_since_and_until_include_their_instant(mixed):
    made_at = mixed("decision.get", memory_key="b")["decision"]["made_at"]
    assert names(mixed("decision.list", status="any", since=made_at)["decisions"]) == ["gone", "old", "b"]
    assert names(mixed("decision.list", status="any", until=made_at)["decisions"]) == ["b", "a"]


def test_the_tally_counts_the_ungraded_apart(mixed):
    tally = mixed("ledger.tally")
    assert tally["by_status"] == {"active": 2, "superseded": 1, "deleted": 1}
    assert tally["by_category"] == {"test": 2, "Straße": 1}
    assert tally["by_grade"] == {
        "decisions": {"asserted": 1, "ungraded": 2},
        "memories": {"verified": 1, "ungraded": 0},
        "links": {"held": 1, "ungraded": 1},
    }


def test_the_log_is_read_in_pages_or_by_key(mixed):
    first = mixed("ledger.events", limit=2)
    assert [(event["type"], event["memory_key"]) for event in first["events"]] == [
        ("MemorySet", "service"),
        ("DecisionRecorded", "decision:a"),
    ]
    assert first["events"][1]["data"]["reasoning"] == "Because"
    rest = mixed("ledger.events", after=first["next_after"])
    assert ([event["position"] for event in rest["events"]], rest["next_after"]) == ([3, 4, 5, 6, 7, 8], 8)
    assert mixed("ledger.events", after=8)["next_after"] == 8
    own = mixed("ledger.events", memory_key="old")["events"]
    assert [event["type"] for event in own] == ["DecisionRecorded", "Superseded"]


def test_a_long_poll_ends_with_the_next_event_or_with_none(api):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api, "ledger.events", wait_s=50)
        assert api("ledger.events", wait_s=0.1)["events"] == []
        api.record("a")
        assert names(waiting.result()["events"]) == ["a"]


def test_status_shows_the_views_that_a_read_has_waited_for(mixed):
    mixed("decision.precedents", query="question")
    status = mixed("views.status")
    views = {view["name"]: (view["position"], view["lag"], view["error"]) for view in status["views"]}
    assert views["graph"] == views["precedents"] == views["vectors"] == (8, 0, None)
    assert "MiniLM" in status["embedding_model"]


def test_namespaces_are_listed_with_counts(shared):
    org = shared[1].within(org=uuid4().hex)
    write(org.within(namespace="one"), record("a"), record("b", supersedes=["a"]), fact("f"))
    write(org.within(namespace="two"), fact("f"))
    counted = [
        [(row["namespace"], row["events"], row["decisions"], row["memories"]) for row in page]
        for page in pages(org, "ledger.namespaces", "namespaces", limit=1)
    ]
    assert counted == [[("one", 4, 1, 1)], [("two", 1, 0, 1)]]


def test_a_single_user_writes_to_dev_and_local(shared):
    bare, key = Api(shared[1].url), uuid4().hex
    bare("memory.set", memory_key=key, value="true")
    [event] = bare("ledger.events", org="dev", namespace="local", memory_key=key)["events"]
    assert event["agent"] == "-"


def test_writes_between_pages_shift_nothing(api):
    write(api, *map(record, "abcde"))
    seen = []
    for page in pages(api, "decision.list", "decisions", limit=2):
        seen.append(names(page))
        write(api, record("a", outcome=f"After page {len(seen)}"), record("new", supersedes=["b"]))
    assert seen == [["e", "d"], ["c", "b"], ["a"]]


def test_a_history_is_paged_newest_first(api):
    write(api, *(record("a", outcome=str(n)) for n in range(4)))
    history = pages(api, "decision.history", "records", memory_key="a", limit=2)
    assert [[row["outcome"] for row in page] for page in history] == [["3", "2"], ["1", "0"]]


@pytest.mark.parametrize("op", ["decision.list", "decision.history", "memory.history", "ledger.namespaces"])
@pytest.mark.parametrize("cursor", ["x", "1-2-3", "²-²", "9" * 30 + "-1"])
def test_a_made_up_cursor_is_refused(mixed, op, cursor):
    key = {"memory_key": "a"} if op.endswith("history") else {}
    assert "cursor" in mixed.refused(op, 422, **key, cursor=cursor)["message"]


def test_as_of_a_position_or_a_time_answers_as_the_ledger_then_stood(api):
    def read_all(**when):
        return {op: api(op, **body, **when) for op, body in READS.items()}

    write(api, fact("f"), record("a", caused_by=["f"], valid_at="2099-01-01"))
    then = {}
    for change in (
        {"op": "decision.outcome", "memory_key": "a", "realized_outcome": "Slow", "success": False},
        fact("f", "changed", valid_at="2000-01-01"),
        record("a", outcome="No"),
        record("b", supersedes=["a"], caused_by=["a"]),
        {"op": "memory.delete", "memory_key": "f"},
    ):
        position = write(api, change)[0]["position"]
        then[position] = read_all()
    times = {event["position"]: event["at"] for event in api("ledger.events")["events"]}
    for position, answers in then.items():
        elsewhere = datetime.fromisoformat(times[position]).astimezone(timezone(timedelta(hours=-7)))
        assert read_all(as_of=position) == read_all(as_of=elsewhere.isoformat()) == answers


def test_as_of_before_the_beginning_is_empty_and_past_the_end_is_now(mixed):
    for early in (0, "2000-01-01"):
        assert mixed("decision.list", as_of=early)["decisions"] == []
        mixed.refused("decision.get", 404, memory_key="a", as_of=early)
    assert mixed("decision.list", as_of="2999-01-01T00:00:00") == mixed("decision.list")
    ahead = mixed("decision.list", as_of=99)
    assert (ahead["position"], ahead["warnings"][0]["code"]) == (8, "as_of_ahead")
    for wrong in (-1, 1.5, True, "yesterday", 2**70, []):
        assert "as_of" in mixed.refused("decision.list", 422, as_of=wrong)["message"]


@pytest.mark.parametrize("boundary", ["org", "namespace"])
def test_nothing_crosses_between_orgs_or_namespaces(api, boundary):
    other = api.within(**{boundary: uuid4().hex})

    def read_all():
        return {op: other.post(op, **body).json() for op, body in READS.items()}

    empty, retry = read_all(), {"Idempotency-Key": "same"}
    api("memory.set", memory_key="f", value="true", headers=retry)
    mine = api.record("a", caused_by=["f"])
    api("run.begin", run_id="r", goal="Ship")
    assert read_all() == empty

    other.refused("decision.outcome", 404, memory_key="a", realized_outcome="Fine")
    other.refused("run.complete", 404, run_id="r")
    other.refused("ledger.redact", 404, record_id=mine["record_id"], reason="Leak")
    theirs = other.record("a", caused_by=["f"])
    assert (theirs["created"], theirs["position"], names(theirs["skipped_links"])) == (True, 1, ["f"])
    assert theirs["record_id"] != mine["record_id"]
    assert other("memory.set", memory_key="f", value="false", headers=retry)["version"] == 1
    [found] = api("decision.precedents", query="question")["precedents"]
    assert (found["record_id"], api("memory.get", memory_key="f")["value"]) == (mine["record_id"], "true")
