"""ledger.events for one agent, and the trace header."""

from concurrent.futures import ThreadPoolExecutor

from decisis.client import Client


def positions(answer):
    return [event["position"] for event in answer["events"]]


def test_events_are_filtered_by_agent_page_by_page(api):
    for n, agent in enumerate(["ann", "bob", "bob", "bob", "ann", "bob"]):
        api.record(f"k{n}", agent=agent, attributes={"agent": "ann"})
    assert positions(api("ledger.events", agent="ann")) == [1, 5]
    assert len(positions(api("ledger.events", agent="*"))) == 6
    assert positions(api("ledger.events", agent="ann", after=1, limit=1)) == [5]
    assert positions(api("ledger.events", agent="ann", as_of=4)) == [1]
    assert positions(api("ledger.events", agent="ann", memory_key="k1")) == []
    assert api("ledger.events", agent="nobody")["next_after"] == 6


def test_only_an_agent_that_a_call_names_filters_events(api):
    api.record("a", agent="ann")
    api.record("b", agent="bob")
    assert positions(api("ledger.events", agent="ann", headers={"Idempotency-Key": "k"})) == [1]
    with Client(api.url, namespace=api.identity["namespace"], agent="ann") as client:
        assert (len(client.ledger.events().events), len(client.ledger.events(agent="bob").events)) == (2, 1)


def test_a_long_poll_for_one_agent_waits_through_the_events_of_others(api):
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(api, "ledger.events", agent="añn", wait_s=60)
        api.record("a", agent="bob")
        api.record("b", agent="añn")
        assert positions(poll.result()) == [2]


def test_a_traceparent_header_names_the_trace_and_a_retry_may_carry_another(api):
    def record(key, trace, **fields):
        headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01", "Idempotency-Key": key}
        return api.record(key, headers=headers, **fields)

    first = record("a", "a" * 32)
    assert record("a", "b" * 32) == first
    record("b", "a" * 32, trace_id="c" * 32)
    record("c", "unreadable")
    assert [event["data"]["trace_id"] for event in api("ledger.events")["events"]] == ["a" * 32, "c" * 32, ""]
