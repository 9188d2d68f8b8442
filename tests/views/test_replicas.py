"""Reads go to a real streaming replica when it is level, and to the primary when it is behind or down."""

from contextlib import contextmanager

import pytest

from benchmarks.harness import Postgres
from benchmarks.standby import streaming_replica
from decisis.application.settings import LedgerSettings
from decisis.domain import keys
from decisis.store.embedded import EmbeddedPostgres
from tests.conftest import eventually, running
from tests.processes import decisis
from tests.views.helpers import keys_listed

SPACE = keys.space_id("dev", "local")


@pytest.fixture(scope="module")
def replicated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("primary")
    with (
        EmbeddedPostgres(folder) as url,
        streaming_replica(Postgres(url), tmp_path_factory.mktemp("standby")) as (standby, replica),
    ):
        absent = f"host={tmp_path_factory.mktemp('nobody')} dbname=none"
        with running(LedgerSettings(url, folder, replica_urls=(absent, replica.url))) as (ledger, api):
            api.record("first")
            yield ledger, api, standby, replica


def is_standby(context):
    return context.value("SELECT pg_is_in_recovery()")


def reads_from_the_replica(ledger):
    return ledger.read(SPACE, ["graph", "precedents", "vectors"], is_standby)


@contextmanager
def paused(replica):
    replica.execute("SELECT pg_wal_replay_pause()")
    eventually(lambda: replica.execute("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
    try:
        yield
    finally:
        replica.execute("SELECT pg_wal_replay_resume()")


def test_a_level_replica_gives_the_answers_of_the_primary_and_status_names_one_that_is_down(replicated, monkeypatch):
    ledger, api, _, _ = replicated
    eventually(lambda: not api("views.status")["pending_embeddings"] and reads_from_the_replica(ledger))

    def answers():
        return [
            api("decision.get", memory_key="first"),
            api("decision.list", as_of=1),
            api("decision.precedents", query="Question first"),
            api("decision.review"),
            api("ledger.checkpoint"),
        ]

    from_the_replica = answers()
    [row] = [row for row in api("views.status")["workers"] if row["name"] == "replicas"]
    assert row["error"] == "1 of 2 cannot serve reads"
    monkeypatch.setattr(ledger.replicas, "open_read_context", lambda *_: None)
    assert answers() == from_the_replica


def test_every_read_sees_the_write_before_it(replicated):
    _, api, _, _ = replicated
    for n in range(15):
        written = api.record("changing", outcome=f"Answer {n}")
        answer = api("decision.list", limit=1)
        assert (answer["stale"], answer["decisions"][0]["record_id"]) == (False, written["record_id"])


def test_a_replica_that_is_behind_is_passed_over_even_for_the_past(replicated):
    ledger, api, _, replica = replicated
    position = api.record("secret", reasoning="hunter2")["position"]
    eventually(lambda: reads_from_the_replica(ledger))
    with paused(replica):
        api.within(namespace="elsewhere").record("a")
        assert reads_from_the_replica(ledger)
        api("ledger.redact", memory_key="decision:secret", reason="A password")
        assert not reads_from_the_replica(ledger)
        assert "hunter2" not in api.post("decision.list", as_of=position).text
    eventually(lambda: reads_from_the_replica(ledger))


def test_a_replica_that_dies_under_a_read_fails_no_read_and_is_used_again_once_it_is_back(replicated):
    ledger, api, standby, _ = replicated
    eventually(lambda: reads_from_the_replica(ledger))

    def stop_it_and_ask(context):
        standby.release()
        return is_standby(context)

    assert ledger.read(SPACE, ["graph"], stop_it_and_ask) is False
    api.record("meanwhile")
    assert "meanwhile" in keys_listed(api)
    assert api.http.get("/readyz").status_code == 200
    standby.acquire()
    eventually(lambda: reads_from_the_replica(ledger))


def test_a_replica_needs_a_primary_to_be_named(tmp_path):
    refused = decisis("serve", "--replica-url", f"host={tmp_path}", "--data-dir", tmp_path)
    assert (refused.returncode, "needs --database-url" in refused.stderr) == (2, True)
