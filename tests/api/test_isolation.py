"""One org cannot use up what the others need, and every wait has an end."""

import asyncio
import json
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import psycopg
import pytest

from decisis.api.http import health
from decisis.api.web import bodies
from decisis.application import admission
from decisis.application.admission import Limiter
from decisis.domain.errors import RateLimited, Unavailable
from decisis.projections.runner.progress import Progress
from decisis.store.database import READS
from decisis.store.readers import Reader
from tests.conftest import Api, eventually, running
from tests.views.helpers import copy_of, keys_listed


def tenant(ledger, url, org, role="writer"):
    secret = ledger.tokens.create(name=org, org=org, role=role, namespace="main", agent="bot").secret
    api = Api(url, secret)
    api.secret = secret
    return api


@pytest.fixture(scope="module")
def tenants(new_settings):
    with running(new_settings()) as (ledger, api):
        loud, quiet = tenant(ledger, api.url, "loud"), tenant(ledger, api.url, "quiet")
        operations = [{"op": "memory.set", "memory_key": f"k{n}", "value": "." * 60_000} for n in range(100)]
        loud("ledger.batch", operations=operations)
        eventually(lambda: not any(view["lag"] for view in loud("views.status")["views"]))
        yield ledger, loud, quiet


@pytest.fixture
def connect():
    """Begins a request on a socket of its own. It declares `length` bytes, whatever it sends."""
    with ExitStack() as stack:

        def begin(api, op, body=b"", length=None):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect(("127.0.0.1", urlsplit(api.url).port))
            head = f"POST /v1/{op} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.secret}\r\n"
            head += f"Content-Type: application/json\r\nContent-Length: {length or len(body)}\r\n\r\n"
            client.sendall(head.encode() + body)
            return client

        yield begin


def in_flight(ledger):
    return ledger.limiter.used("bytes in flight")


def test_a_declared_body_costs_nothing_until_it_arrives(tenants, connect):
    ledger, loud, quiet = tenants
    for _ in range(20):
        connect(loud, "ledger.batch", length=16 << 20)
    eventually(lambda: in_flight(ledger) == 20 * bodies._REQUEST_BYTES)
    assert quiet("memory.set", memory_key="a", value="v")["position"]
    assert loud("ledger.tally")["position"] == 100


def test_an_org_that_fills_its_share_of_the_bytes_leaves_room_for_another(tenants, connect, monkeypatch):
    ledger, loud, quiet = tenants
    eventually(lambda: not in_flight(ledger))
    monkeypatch.setitem(admission.TOTALS, "bytes in flight", 200_000)
    connect(loud, "ledger.batch", b" " * 90_000, length=1 << 20)
    eventually(lambda: in_flight(ledger) > 90_000)
    assert loud.refused("ledger.tally", 429)["code"] == "RATE_LIMITED"
    assert quiet("memory.set", memory_key="b", value="v")["position"]


def test_a_body_that_stalls_is_refused_and_its_bytes_are_freed(tenants, connect, monkeypatch):
    ledger, loud, _ = tenants
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.2)
    with connect(loud, "ledger.batch", b"{", length=100).makefile("rb") as answer:
        assert answer.readline().split()[1] == b"408"
        assert b"send it again" in answer.read()
    eventually(lambda: not in_flight(ledger))


def test_a_connection_that_never_finishes_its_headers_is_closed(tenants, monkeypatch):
    monkeypatch.setattr(bodies, "TRANSFER_SECONDS", -2)
    with socket.create_connection(("127.0.0.1", urlsplit(tenants[1].url).port), timeout=60) as client:
        client.sendall(b"POST /v1/ledger.tally HTTP/1.1\r\nHost: loc")
        assert client.recv(1) == b""


def test_answers_that_nobody_reads_count_against_their_org_and_are_dropped(tenants, connect, monkeypatch):
    ledger, loud, quiet = tenants
    eventually(lambda: not in_flight(ledger))
    monkeypatch.setitem(admission.TOTALS, "bytes in flight", 20 << 20)
    monkeypatch.setattr(bodies, "STALL_SECONDS", 600)
    clients = [connect(loud, "ledger.events", b"{}") for _ in range(6)]
    statuses = [client.recv(12).split()[1] for client in clients]
    assert b"200" in statuses and b"429" in statuses
    assert 1 << 20 < in_flight(ledger) <= 10 << 20
    assert quiet("ledger.events")["position"] >= 0
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.2)
    eventually(lambda: not in_flight(ledger))


def waiting_for_a_table(ledger):
    return ledger.database.value(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
    )


def test_reads_stuck_on_a_lock_spare_other_orgs_and_end_when_their_clients_leave(tenants, connect):
    ledger, loud, quiet = tenants
    with psycopg.connect(ledger.database.url) as vacuum:
        vacuum.execute(f"LOCK TABLE {copy_of(ledger, 'graph').schema}.records")
        clients = [connect(loud, "decision.list", b"{}") for _ in range(30)]
        eventually(lambda: waiting_for_a_table(ledger) >= 2)
        assert quiet("ledger.events")["position"] >= 0
        assert quiet.http.get("/readyz").status_code == 200
        for client in clients:
            client.close()
        eventually(lambda: not waiting_for_a_table(ledger) and not in_flight(ledger), seconds=20)


def test_a_long_poll_ends_when_its_client_leaves(tenants, connect):
    ledger, loud, _ = tenants
    client = connect(loud, "ledger.events", json.dumps({"after": 100, "wait_s": 60}).encode())
    eventually(lambda: ledger.limiter.used("long polls open"))
    client.close()
    eventually(lambda: not ledger.limiter.used("long polls open"), seconds=30)


def test_closing_cancels_a_read_that_is_stuck(new_settings):
    with ExitStack() as later, ThreadPoolExecutor(1) as pool:
        with running(new_settings()) as (ledger, api):
            api.record("a")
            assert keys_listed(api) == {"a"}
            vacuum = later.enter_context(psycopg.connect(ledger.database.url))
            vacuum.execute(f"LOCK TABLE {copy_of(ledger, 'graph').schema}.records")
            stuck = pool.submit(ledger.call, "decision.list", {})
            eventually(lambda: waiting_for_a_table(ledger))
        with pytest.raises(Unavailable, match="cancelled"):
            stuck.result(20)


def test_each_token_has_a_rate_limit_of_its_own(new_settings):
    with running(new_settings(rate_limit=0.01)) as (ledger, api):
        one, other = tenant(ledger, api.url, "acme"), tenant(ledger, api.url, "acme")
        one("views.status")
        refused = one.post("memory.set", memory_key="a", value="v")
        assert (refused.status_code, 50 < int(refused.headers["retry-after"]) <= 100) == (429, True)
        assert other("views.status")["position"] == 0


def test_readyz_says_no_to_a_read_only_database_a_silent_one_and_a_stopping_server(own, monkeypatch):
    ledger, api = own

    def readiness():
        answer = api.http.get("/readyz").json()
        return answer.get("status") or answer["detail"]["message"]

    with psycopg.connect(ledger.database.url, autocommit=True) as admin:
        name = admin.info.dbname
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s AND pid <> pg_backend_pid()",
            [name],
        )
        eventually(lambda: "read-only" in readiness())
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        eventually(lambda: readiness() == "ready")
        with admin.transaction(), monkeypatch.context() as patch:
            patch.setattr(health, "READY_SECONDS", 0.2)
            admin.execute("LOCK TABLE decisis.view_copies")
            assert "did not answer" in readiness()
    eventually(lambda: readiness() == "ready")
    ledger.begin_closing()
    assert "stopping" in readiness()


def test_however_many_orgs_take_all_they_can_a_newcomer_finds_room():
    limiter = Limiter()
    for org in "abcde":
        with pytest.raises(RateLimited):
            while True:
                limiter.take(org, "writes waiting", 20)
    limiter.take("newcomer", "writes waiting", 200)


def test_one_org_cannot_run_enough_requests_to_take_every_connection():
    assert admission.SLOTS["reads"][0] + admission.SLOTS["long work"][0] < READS.size
    assert all(contended <= alone for alone, contended in admission.SLOTS.values())


def test_an_org_waits_behind_itself_alone_and_a_sleeping_request_makes_room(monkeypatch):
    monkeypatch.setitem(admission.SLOTS, "reads", (2, 2))
    monkeypatch.setattr(admission, "QUEUED", 3)
    limiter, go = Limiter(), threading.Event()
    submit = partial(limiter.submit, "reads")
    asleep = [submit(Reader("loud"), "a", lambda: Progress().wait_until(go.is_set, 60)) for _ in range(3)]
    assert submit(Reader("loud"), "b", lambda: "room").result(60) == "room"
    busy = [submit(Reader("busy"), "a", go.wait) for _ in range(5)]
    with pytest.raises(RateLimited):
        submit(Reader("busy"), "a", go.wait)
    assert submit(Reader("quiet"), "a", lambda: "served").result(60) == "served"
    go.set()
    assert all(future.result(60) for future in asleep + busy)
    limiter.close(5)


def test_requests_that_wake_together_still_keep_to_their_orgs_slots():
    limiter, progress, go, awake, most = Limiter(), Progress(), threading.Event(), set(), []

    def request(number):
        progress.wait_until(go.is_set, 60)
        awake.add(number)
        time.sleep(0.005)
        most.append(len(awake))
        awake.remove(number)

    futures = [limiter.submit("reads", Reader("loud"), "a", partial(request, number)) for number in range(40)]
    limiter.submit("reads", Reader("loud"), "a", go.set).result(60)
    progress.announce()
    assert [future.result(60) for future in futures] == [None] * 40
    assert max(most) <= admission.SLOTS["reads"][0]
    limiter.close(5)


def test_an_orgs_writes_take_turns_only_while_another_org_is_calling(monkeypatch):
    usual, crowd = sys.getswitchinterval(), Limiter()

    async def most_at_once(org):
        under_way, seen = set(), []

        async def write(number):
            crowd.note_request(org)
            async with crowd.write_slot(org):
                under_way.add(number)
                await asyncio.sleep(0)
                seen.append(len(under_way))
                under_way.remove(number)

        await asyncio.gather(*map(write, range(20)))
        return max(seen)

    async def story():
        assert await most_at_once("loud") == 20
        crowd.note_request("quiet")
        assert await most_at_once("loud") == admission.WRITE_SLOTS
        assert sys.getswitchinterval() == pytest.approx(admission.SWITCH_SECONDS, rel=0.01)
        monkeypatch.setattr(admission, "CONTENTION_SECONDS", 0)
        assert await most_at_once("quiet") == 20
        assert sys.getswitchinterval() == pytest.approx(usual, rel=0.01)

    monkeypatch.setattr(admission, "CONTENTION_SECONDS", 3600)
    asyncio.run(story())
