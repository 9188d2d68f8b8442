"""DecisionChain and Precedents."""

import random

import pytest

from decisis.api.grpc.messages import CUT_MARK
from decisis.domain.keys import space_id
from decisis.projections.graph.premises import newest_sql


def ids(answer):
    return [decision.id.removeprefix("decision:") for decision in answer.decisions]


def batch(api, operations):
    results = api("ledger.batch", operations=operations)["results"]
    assert not [result for result in results if "detail" in result]


def decision(key, **fields):
    said = {"category": "k", "scenario": "s", "reasoning": "r", "outcome": "o"}
    return {"op": "decision.record", "agent": "a", "memory_key": key} | said | fields


def test_supersedes_come_before_premises_and_each_decision_once(rpc):
    rpc.record("deep")
    rpc.record("older")
    rpc.record("old", supersedes="older", premises=["deep"])
    rpc.record("cause", premises=["deep"])
    rpc.record("root", premises=["cause"], supersedes="old")
    chain = rpc.chain("root")
    assert ids(chain) == ["root", "old", "cause", "older", "deep"]
    assert (chain.root, chain.depth, chain.truncated) == ("decision:root", 2, False)


@pytest.mark.parametrize("seed", range(3))
def test_chains_equal_a_plain_walk_of_a_random_graph_with_cycles(rpc, api, seed):
    chance, names = random.Random(seed), [f"d{n}" for n in range(9)]
    edges = {name: chance.sample([it for it in names if it != name], chance.randint(1, 2)) for name in names}
    linked = [decision(name, supersedes=to[1:], premises=to[:1]) for name, to in edges.items()]
    batch(api, [*map(decision, names), *linked])
    for depth in (1, 2, 3, 9):
        levels = [["d0"]]
        while levels[-1]:
            seen = {name for level in levels for name in level}
            ahead = (to for name in levels[-1] for to in reversed(edges[name]))
            levels.append([name for name in dict.fromkeys(ahead) if name not in seen])
        chain = rpc.chain("d0", max_depth=depth)
        assert ids(chain) == [name for level in levels[: depth + 1] for name in level]
        assert (chain.depth, chain.truncated) == (min(depth, len(levels) - 2), len(levels) - 2 > depth)


def test_depth_defaults_to_5_and_stops_at_32(rpc, api):
    batch(api, [decision(f"d{n}", premises=[f"d{n - 1}"] if n else []) for n in range(35)])
    for root, asked, expected in [
        ("d34", 0, (5, True)),
        ("d34", -1, (5, True)),
        ("d5", 0, (5, False)),
        ("d34", 99, (32, True)),
        ("d32", 99, (32, False)),
        ("d0", 0, (0, False)),
    ]:
        chain = rpc.chain(root, max_depth=asked)
        assert (chain.depth, chain.truncated, len(chain.decisions)) == (*expected, expected[0] + 1)


def test_only_a_decision_that_exists_has_a_chain(rpc, api):
    api("memory.set", memory_key="fact", value="v")
    rpc.record("gone", kind="k")
    rpc.record("a", premises=["gone"], supersedes="gone")
    rpc.record("b", premises=["a"])
    api("memory.delete", memory_key="gone")
    for name in ("unheard", "fact", "gone"):
        rpc.refused("DecisionChain", "NOT_FOUND", id=name)
    for name in ("", "\0", "x" * 300):
        assert rpc.refused("DecisionChain", "INVALID_ARGUMENT", id=name).startswith("id: ")
    chain = rpc.chain("b", max_depth=1)
    assert (ids(chain), chain.truncated, chain.decisions[1].premises[0].missing) == (["b", "a"], False, True)
    assert rpc.precedents(kind="k").count == 0


def test_each_premise_shows_as_it_stands_now(rpc, api, stubs):
    premise = stubs[0].DecisionPremise
    api("memory.set", memory_key="fact", value="40/s", memory_type="metric", grade="asserted", source="apm")
    api("memory.set", memory_key="svc", value="checkout")
    api(
        "memory.link",
        from_key="fact",
        to_key="svc",
        relation="about",
        edge_id="e",
        grade="verified",
        source="x",
    )
    rpc.record("cause", note="Earlier")
    written = rpc.record("d", premises=["fact", "e", "cause", "svc"])
    expected = [
        premise(id="fact", type="metric", content="40/s", grade="asserted", source="apm"),
        premise(id="e", edge=True, type="about", to="svc", grade="verified", source="x", **{"from": "fact"}),
        premise(id="decision:cause", decision=True, type="decision", content="Earlier", grade="verified"),
        premise(id="svc", type="semantic", content="checkout"),
    ]
    expected[2].source = "decision-ledger"
    assert list(written.premises) == list(rpc.chain("d").decisions[0].premises) == expected

    api("memory.set", memory_key="fact", value="90/s", grade="refused", why="a bad probe", source="ops")
    api("memory.delete", memory_key="e")
    expected[0] = premise(id="fact", type="semantic", content="90/s", grade="refused", source="ops")
    expected[1] = premise(id="e", edge=True, missing=True)
    assert list(rpc.chain("d").decisions[0].premises) == expected


def test_a_decision_made_over_http_lists_its_causes_and_influences(rpc, api):
    for name in "abc":
        api.record(name)
    api.record("d", caused_by=["a", "unheard", "c"], influenced_by=["b", "a"], valid_at="2026-01-02T03:00+01:00")
    api("memory.link", from_key="c", to_key="d", relation="caused", tombstone=True)
    [root, *_] = (chain := rpc.chain("d")).decisions
    assert [premise.id for premise in root.premises] == ["decision:a", "decision:b"]
    assert ids(chain) == ["d", "a", "b"]
    assert (root.actor, root.note, root.grade, root.at) == ("tester", "Because", "", "2026-01-02T02:00:00Z")


def test_large_answers_are_cut_and_marked_within_a_default_client(rpc, api):
    large = "語" * 100_000
    batch(api, [{"op": "memory.set", "memory_key": f"m{n}", "value": large} for n in range(15)])
    for n in range(4):
        rpc.record(f"d{n}", kind="k", premises=[f"m{m}" for m in range(4)] + [f"d{n - 1}"] * bool(n))
    chain, precedents = rpc.chain("d3"), rpc.precedents(kind="k")
    assert (ids(chain), chain.truncated, chain.depth) == (["d3", "d2", "d1"], True, 2)
    assert (precedents.count, precedents.truncated) == (3, True)
    assert chain.decisions[2].premises[0].content == large
    assert "x-decisis-cut" not in rpc.trailers

    written = rpc.record("huge", premises=[f"m{n}" for n in range(15)])
    assert rpc.trailers["x-decisis-cut"] == "true"
    assert [premise.content[-len(CUT_MARK) :] for premise in written.premises] == [CUT_MARK] * 15
    chain = rpc.chain("huge")
    assert (list(chain.decisions), chain.truncated, rpc.trailers["x-decisis-cut"]) == (
        [written],
        False,
        "true",
    )


def test_precedents_by_kind_subject_or_both(rpc, api):
    api("memory.set", memory_key="svc", value="v")
    rpc.record("a", kind="load", subject="svc", at="2026-01-01T12:00:00+05:00")
    rpc.record("b", kind="load", at="2026-01-01T08:00:00Z", supersedes="a")
    rpc.record("c", kind="load", at="2026-01-01T09:00:00+01:00", subject="a")
    rpc.record("d", kind="Load", subject="svc", at="2025-01-01T00:00:00Z")
    assert ids(rpc.precedents(kind="load")) == ["c", "b", "a"]
    assert ids(rpc.precedents(subject="svc")) == ["a", "d"]
    assert ids(rpc.precedents(kind=" Load ", subject="svc")) == ["d"]
    assert ids(rpc.precedents(subject="a")) == ids(rpc.precedents(subject="decision:a")) == ["c"]
    assert ids(rpc.precedents(subject="unheard")) == ids(rpc.precedents(kind="LOAD")) == []
    for spelling in ("b", "decision:b"):
        answer = rpc.precedents(kind="load", exclude=spelling, limit=2)
        assert (ids(answer), answer.count, answer.truncated) == (["c", "a"], 2, False)
    rpc.refused("Precedents", "INVALID_ARGUMENT", kind=" ", exclude="a")
    rpc.refused("Precedents", "INVALID_ARGUMENT", kind="\0")


def test_precedents_have_a_limit_and_read_no_further(rpc, api, shared):
    api("memory.set", memory_key="svc", value="v")
    batch(api, [decision(f"d{n:04}", subject="svc") for n in range(1_000)])
    for limit, expected in [(0, (20, True)), (7, (7, True)), (1_000, (1_000, False))]:
        answer = rpc.precedents(kind="k", limit=limit)
        assert (answer.count, answer.truncated, len(answer.decisions)) == (*expected, expected[0])
    rpc.record("last", kind="k")
    answer = rpc.precedents(kind="k", limit=5_000)
    assert (answer.count, answer.truncated, ids(answer)[:2]) == (1_000, True, ["last", "d0999"])

    def rows_read(reading, **form):
        asked = {"category": "k", "subject": reading.key_id("svc"), "exclude": "", "limit": 21}
        [explained] = reading.value("EXPLAIN (ANALYZE, FORMAT JSON) " + newest_sql(**form), **asked)
        [scan] = explained["Plan"]["Plans"]
        return scan["Node Type"], scan["Actual Rows"] + scan["Rows Removed by Filter"]

    space = space_id("dev", api.identity["namespace"])
    reading = shared[0].read(space, ["graph"], lambda reading: reading)
    for by_category, by_subject in [(True, False), (False, True), (True, True)]:
        assert rows_read(reading, by_category=by_category, by_subject=by_subject) == ("Index Scan", 21)
