"""memory.* and decision.chain, over HTTP."""

import pytest

from tests.api.steps import fact, link, names, pages, record, write


def walk(api, key, **more):
    answer = api("decision.chain", memory_key=key, **more)
    return dict(zip(names(answer["nodes"]), (node["hop"] for node in answer["nodes"]), strict=True))


def test_every_field_of_a_memory_is_read_back(api):
    kept = {"value": "Budget is 5", "memory_type": "episodic", "tags": ["t"], "files": ["a.py"]}
    kept |= {
        "confidence": 0.5,
        "grade": "refused",
        "producer": "ddl",
        "source": "s",
        "state": "x",
        "why": "w",
    }
    answer = api("memory.set", memory_key="f", agent="ann", valid_at="2020-01-01", **kept)
    assert (answer["version"], answer["status"], answer["noop"]) == (1, "active", False)
    got, [past] = api("memory.get", memory_key="f"), api("memory.history", memory_key="f")["rows"]
    kept |= {"memory_id": answer["memory_id"], "version": 1, "status": "active"}
    assert {name: got[name] for name in kept} == {name: past[name] for name in kept} == kept
    assert (got["found"], past["agent"], past["valid_at"]) == (True, "ann", "2020-01-01T00:00:00Z")
    assert api("memory.set", memory_key="f", **{**kept, "memory_id": None})["noop"]


def test_a_deleted_memory_keeps_its_history(api):
    write(api, fact("f", "1"), fact("f", "2"))
    got = api("memory.get", memory_key="f")
    assert (got["value"], got["confidence"], got["grade"], got["memory_type"]) == ("2", 1, "", "semantic")
    assert [api("memory.delete", memory_key="f", reason="Wrong")["deleted"] for _ in "12"] == [True, False]
    assert [api("memory.get", memory_key=key)["found"] for key in ("f", "unknown")] == [False, False]
    rows = [row for page in pages(api, "memory.history", "rows", memory_key="f", limit=1) for row in page]
    assert [(row["value"], row["status"], row["retired_reason"]) for row in rows] == [
        ("2", "deleted", "Wrong"),
        ("1", "superseded", ""),
    ]


def test_a_decision_reads_as_a_memory_but_cannot_be_set_as_one(api):
    api.record("a", scenario="Which queue?", outcome="SQS", reasoning="It is cheap")
    value = api("memory.get", memory_key="decision:a")["value"]
    assert value.startswith("Which queue?") and "SQS" in value and "It is cheap" in value
    assert api("memory.history", memory_key="decision:a")["rows"][0]["value"] == value
    assert "memory_key" in api.refused("memory.set", 422, memory_key="decision:a", value="x")["message"]


def test_a_cause_and_an_origin_are_upstream_and_a_plain_link_is_neither(api):
    write(api, *map(fact, ["cause", "origin", "hint", "plain"]), fact("x", "Five", grade="verified", source="s"))
    write(api, link("cause", "caused", "x"), link("x", "derived_from", "origin"))
    write(api, link("hint", "influenced", "x"))
    plain = api("memory.link", from_key="plain", to_key="x")
    assert (plain["linked"], plain["relation"], plain["from_key"]) == (True, "related_to", "plain")
    assert walk(api, "x", direction="upstream") == {"cause": 1, "origin": 1, "hint": 1}
    assert walk(api, "x", direction="downstream") == {}
    answer = api("decision.chain", memory_key="origin")
    assert (answer["seed"], answer["seed_decision"], answer["truncated"]) == ("origin", None, False)
    place = {
        "memory_key": "x",
        "hop": 1,
        "relation": "derived_from",
        "direction": "downstream",
        "via": "origin",
    }
    own = {"decision": None, "status": "active", "grade": "verified", "source": "s", "content": "Five"}
    assert answer["nodes"] == [place | own]


def test_a_link_goes_by_tombstone_or_by_its_id(api):
    *_, made = write(api, fact("f"), fact("g"), record("a", caused_by=["f"]), link("g", "caused", "a"))
    assert walk(api, "a") == {"f": 1, "g": 1}
    assert api("memory.delete", memory_key=made["edge_id"])["deleted"]
    write(api, link("f", "caused", "a", tombstone=True))
    assert (walk(api, "a"), walk(api, "a", as_of=4)) == ({}, {"f": 1, "g": 1})


def test_a_diamond_and_a_cause_named_twice_give_each_key_once(api):
    sides = [record(side, caused_by=["top", "decision:top"]) for side in ("left", "right")]
    write(api, record("top"), *sides, record("end", caused_by=["left", "right"], influenced_by=["left"]))
    assert names(api("decision.chain", memory_key="end")["nodes"]) == ["left", "right", "top"]
    assert walk(api, "top") == {"left": 1, "right": 1, "end": 2}
    assert walk(api, "left") == {"top": 1, "end": 1}, "no path changes direction"


def test_a_chain_follows_the_latest_record_and_shows_what_is_retired(api):
    write(api, fact("f"), fact("g"), record("a", caused_by=["f"]), record("a", outcome="No", premises=["g"]))
    api("memory.delete", memory_key="g")
    [node] = api("decision.chain", memory_key="a")["nodes"]
    assert (node["memory_key"], node["relation"], node["status"], walk(api, "f")) == (
        "g",
        "caused",
        "deleted",
        {},
    )
    api.record("b", supersedes=["a"])
    assert api("decision.chain", memory_key="a")["seed_decision"] is None


def test_an_unknown_seed_is_no_error(api):
    answer = api("decision.chain", memory_key="nothing")
    assert (answer["seed"], answer["seed_decision"], answer["nodes"]) == ("nothing", None, [])


@pytest.mark.parametrize(("hops", "reached", "truncated"), [(None, 3, True), (1, 1, True), (4, 4, False)])
def test_a_chain_says_when_the_hop_limit_cut_it(api, hops, reached, truncated):
    write(api, *map(fact, "abcde"), *(link(up, "caused", down) for up, down in zip("abcd", "bcde", strict=True)))
    answer = api("decision.chain", memory_key="a", max_hops=hops)
    assert (len(answer["nodes"]), answer["truncated"]) == (reached, truncated)


def test_a_cycle_ends(api):
    write(api, *map(fact, "abc"), *(link(up, "caused", down) for up, down in ("ab", "bc", "ca")))
    answer = api("decision.chain", memory_key="a", max_hops=4)
    assert (sorted(names(answer["nodes"])), answer["truncated"]) == (["b", "c"], False)


def test_a_chain_is_truncated_when_one_walk_ends_at_a_key_that_the_other_met(api):
    edges = ("sa", "ab", "bs", "xa")  # x is three hops upstream of s, behind a, which is one hop downstream
    write(api, *map(fact, "sabx"), *(link(up, "caused", down) for up, down in edges))
    answer = api("decision.chain", memory_key="s", max_hops=1)
    assert (sorted(names(answer["nodes"])), answer["truncated"]) == (["a", "b"], True)
    assert walk(api, "s")["x"] == 3


def test_a_chain_holds_a_thousand_nodes(api):
    causes = [f"f{n}" for n in range(1000)]
    write(api, *map(fact, causes))
    api.record("a", caused_by=causes[:500], influenced_by=causes[500:])
    write(api, fact("more"), link("more", "caused", "a"))
    for as_of, truncated in ((1001, False), (None, True)):
        answer = api("decision.chain", memory_key="a", as_of=as_of)
        assert (len(answer["nodes"]), answer["truncated"]) == (1000, truncated)
