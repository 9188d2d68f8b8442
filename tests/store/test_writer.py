"""The writer, against transactions held open and connections cut at the worst moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from benchmarks.proxy import Proxy, lose_answer, lose_commit
from decisis.domain.errors import LedgerError, NotFound
from decisis.domain.keys import space_id
from decisis.domain.outcomes import RealizeOutcome
from decisis.domain.values import Author
from decisis.store.locks import WRITE_LOCK, lock_statement
from decisis.store.namespace_locks import lock_key
from decisis.store.submissions import CommandEnvelope, Submission
from tests.conftest import eventually, running
from tests.views.helpers import holding, lock_waiters, types_in_log

OUTCOME = {"memory_key": "decision:a", "realized_outcome": "It held"}


@pytest.fixture(scope="module")
def proxied(new_settings):
    settings = new_settings()
    with Proxy(settings.database_url) as proxy, running(replace(settings, database_url=proxy.url)) as pair:
        yield proxy, *pair


@pytest.fixture
def behind_proxy(proxied, request):
    proxy, ledger, api = proxied
    api = api.within(namespace=request.node.name.replace("[", "_").strip("]"))
    api.record("a")
    return proxy, ledger, api


@pytest.mark.parametrize("fault", [lose_answer, lose_commit])
def test_a_write_cut_off_at_its_commit_is_recorded_once(behind_proxy, fault):
    proxy, _, api = behind_proxy
    sprung = proxy.at_commit(fault)
    assert api("decision.outcome", **OUTCOME)["position"] == 2
    assert sprung.wait(60)
    assert types_in_log(api) == ["DecisionRecorded", "OutcomeRealized"]


def test_a_commit_that_lands_after_its_connection_was_lost_is_not_doubled(behind_proxy):
    proxy, ledger, api = behind_proxy

    def deliver_late(link, commit):
        link.cut_client()
        namespace_lock = lock_key(space_id("dev", api.identity["namespace"])) % 2**32
        eventually(lambda: lock_waiters(ledger, namespace_lock))  # the writer is already trying again
        lose_answer(link, commit)
        eventually(lambda: not lock_waiters(ledger, namespace_lock))

    sprung = proxy.at_commit(deliver_late)
    assert api("decision.outcome", **OUTCOME)["position"] == 2
    assert sprung.wait(60)
    assert types_in_log(api) == ["DecisionRecorded", "OutcomeRealized"]


def test_a_write_left_in_doubt_is_replayed_under_its_idempotency_key(behind_proxy):
    proxy, _, api = behind_proxy

    def commit_then_vanish(link, commit):
        proxy.refusing = True
        proxy.cut_all(sparing=link)
        lose_answer(link, commit)

    proxy.at_commit(commit_then_vanish)
    key = {"Idempotency-Key": "once"}
    try:
        assert "may or may not" in api.refused("decision.outcome", 503, headers=key, **OUTCOME)["message"]
    finally:
        proxy.refusing = False
    eventually(lambda: api.http.get("/readyz").status_code == 200)
    again = api.post("decision.outcome", headers=key, **OUTCOME)
    assert (again.json()["position"], again.headers["x-idempotent-replay"]) == (2, "true")
    assert types_in_log(api) == ["DecisionRecorded", "OutcomeRealized"]


def test_writes_and_views_go_on_when_every_connection_is_dropped(behind_proxy):
    proxy, _, api = behind_proxy
    for key in "bcd":
        proxy.cut_all()
        api.record(key)
        proxy.cut_all()
        assert eventually(lambda key=key: api.post("decision.get", memory_key=key).status_code == 200)
    assert types_in_log(api) == ["DecisionRecorded"] * 4


def test_while_the_database_is_down_requests_get_503_and_then_it_recovers(behind_proxy):
    proxy, _, api = behind_proxy
    proxy.refusing = True
    proxy.cut_all()
    try:
        answers = [
            api.post("decision.outcome", **OUTCOME),
            api.post("decision.get", memory_key="a"),
            api.post("decision.precedents", query="a"),
            api.post("views.status"),
            api.http.get("/readyz"),
        ]
        assert api.http.get("/healthz").status_code == 200
    finally:
        proxy.refusing = False
    for answer in answers:
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        assert "database" in answer.json()["detail"]["message"]
    eventually(lambda: api.http.get("/readyz").status_code == 200)
    api("decision.outcome", **OUTCOME)
    assert types_in_log(api) == ["DecisionRecorded", "OutcomeRealized"]


class Faulty(RealizeOutcome):
    def decide(self, context):
        raise RuntimeError("a bug in one command")


@contextmanager
def sharing_a_commit(ledger, api):
    """What is submitted inside waits behind a write that is stuck on the lock."""
    with ThreadPoolExecutor(1) as pool:
        with holding(ledger, WRITE_LOCK):
            first = pool.submit(api.record, "first")
            eventually(lambda: lock_waiters(ledger, WRITE_LOCK))
            author = Author("dev", api.identity["namespace"], "tester", "-", "-")
            yield lambda command: ledger.writer.submit(Submission([CommandEnvelope(command, author, 100)]))
        first.result()


def test_a_refused_command_does_not_fail_those_that_share_its_commit(behind_proxy):
    _, ledger, api = behind_proxy
    sizes = []
    ledger.commit_listeners.append(sizes.append)
    with sharing_a_commit(ledger, api) as submit:
        jobs = [submit(RealizeOutcome(f"decision:{key}", "It held")) for key in ("a", "absent", "first")]
    before, refused, after = (submission.result(60).results[0] for submission in jobs)
    assert sizes == [1, 3]
    assert isinstance(refused, NotFound)
    assert (before["position"], after["position"]) == (3, 4)


def test_a_command_that_crashes_does_not_fail_those_that_share_its_commit(behind_proxy):
    _, ledger, api = behind_proxy
    with sharing_a_commit(ledger, api) as submit:
        jobs = [submit(kind("decision:a", "It held")) for kind in (RealizeOutcome, Faulty, RealizeOutcome)]
    with pytest.raises(LedgerError, match="RuntimeError"):
        jobs[1].result(60)
    assert [jobs[i].result(60).results[0]["position"] for i in (0, 2)] == [3, 4]


def test_a_holder_of_the_write_lock_that_stalls_in_mid_statement_is_evicted(behind_proxy):
    _, ledger, api = behind_proxy
    stalled = psycopg.connect(ledger.database.url)
    stalled.execute(lock_statement(WRITE_LOCK))
    stalled.execute("CREATE TEMP TABLE unfinished (n int)")
    # Postgres now waits for its client with no timeout running.
    stalled.pgconn.exec_(b"COPY unfinished FROM STDIN")
    assert api("decision.outcome", **OUTCOME)["position"] == 2
    stalled.close()


def test_a_database_s_own_defaults_weaken_neither_the_order_nor_the_durability_of_writes(new_settings):
    settings = new_settings()
    name = conninfo_to_dict(settings.database_url)["dbname"]
    with psycopg.connect(settings.database_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
        admin.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
    with running(settings) as (ledger, one), running(settings) as (_, other), ThreadPoolExecutor(2) as pool:
        with holding(ledger, WRITE_LOCK):
            writes = [pool.submit(api.record, key) for api, key in ((one, "a"), (other, "b"))]
            namespace_lock = lock_key(space_id("dev", "local")) % 2**32
            eventually(lambda: lock_waiters(ledger, WRITE_LOCK) + lock_waiters(ledger, namespace_lock) == 2)
        assert {write.result()["position"] for write in writes} == {1, 2}
        with ledger.database.atomic() as session:
            ledger.log.lock(session)
            assert session.value("SHOW synchronous_commit") == "on"
