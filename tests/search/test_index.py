"""The index in memory gives what Postgres gives, stays level with it, and keeps to its budget."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from benchmarks import corpus
from decisis.domain.events import EVENT_TYPES
from decisis.domain.keys import space_id
from decisis.projections.precedents import cache, view
from decisis.projections.precedents.cache import IndexCache
from decisis.projections.precedents.index import Index
from decisis.projections.precedents.ranking import QueryWords, Wanted
from decisis.projections.precedents.scope import Scope
from decisis.projections.precedents.search import VIEWS, search
from tests.api.steps import fact, record, write
from tests.conftest import eventually


@pytest.fixture
def ledger(shared):
    return shared[0]


def read(ledger, api, query, as_of=None):
    return ledger.read(space_id("dev", api.identity["namespace"]), VIEWS, query, as_of)


def held(ledger, api, indexes):
    """The first search in a namespace never gets an index."""
    return read(ledger, api, lambda it: indexes.current(it, "decision") or indexes.current(it, "decision"))


def test_memory_and_postgres_give_the_same_scores_through_random_changes(ledger, api):
    random, indexes, lines, queries = Random(2), IndexCache(), corpus.decisions(60), corpus.queries(99)

    def scores(query, as_of, indexes):
        found = read(ledger, api, lambda it: search(it, ledger.embedder, query, Scope(), 25, cache=indexes), as_of)
        return {row["position"]: row["similarity"] for row in found.records}

    for turn in range(14):
        said = [{name: line[name] for name in ("scenario", "outcome")} for line in (next(lines), next(lines))]
        steps = [*(record(f"k{random.randrange(8)}", **it) for it in said), fact(f"f{turn}")]
        api("ledger.batch", operations=steps)  # a key whose record was redacted refuses a new one
        key = f"decision:k{random.randrange(8)}"
        op, fields = random.choice(
            [
                ("decision.amend", {"alternatives": [next(queries)]}),
                ("decision.amend", {"alternatives": []}),
                ("decision.revert", {"reason": "r"}),
                ("memory.delete", {}),
                ("ledger.redact", {"reason": "r"}),
            ]
        )
        assert api.post(op, memory_key=key, **fields).status_code in (200, 404, 409)
        for as_of in (None, random.randrange(1, 4 + 3 * turn)):
            query = next(queries)
            assert scores(query, as_of, indexes) == pytest.approx(scores(query, as_of, None), abs=2e-4)
    assert held(ledger, api, indexes)


def test_a_repeated_search_asks_postgres_for_no_candidates(ledger, api, monkeypatch):
    write(api, record("a"), record("b"))
    for _ in range(2):
        api("decision.precedents", query="question")
    monkeypatch.setattr(cache, "_RECHECK_SECONDS", 3600)
    monkeypatch.setattr(cache, "_CHANGES", "no statement")
    monkeypatch.setattr("decisis.projections.precedents.search.Finder", None)
    assert len(api("decision.precedents", query="another", category="Test")["precedents"]) == 2


def test_a_large_namespace_is_read_in_the_background_while_postgres_answers(ledger, api, monkeypatch):
    monkeypatch.setattr(cache, "STEP", 3)
    write(api, *(record(f"k{n % 9}", outcome=f"Answer {n}") for n in range(12)))
    first = api("decision.precedents", query="question", top_k=25)["precedents"]
    assert read(ledger, api, lambda it: ledger.indexes.current(it, "decision")) is None
    eventually(lambda: held(ledger, api, ledger.indexes))
    again = api("decision.precedents", query="question", top_k=25)["precedents"]
    assert (len(first), [row["position"] for row in again]) == (9, [row["position"] for row in first])


def test_a_namespace_past_the_budget_is_not_held(ledger, api):
    write(api, *(record(f"k{n}") for n in range(5)))
    assert held(ledger, api, IndexCache(budget=100_000))
    assert held(ledger, api, IndexCache(budget=3_000)) is None


def test_an_index_is_dropped_when_other_events_stand_at_its_positions(ledger, api):
    indexes = IndexCache()
    api.record("a")
    cached = held(ledger, api, indexes)
    cached.checked, cached.reached_at = -1e9, cached.reached_at.replace(year=2000)
    assert held(ledger, api, indexes) not in (None, cached)


def test_a_redaction_drops_the_index_with_no_further_search(ledger, api):
    api.record("a")
    cached = held(ledger, api, ledger.indexes)
    api("ledger.redact", memory_key="a", reason="A secret")
    eventually(lambda: cached.refused)


def test_the_shortlist_by_signs_keeps_the_nearest():
    random, size = np.random.default_rng(0), 6_000
    vectors = random.normal(size=(size, 24)) @ random.normal(size=(24, 384))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    index, positions = Index(), list(range(1, size + 1))
    index.add([(at, at, None, 1, 1, {}, None) for at in positions], np.zeros(size, np.int32))
    index.set_vectors(positions, vectors.astype(np.float16))
    for query in vectors[:10]:
        found = index.find(size, [], QueryWords(Counter(), set(), set()), query, Wanted(60))
        assert set(np.argsort(-(vectors @ query))[:25] + 1) <= set(found.positions)


def test_the_view_has_a_case_for_every_event():
    missed = [topic for topic, kind in EVENT_TYPES.items() if not issubclass(kind, view._HANDLED + view._OF_NO_CONCERN)]
    assert not missed, f"say in projections/precedents/view.py whether {missed} changes what a search finds"
