"""RecordDecision."""

from datetime import UTC, datetime

import grpc
import pytest

from decisis.store.locks import locked
from tests.server.conftest import Rpc, serving_grpc


def position(api):
    return api("views.status")["position"]


def fact(api, key, value="It is so", **fields):
    api("memory.set", memory_key=key, value=value, **fields)


def test_every_field_maps_to_the_model_trimmed(rpc, api):
    fact(api, "svc")
    rpc.record("old")
    at = "2026-03-01T09:30:00.123456789+02:00"
    said = {
        "kind": "Review",
        "actor": "bo",
        "note": "It holds",
        "verdict": "ship",
        "subject": "svc",
        "at": at,
    }
    said |= {"source": "ci", "producer": "measured", "grade": "held", "state": "open", "why": "flaky"}
    decision = rpc.record(" new ", supersedes=" old ", **{name: f" {it}\n" for name, it in said.items()})

    assert {name: getattr(decision, name) for name in said} == said
    assert (decision.id, decision.supersedes) == ("decision:new", ["decision:old"])
    assert rpc.chain("new").decisions[0] == decision
    row = api("decision.get", memory_key="new")["decision"]
    assert [row[name] for name in ("category", "decision_maker", "reasoning", "scenario", "outcome")] == [
        *("Review", "bo", "It holds", "It holds", "ship")
    ]
    assert (row["valid_at"], row["recorded_by"]["agent"]) == ("2026-03-01T07:30:00.123456Z", "-")
    assert api("decision.get", memory_key="old")["decision"]["status"] == "superseded"


def test_defaults(rpc):
    before = datetime.now(UTC)
    first, second = rpc.record(), rpc.record()
    assert first.id != second.id and first.id.startswith("decision:")
    assert (first.source, first.producer, first.grade) == ("decision-ledger", "human", "verified")
    assert (first.kind, first.verdict, first.at[-1]) == ("", "", "Z")
    assert before <= datetime.fromisoformat(first.at) <= datetime.now(UTC)
    assert rpc.chain(first.id).decisions[0] == first


def test_a_note_is_searched_and_may_be_longer_than_a_scenario(rpc, api):
    rpc.record("long", note="zebra crossing " * 6_000)
    assert api("decision.precedents", query="zebra")["precedents"][0]["memory_key"] == "decision:long"


def test_the_longest_id_can_be_sent_back_as_it_was_returned(rpc):
    first = rpc.record("é" * 256, note="n")
    assert rpc.record(first.id, note="n") == first


def test_every_problem_comes_in_one_refusal_and_nothing_is_written(rpc, api):
    fact(api, "gone")
    api("memory.delete", memory_key="gone")
    before = position(api)
    wrong = {"at": "soon", "grade": "held", "producer": "oracle", "source": "postgres://a:b@db", "kind": "\0"}
    details = rpc.refused(
        "RecordDecision",
        "INVALID_ARGUMENT",
        **wrong | {"actor": " ", "subject": "nobody", "premises": ["", "unheard", "gone"], "supersedes": "no"},
    )
    for field in ("actor", "note", "at", "why", "producer", "source", "kind", "subject", "supersedes"):
        assert f"; {field}: " in "; " + details
    for problem in ("an entry must not be blank", "'unheard' is unknown", "'gone' is deleted"):
        assert f"premises: {problem}" in details
    assert "a:b@" not in details
    assert position(api) == before


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("at", it) for it in ("2026-03-01", "2026-03-01T09:30:00", "2026-02-30T00:00:00Z", "1772357400")),
        ("at", "0001-01-01T00:00:00+14:00"),
        ("id", "decision:"),
        ("id", "x" * 257),
        ("actor", "x" * 257),
        pytest.param("note", "x" * 100_001, id="long note"),
        ("grade", "sure"),
        ("subject", "edge"),
        ("supersedes", "fact"),
        ("supersedes", "decision:self"),
        ("premises", ["self"]),
        ("premises", ["x" * 300]),
        ("premises", [f"p{n}" for n in range(501)]),
    ],
)
def test_one_bad_field_is_named(rpc, api, field, value):
    fact(api, "fact")
    rpc.record("self")
    api("memory.link", from_key="fact", to_key="self", edge_id="edge")
    before = position(api)
    said = {"id": "self", "actor": "ann", "note": "Why self"} | {field: value}
    assert rpc.refused("RecordDecision", "INVALID_ARGUMENT", **said).startswith(f"{field}: ")
    assert position(api) == before


def test_hundreds_of_problems_still_reach_the_client(rpc):
    premises = [f"{n}" + "語" * 200 for n in range(500)]
    details = rpc.refused("RecordDecision", "INVALID_ARGUMENT", premises=premises, subject="nobody")
    assert all(part in details for part in ("actor: ", "note: ", "subject: ", "premises: ", " more"))


def test_bytes_that_are_no_request_and_a_huge_one_are_refused(rpc):
    with pytest.raises(grpc.RpcError) as caught:
        rpc.channel.unary_unary("/cortexdb.v1.DecisionService/RecordDecision")(b"\x0a\x01\xff")
    assert caught.value.code().name == "INVALID_ARGUMENT"
    rpc.refused("RecordDecision", "RESOURCE_EXHAUSTED", note="x" * (2 << 20))


def test_premises_collapse_in_order_and_the_exact_key_wins(rpc, api):
    fact(api, "both")
    rpc.record("both")
    rpc.record("only")
    decision = rpc.record("d", premises=["only", "both", "decision:only", " both"], subject="only")
    assert [premise.id for premise in decision.premises] == ["decision:only", "both"]
    assert decision.subject == "decision:only"


@pytest.mark.parametrize("at", ["", "2026-01-01t00:00:00.50z"])
def test_a_replay_writes_nothing_even_after_a_premise_has_gone(rpc, api, at):
    fact(api, "f")
    rpc.record("old")
    said = {"premises": ["f"], "supersedes": "old", "at": at, "note": "Why"}
    first = rpc.record("d", **said)
    before = position(api)
    assert rpc.record("decision:d", **said) == first
    api("memory.delete", memory_key="f")
    again = rpc.record("d", **said)
    assert (again.at, again.premises[0].missing) == (first.at, True)
    assert rpc.chain("d").decisions[0] == again
    assert position(api) == before + 1


def test_other_content_is_a_new_record_and_grpc_shows_the_latest(rpc, api):
    rpc.record("d", kind="k", verdict="yes")
    rpc.record("d", kind="k", verdict="no")
    assert [(it.verdict, it.supersedes) for it in rpc.precedents(kind="k").decisions] == [("no", [])]
    assert [it.verdict for it in rpc.chain("d").decisions] == ["no"]
    assert [it["outcome"] for it in api("decision.history", memory_key="d")["records"]] == ["no", "yes"]


def test_redacted_text_does_not_come_back(rpc, api):
    fact(api, "secret", "hunter2")
    rpc.record("d", premises=["secret"])
    api("ledger.redact", memory_key="secret", reason="a password")
    assert rpc.record("d", premises=["secret"]).premises[0].content == ""
    assert rpc.chain("d").decisions[0].premises[0].content == ""
    api("ledger.redact", memory_key="d", reason="a name")
    rpc.refused("RecordDecision", "FAILED_PRECONDITION", id="d", actor="ann", note="Why d", premises=["secret"])


def test_a_lagging_view_fails_reads_but_not_writes(own, stubs):
    ledger, api = own
    ledger.read_timeout = 0.05
    fact(api, "f", "Still here")
    graph = ledger.database.value("SELECT id FROM decisis.view_copies WHERE name = 'graph'")
    with serving_grpc(ledger) as channel:
        rpc = Rpc(stubs, channel)
        with locked(ledger.database, graph) as session:
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            assert rpc.record("d", premises=["f"]).premises[0].content == "Still here"
            rpc.refused("DecisionChain", "UNAVAILABLE", id="d")
            rpc.refused("Precedents", "UNAVAILABLE", kind="k")
        ledger.read_timeout = 60
        assert rpc.chain("d").root == "decision:d"


def test_without_an_id_the_time_actor_and_note_name_the_decision(rpc, api):
    first = rpc.record(at="2026-03-01T09:00:00.5Z", actor="a", note="n")
    assert first.id == "decision:1772355600500000000-e5d29d1904266d7e"
    assert rpc.record(at="2026-03-01T11:00:00.500+02:00", actor="a", note="n").id == first.id
    assert position(api) == 1
    assert rpc.record(at="2026-03-01T09:00:00.500000001Z", actor="a", note="n").id != first.id
    assert rpc.record(at="2026-03-01T09:00:00.5Z", actor="b", note="n").id != first.id


def test_an_id_sent_again_adds_to_what_it_supersedes(rpc, api):
    for name in "ab":
        rpc.record(name)
    rpc.record("both", supersedes="a")
    written = rpc.record("both", supersedes="b")
    assert written.supersedes == ["decision:a", "decision:b"]
    assert [it.id for it in rpc.chain("both").decisions] == ["decision:both", "decision:a", "decision:b"]
    before = position(api)
    assert rpc.record("both", supersedes="a") == rpc.chain("both").decisions[0] == written
    assert position(api) == before

    rpc.record("a", note="Decided anew")
    assert rpc.record("both", note="Reworded").supersedes == ["decision:b"]
    assert api("decision.get", memory_key="a")["decision"]["status"] == "active"
