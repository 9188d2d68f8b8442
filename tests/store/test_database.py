"""The pools: who may hold what, and what each kind of outage looks like."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from benchmarks.proxy import Proxy
from decisis.domain.errors import Unavailable
from decisis.store import database as pools
from decisis.store import group_commit, watchdog
from decisis.store.database import READS, STALL_SECONDS, WRITES, Database, Pool
from decisis.store.mapper import to_event
from decisis.store.readers import Cancelled, Reader
from decisis.store.stream_cache import StreamCache
from tests.conftest import eventually, running

SLEEPERS = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"


@contextmanager
def opened(url, **options):
    with closing(Database(url, **options)) as database:
        database.open()
        yield database


def alter(url, setting):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as admin:
        admin.execute(f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} {setting}")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid() AND %s",
            [setting.startswith("SET")],
        )


def read_as(reader, database, sql):
    with reader:
        return database.value(sql)


def test_reads_leave_the_other_pools_alone(new_settings):
    with opened(new_settings().database_url) as database, ExitStack() as held:
        with Reader("greedy"):
            for _ in range(READS.size):
                held.enter_context(database.session())
        assert database.value("SELECT 2", pool=WRITES) == database.value("SELECT 2") == 2
        database.check_health()


def test_cancelling_a_read_stops_its_statement_in_postgres(new_settings):
    reader = Reader("acme")
    with opened(new_settings().database_url) as database, ThreadPoolExecutor(1) as threads:
        read = threads.submit(read_as, reader, database, "SELECT pg_sleep(600)")
        eventually(lambda: database.value(SLEEPERS))
        reader.cancel()
        assert isinstance(read.exception(20), Cancelled)
        eventually(lambda: not database.value(SLEEPERS), 10)
        with pytest.raises(Cancelled):
            read_as(reader, database, "SELECT 1")
        assert read_as(Reader("acme"), database, "SELECT 1") == 1


def test_a_statement_past_its_pool_s_deadline_is_ended(new_settings, monkeypatch):
    hasty = Pool("hasty", 1, statement_seconds=0.2)
    monkeypatch.setattr(pools, "POOLS", (hasty,))
    with opened(new_settings().database_url) as database, pytest.raises(Unavailable, match="too long"):
        database.value("SELECT pg_sleep(600)", pool=hasty)


def test_a_frozen_postgres_is_told_from_a_slow_statement_and_is_used_again_once_it_thaws(new_settings, monkeypatch):
    monkeypatch.setattr(watchdog, "SUSPECT_SECONDS", 0.1)
    monkeypatch.setattr(watchdog, "PROBE_SECONDS", 2)
    with Proxy(new_settings().database_url) as proxy, opened(proxy.url) as database:
        assert database.value("SELECT 1 FROM pg_sleep(2.6)") == 1
        with proxy.frozen():
            with pytest.raises(Unavailable, match="does not answer"):
                database.value("SELECT 1")
            with pytest.raises(Unavailable):
                database.check_health()
        eventually(lambda: database.reachable)
        assert database.value("SELECT 1") == 1


def test_a_replica_that_is_down_opens_and_reports_itself(tmp_path):
    with opened(f"host={tmp_path}", replica=True) as replica, pytest.raises(Unavailable, match="not reachable"):
        replica.check_health()


def test_writes_get_503_while_the_database_is_read_only_and_succeed_once_it_is_not(own):
    ledger, api = own
    api.record("before")
    alter(ledger.database.url, "SET default_transaction_read_only = on")
    write = {"agent": "a", "memory_key": "k", "value": "v"}
    assert "read-only" in api.refused("memory.set", 503, **write)["message"]
    with pytest.raises(Unavailable, match="read-only"):
        ledger.database.check_health()
    alter(ledger.database.url, "RESET default_transaction_read_only")
    assert api("memory.set", **write)["position"] == 2
    eventually(lambda: api.http.get("/readyz").status_code == 200)


def give_a_long_history(api, outcomes):
    api.record("hot")
    outcome = {"op": "decision.outcome", "memory_key": "hot", "realized_outcome": "Fine"}
    api("ledger.batch", operations=[outcome] * outcomes)


def test_a_read_only_spell_does_not_make_each_write_read_its_history_again(own, monkeypatch):
    ledger, api = own
    give_a_long_history(api, 100)
    decoded = []
    monkeypatch.setattr(group_commit, "to_event", lambda entry: decoded.append(entry) or to_event(entry))
    alter(ledger.database.url, "SET default_transaction_read_only = on")
    api.refused("decision.outcome", 503, memory_key="hot", realized_outcome="Refused")
    alter(ledger.database.url, "RESET default_transaction_read_only")
    assert api("decision.outcome", memory_key="hot", realized_outcome="Taken")["position"] == 102
    assert decoded == []


def test_a_history_that_takes_longer_to_decode_than_a_lock_may_idle_can_still_be_added_to(own, monkeypatch):
    ledger, api = own
    give_a_long_history(api, 59)
    monkeypatch.setattr(ledger.writer, "_cache", StreamCache())
    monkeypatch.setattr(group_commit, "_EVENTS_BETWEEN_PINGS", 5)
    monkeypatch.setattr(group_commit, "to_event", lambda entry: time.sleep(STALL_SECONDS / 50) or to_event(entry))
    assert api("decision.outcome", memory_key="hot", realized_outcome="Taken")["position"] == 61


def test_a_full_disk_is_named_in_the_answer_and_in_the_log(own, caplog):
    ledger, api = own
    with ledger.database.session() as session:
        session.run(
            """CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               RAISE 'could not extend file: No space left on device' USING ERRCODE = 'disk_full'; END $$;
               CREATE TRIGGER full_disk BEFORE INSERT ON decisis.events EXECUTE FUNCTION fill()"""
        )
    with caplog.at_level(logging.WARNING):
        refusal = api.refused("memory.set", 503, agent="a", memory_key="k", value="v")
    assert "disk is full" in refusal["message"]
    assert "No space left on device" in caplog.text


def test_pgvector_may_be_in_a_schema_off_the_search_path(new_settings):
    settings = new_settings(migrated=False)
    with psycopg.connect(settings.database_url, autocommit=True) as admin:
        admin.execute('CREATE SCHEMA "Extensions"; CREATE EXTENSION vector SCHEMA "Extensions"')
    with running(settings) as (_, api):
        api.record("cache", scenario="Which cache holds the sessions?")
        found = api("decision.precedents", query="where is login state kept")
    assert "decision:cache" in str(found)
    assert not found.get("warnings")
