from decisis.api.example import EXAMPLE_NAMESPACE, EXAMPLE_QUERY, load_example
from tests.conftest import eventually


def test_loading_again_writes_nothing(example, shared):
    ledger, api = shared
    before = api("views.status", namespace=EXAMPLE_NAMESPACE)["position"]
    assert load_example(ledger) == 0
    assert api("views.status", namespace=EXAMPLE_NAMESPACE)["position"] == before > 0


def test_what_it_suggests_trying_has_something_to_show(judging):
    load_example(judging[0])
    api = judging[1].within(namespace=EXAMPLE_NAMESPACE)
    eventually(lambda: api("views.status")["pending_embeddings"] == 0)
    first = api("decision.precedents", query=EXAMPLE_QUERY)["precedents"][0]
    assert first["memory_key"] == "decision:queue"
    assert "Kafka" in first["alternatives"]
    assert api("ledger.tally")["by_status"] == {"active": 16, "superseded": 1, "deleted": 0}
    eventually(lambda: api("decision.review", code="possible_conflict")["items"])
    assert [it["memory_key"] for it in api("decision.proposals")["proposals"]] == ["decision:retries"]
    assert len(api("decision.list", one_off=True)["decisions"]) == 3
    queue = {item["memory_key"]: item["reasons"][0]["code"] for item in api("decision.review")["items"]}
    assert queue == {"decision:webhooks": "premise_deleted", "decision:refunds": "upstream_in_doubt"} | dict.fromkeys(
        ("decision:guest-checkout", "decision:require-account"), "possible_conflict"
    )
