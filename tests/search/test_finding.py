"""What a search finds, and what it says of it."""

import pytest

from decisis.projections.precedents import words
from decisis.projections.precedents.names import names_in_query, names_of_key
from tests.api.steps import fact, names, record, write
from tests.cli.conftest import Decisis
from tests.conftest import Api

QUEUE = record("queue", scenario="Which queue should checkout use?", outcome="SQS", reasoning="Nobody can run a broker")
RETRIES = record("retries", scenario="Should payment calls be retried?", outcome="No", alternatives=["tenacity"])


def found(api, query, **fields):
    return names(api("decision.precedents", query=query, **fields)["precedents"])


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.mark.parametrize(
    ("query", "close"),
    [("how do we bake sourdough", []), ("a message broker for orders", ["queue"]), ("tenacity", ["retries"])],
)
def test_weak_rows_are_marked_and_a_search_with_no_other_is_warned(api, query, close):
    write(api, QUEUE, RETRIES)
    answer = api("decision.precedents", query=query)
    assert len(answer["precedents"]) == 2
    assert names(row for row in answer["precedents"] if row["close"]) == close
    assert codes(answer) == ([] if close else ["no_close_precedent"])


def test_a_key_or_a_number_finds_its_decision_before_those_that_mention_it(api):
    adr = "adr:shop:docs/adr/0015-dns.md"
    mention = record("mention", scenario="PEP 572, pep-0572 and ADR 15", reasoning="See the queue decision")
    write(api, QUEUE, record("pep-0572"), record("pep-0057"), record(adr), record("adr:shop:0150-x.md"), mention)
    for query in ("pep-0572", "PEP 572", "pep572", "decision:pep-0572", "#572", "what does PEP 572 say?"):
        answer = api("decision.precedents", query=query)
        assert (names(answer["precedents"])[0], codes(answer)) == ("pep-0572", []), query
    assert [found(api, query)[0] for query in ("ADR 15", "adr-0015", adr, "queue")] == [adr, adr, adr, "queue"]


@pytest.mark.parametrize(
    ("key", "query"),
    [("python-3", "python 3.12"), ("68a66299f7f545c0", "68"), ("pep-0015", "ADR 15"), ("cache", "which cache to use")],
)
def test_what_only_looks_like_a_name_is_none(key, query):
    assert not set(names_of_key("decision:" + key)) & set(names_in_query(query))


def test_status_brings_in_retired_decisions_but_each_key_once(api):
    write(api, record("pep-0345", outcome="Zebra"), record("pep-0345", outcome="Quagga"), record("gone"))
    write(api, record("pep-0566", supersedes=["pep-0345"]), {"op": "memory.delete", "memory_key": "decision:gone"})
    assert found(api, "PEP 345") == ["pep-0566"]
    assert found(api, "PEP 345", status="any")[0] == found(api, "quagga", status="any")[0] == "pep-0345"
    assert sorted(found(api, "question", status="any")) == ["gone", "pep-0345", "pep-0566"]
    assert (found(api, "question", status="superseded"), found(api, "x", status="deleted")) == (["pep-0345"], ["gone"])


def test_words_follow_an_amendment_and_a_revert_and_a_proposal_is_not_found(api):
    def holders(word, **when):
        return names(row for row in api("decision.precedents", query=word, **when)["precedents"] if row["close"])

    past_the_model = {"reasoning": "A retried charge can bill twice. " * 50}
    before = write(api, QUEUE, RETRIES | past_the_model)[-1]["position"]
    assert holders("tenacity") == ["retries"]
    api("decision.amend", memory_key="retries", alternatives=["stamina"])
    assert (holders("tenacity"), holders("stamina")) == ([], ["retries"])
    assert (holders("tenacity", as_of=before), holders("stamina", as_of=before)) == (["retries"], [])
    assert holders("stamina", status="any") == ["retries"]
    api.record("retries", outcome="Use backoff")
    assert holders("stamina") == []
    api("decision.revert", memory_key="retries", reason="Charged twice")
    api("decision.propose", agent="a", category="c", scenario="Adopt stamina?", outcome="stamina", reasoning="Small")
    assert holders("stamina") == ["retries"]


def test_a_row_says_what_it_rests_on_and_whether_that_holds(api):
    write(api, fact("load", "Low"), QUEUE | {"caused_by": ["load"]}, fact("load", "High"))
    [row] = api("decision.precedents", query="queue")["precedents"]
    assert (row["rests_on"], row["in_doubt"]) == (["load"], ["premise_changed"])


def test_also_merges_namespaces_and_each_row_names_its_own(api):
    own, other = api.identity["namespace"], api.identity["namespace"] + "-shared"
    write(api.within(namespace=other), QUEUE)
    before = write(api, RETRIES, record("lunch", scenario="Where should the team use its lunch vouchers?"))[-1]
    write(api.within(namespace=other), record("later", scenario="Which queue should checkout use now?"))
    asked = {"query": "which queue should checkout use", "also": [other, own, other]}
    rows = api("decision.precedents", **asked)["precedents"]
    assert [row["namespace"] for row in rows] == [other, other, own, own]
    assert rows[2]["similarity"] < rows[1]["similarity"] / 2
    assert names(api("decision.precedents", as_of=before["position"], top_k=1, **asked)["precedents"]) == ["queue"]
    assert "later" not in found(api, as_of=before["position"], **asked)
    assert codes(api("decision.precedents", query="retried", also=["misspelt"])) == ["empty_namespace"]


def test_also_reaches_only_what_the_token_may(own):
    ledger, api = own
    write(api.within(org="acme", namespace="shared"), QUEUE)
    bound, free, stranger = (
        Api(api.url, ledger.tokens.create(org, "viewer", namespace=namespace).secret, namespace="shop")
        for org, namespace in (("acme", "shop"), ("acme", None), ("other", None))
    )
    bound.refused("decision.precedents", 403, query="queue", also=["shared"])
    assert (found(free, "queue", also=["shared"]), found(stranger, "queue", also=["shared"])) == (["queue"], [])


def test_the_command_takes_also_from_the_repository(api, tmp_path, monkeypatch):
    other = api.identity["namespace"] + "-shared"
    write(api.within(namespace=other), QUEUE)
    (tmp_path / ".decisis.toml").write_text(f'also = ["{other}"]\n')
    monkeypatch.chdir(tmp_path)
    shown = Decisis(url=api.url, namespace=api.identity["namespace"])("precedents", "a broker").stdout
    assert shown.startswith(f"1. decision:queue  (in {other}, ")


def test_memory_find_searches_active_facts_by_meaning_and_key(api):
    write(api, QUEUE, fact("peak-load", "We take 40 orders a second"), fact("office", "Berlin"), fact("old", "Traffic"))
    assert found(api, "orders") == ["queue"]
    write(api, fact("peak-load", "We take 90 orders a second"), {"op": "memory.delete", "memory_key": "old"})
    rows = api("memory.find", query="purchases per second at the busiest time")["memories"]
    assert [(row["value"], row["close"]) for row in rows] == [("We take 90 orders a second", True), ("Berlin", False)]
    shown = Decisis(url=api.url, namespace=api.identity["namespace"])("find", "office").stdout
    assert shown.startswith("1. office  (similarity")
    api("ledger.redact", memory_key="office", reason="Private")
    assert names(api("memory.find", query="Berlin")["memories"]) == ["peak-load"]


def test_a_text_of_endless_distinct_words_is_indexed_in_part_and_the_search_says_so(api, shared):
    endless = [" ".join(f"w{row}x{n}" for n in range(10_000)) for row in range(3)]
    api.record("huge", alternatives=endless)
    answer = api("decision.precedents", query="w0x17")
    assert (names(answer["precedents"]), codes(answer)) == (["huge"], ["partly_indexed"])
    assert api("decision.precedents", query="w0x17")["precedents"] == answer["precedents"]  # from memory
    assert len(words.indexed_term_ids("0" * 32, "decision", " ".join(endless))) == words.MOST_TERMS + 1
    api("memory.delete", memory_key="decision:huge")
    assert "partly_indexed" not in codes(api("decision.precedents", query="w0x17"))
