"""Webhooks, against a receiver of our own."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager
from email.utils import formatdate
from itertools import groupby
from uuid import uuid4

import pytest

from decisis.application.bootstrap import open_ledger
from decisis.application.webhooks import sending, worker
from decisis.application.webhooks.messages import for_chat
from decisis.projections.runner import scheduler
from tests.audit.support import by_hand, caller, decisis
from tests.conftest import eventually, running
from tests.processes import ServerProcess, flags_of
from tests.webhooks.receiver import Receiver


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(scheduler, "POLL_SECONDS", 0.03)
    monkeypatch.setattr(scheduler, "GATHER_SECONDS", 0.03)
    monkeypatch.setattr(worker, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(worker, "LONGEST_PAUSE_SECONDS", 0.2)


@pytest.fixture(scope="module")
def server(new_settings):
    with running(new_settings()) as pair:
        yield pair


@pytest.fixture
def api(server):
    return server[1].within(namespace="n" + uuid4().hex[:8], agent="tester")


@pytest.fixture
def listen(server, api):
    settings = server[0].settings

    @contextmanager
    def receiver(on, **options):
        with Receiver(settings, "--on", on, "--namespace", api.identity["namespace"], **options) as it:
            yield it
            decisis("webhook", "remove", it.id, on=settings)

    with ExitStack() as stack:
        yield lambda on, **options: stack.enter_context(receiver(on, **options))


def webhook_status(api):
    [row] = (row for row in api("views.status")["workers"] if row["name"] == "webhooks")
    return row


def settle(api):
    eventually(lambda: not webhook_status(api)["waiting"])


def facts(count):
    return [{"op": "memory.set", "memory_key": uuid4().hex, "value": "A fact"} for _ in range(count)]


def test_events_come_signed_and_in_order_from_when_the_webhook_was_added(api, listen):
    api.record("before")
    receiver = listen("events")
    api.within(namespace="elsewhere").record("other")
    api.record("queue", scenario="Which queue?", outcome="RabbitMQ", attributes={"load": 3})
    api("ledger.batch", operations=facts(30))
    settle(api)
    assert [message["data"]["position"] for message in receiver.messages] == list(range(2, 33))
    first = receiver.messages[0]
    assert (first["type"], first["data"]["attributes"]) == ("event", {"load": 3})
    assert first["text"].endswith("DecisionRecorded decision:queue by tester: Which queue? → RabbitMQ")


def test_a_proposal_is_told_with_its_id(api, listen):
    receiver = listen("proposal")
    api.record("queue")
    said = {"category": "test", "scenario": "Which queue?", "reasoning": "It scales", "outcome": "Kafka"}
    proposal_id = api("decision.propose", memory_key="queue", **said)["proposal_id"]
    settle(api)
    [message] = receiver.messages
    assert message["data"]["proposal_id"] == proposal_id
    assert "tester proposes decision:queue: Which queue? → Kafka" in message["text"]


def test_all_that_one_change_puts_in_doubt_is_one_message(api, listen):
    for policy in ("limit", "window"):
        api.record(policy)
    said = {"op": "decision.record", "category": "refunds", "reasoning": "Policy", "outcome": "Refund"}
    cases = [said | {"scenario": f"Case {n}", "premises": ["limit" if n % 2 else "window"]} for n in range(60)]
    api("ledger.batch", operations=[*cases, cases[0] | {"one_off": True}])
    receiver = listen("doubt")
    api.record("unrelated")
    api.record("unrelated", outcome="Nothing rests on it")
    changed = api.record("limit", outcome="No", supersedes=["window"])
    settle(api)
    [message] = receiver.messages
    assert (message["data"]["count"], len(message["data"]["decisions"])) == (60, 20)
    assert message["data"]["cause"]["record_id"] == changed["record_id"]
    assert "60 decisions are in doubt since decision:limit changed" in message["text"]


@pytest.mark.parametrize(
    ("op", "fields", "code"),
    [
        ("decision.outcome", {"realized_outcome": "It broke", "success": False}, "premise_failed"),
        ("memory.delete", {}, "premise_deleted"),
    ],
)
def test_each_cause_of_doubt_is_told_with_what_follows_from_it(api, listen, op, fields, code):
    receiver = listen("doubt")
    api.record("a")
    api.record("b", premises=["a"])
    api.record("c", premises=["b"])
    api(op, memory_key="decision:a", **fields)
    settle(api)
    [message] = receiver.messages
    assert {row["memory_key"]: row["codes"] for row in message["data"]["decisions"]} == {
        "decision:b": [code],
        "decision:c": ["upstream_in_doubt"],
    }


def test_a_failing_receiver_shows_delays_no_other_and_is_never_sent_redacted_text(server, api, listen):
    dead, alive = listen("events", respond=lambda _: 500), listen("events")
    api("memory.set", memory_key="login", value="hunter2")
    api.record("next")
    alive.wait_for(2)
    eventually(lambda: len(dead.tries) > 2)
    assert webhook_status(api) == {"name": "webhooks", "waiting": 2, "error": f"{dead.id}: the receiver answered 500"}
    assert 'decisis_worker_backlog{worker="webhooks"} 2.0' in api.http.get("/metrics").text
    listed = decisis("webhook", "list", on=server[0].settings)
    assert "answered 500" in listed and "s3cret" not in listed and dead.secret not in listed

    api("ledger.redact", memory_key="login", reason="A password")
    eventually(lambda: dead.tries[-1]["data"]["redacted"])
    dead.respond = lambda _: 200
    settle(api)
    assert [message["data"]["position"] for message in dead.messages] == [1, 2, 3]
    assert "hunter2" not in json.dumps(dead.messages)
    assert dead.tries[0]["id"] == dead.messages[0]["id"] != dead.messages[1]["id"]
    assert webhook_status(api)["error"] is None


def test_a_silent_receiver_is_given_up_on_and_holds_up_no_other(api, listen, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 1)
    released = threading.Event()
    listen("events", respond=lambda _: released.wait(60) and 200)
    alive = listen("events")
    api("ledger.batch", operations=facts(3))
    alive.wait_for(3)
    eventually(lambda: "did not answer within 1 s" in (webhook_status(api)["error"] or ""))
    released.set()


def test_no_redirect_is_followed_and_retry_after_is_obeyed_until_a_test_gets_through(server, api, listen):
    receiver = listen("events", respond=lambda _: (307, {"location": "/moved", "retry-after": "3000"}))
    settings = server[0].settings
    api.record("a")
    assert "redirects are not followed" in eventually(lambda: webhook_status(api)["error"])
    sql = "SELECT due_at > now() + '40 min' FROM decisis.webhook_positions WHERE webhook_id = %s"
    assert server[0].database.value(sql, [receiver.id])
    assert "answered 307" in decisis("webhook", "test", receiver.id, on=settings, status=1)
    receiver.respond = lambda _: 200
    decisis("webhook", "test", receiver.id, on=settings)
    assert [message["type"] for message in receiver.wait_for(2)] == ["test", "event"]
    assert {message["path"] for message in receiver.tries} == {"/hooks/s3cret"}


def test_a_namespace_that_is_refused_holds_up_no_other(server):
    ledger, api = server[0], server[1].within(org="two")

    def respond(handler):
        return 413 if handler.message["data"]["namespace"] == "refused" else 200

    with Receiver(ledger.settings, "--on", "events", "--org", "two", respond=respond) as receiver:
        for namespace in ("refused", "taken", "taken"):
            api("ledger.batch", namespace=namespace, operations=facts(2))
        receiver.wait_for(4)
        assert receiver.positions("taken") == [1, 2, 3, 4]
        assert webhook_status(api.within(namespace="taken"))["error"] is None
        decisis("webhook", "remove", receiver.id, on=ledger.settings)


def test_a_slow_message_is_not_taken_over_by_another_server(server, api, listen, monkeypatch):
    made, message_for = [], worker.message_for

    def slowly(*arguments):
        made.append(True)
        time.sleep(3)
        return message_for(*arguments)

    monkeypatch.setattr(worker, "LEASE_SECONDS", 2)
    monkeypatch.setattr(worker, "message_for", slowly)
    with running(server[0].settings):
        receiver = listen("events")
        api("ledger.batch", operations=facts(1))
        settle(api)
    assert (len(made), len(receiver.tries)) == (1, 1)


def test_a_rebuild_sends_nothing_again(server, api, listen):
    receiver = listen("doubt,events")
    api("memory.set", memory_key="load", value="Low")
    api.record("store", premises=["load"])
    api("memory.set", memory_key="load", value="High")
    settle(api)
    decisis("rebuild", "graph", on=server[0].settings)
    api.record("after")
    settle(api)
    assert [message["type"] for message in receiver.tries] == ["event", "event", "event", "doubt", "event"]


def test_a_restore_is_not_told(new_settings, tmp_path):
    source, restored = new_settings(), new_settings()
    decisis("call", "memory.set", '{"memory_key": "a", "value": "b"}', on=source)
    decisis("export", "--out", tmp_path / "export", on=source)
    with Receiver(restored, "--on", "events"):
        decisis("restore", tmp_path / "export", on=restored)
        assert decisis("webhook", "list", "--json", on=restored)["webhooks"][0]["lag"] == 0


def test_servers_that_are_killed_while_delivering_lose_nothing_and_keep_the_order(new_settings):
    settings, stalls, busy, overlaps = new_settings(), {10, 25}, threading.Lock(), []
    stalled, killed = threading.Semaphore(0), threading.Semaphore(0)

    def respond(_):
        if not busy.acquire(blocking=False):
            overlaps.append(True)
            return 500
        if len(receiver.tries) in stalls:
            stalled.release()
            killed.acquire(timeout=60)
        busy.release()
        return 200

    with Receiver(settings, "--on", "events", respond=respond) as receiver:
        with open_ledger(settings) as ledger:
            for namespace in ("one", "two"):
                caller(ledger, namespace=namespace)("ledger.batch", operations=facts(60))
        for _ in stalls:
            with ServerProcess(*flags_of(settings)) as server:
                assert stalled.acquire(timeout=60)
                server.kill()
            killed.release()
            with by_hand(settings) as owner:  # or the test would wait for the lease to run out
                assert owner.execute("UPDATE decisis.webhooks SET leased_until = now() WHERE leased_to <> ''").rowcount
        with running(settings), running(settings):
            receiver.wait_for(120 + len(stalls))
    for namespace in ("one", "two"):
        assert [position for position, _ in groupby(receiver.positions(namespace))] == list(range(1, 61))
    assert (len({message["id"] for message in receiver.messages}), overlaps) == (120, [])


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1/x", "127.0.0.1:9/x", "http://", "http://127.0.0.1:99999", "http://a b"]
)
def test_a_bad_address_adds_nothing(server, url):
    settings = server[0].settings
    assert "http:// or https://" in decisis("webhook", "add", url, "--on", "doubt", on=settings, status=1)
    assert decisis("webhook", "list", "--json", on=settings)["webhooks"] == []


def test_text_for_a_chat_is_one_line_that_mentions_nobody():
    said = for_chat("<!channel> @here\r\n[pay](x) & a@b.example\x1b[0m\u2028")
    assert said == "&lt;!channel&gt; @\u200bhere [pay]\u200b(x) &amp; a@b.example [0m"


def test_a_message_that_keeps_being_refused_is_set_aside_and_can_be_sent_again(server, api, listen):
    too_large = {"decision:big"}
    receiver = listen("events", respond=lambda it: 413 if it.message["data"]["memory_key"] in too_large else 200)
    api.record("big")
    api.record("small")
    assert [it["data"]["memory_key"] for it in receiver.wait_for(1)] == ["decision:small"]
    assert "1 set aside" in webhook_status(api)["error"]
    assert [(it["position"], it["error"]) for it in api("views.status")["set_aside"]] == [
        (1, "the receiver answered 413")
    ]

    too_large.clear()
    assert decisis("webhook", "resend", receiver.id, "--json", on=server[0].settings)["sent"] == 1
    assert receiver.messages[-1]["id"] == receiver.tries[0]["id"]
    assert api("views.status")["set_aside"] == []


def test_a_receiver_that_is_gone_hears_nothing_until_a_test_succeeds(server, api, listen):
    receiver = listen("events", respond=lambda _: 410)
    api.record("a")
    eventually(lambda: "webhook test" in (webhook_status(api)["error"] or ""))
    assert len(receiver.tries) == 1
    receiver.respond = lambda _: 200
    decisis("webhook", "test", receiver.id, on=server[0].settings)
    assert receiver.wait_for(2)[1]["data"]["memory_key"] == "decision:a"


def test_retry_after_may_be_a_date():
    assert 3000 < sending._seconds_until(formatdate(time.time() + 3600, usegmt=True)) <= 3600
