"""The example of docs/following.md, run as a user's own process under a role that may only read the log."""

import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from eventsourcing.persistence import MapperDeserialisationError, StoredEvent
from psycopg.conninfo import conninfo_to_dict

from decisis.store.mapper import EventMapper
from tests.conftest import eventually
from tests.processes import environment

[EXAMPLE] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/following.md").read_text(), re.S)
LISTENERS = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND query LIKE 'LISTEN%%'"


def test_the_library_s_stock_recorder_follows_the_log_and_gets_our_events(own, tmp_path):
    ledger, api = own
    role, given = "follower_" + uuid4().hex, conninfo_to_dict(ledger.database.url)
    with ledger.database.session() as session:
        session.run(f"CREATE ROLE {role} LOGIN")
        session.run(f"GRANT USAGE ON SCHEMA decisis TO {role}; GRANT SELECT ON decisis.events TO {role}")
    where = {"PGHOST": given["host"], "PGPORT": given["port"], "PGDATABASE": given["dbname"]}
    env, printed = environment(**where, PGUSER=role, PGPASSWORD="unused"), tmp_path / "printed"
    api.record("queue")
    with printed.open("w") as out, subprocess.Popen([sys.executable, "-c", EXAMPLE], env=env, stdout=out) as follower:
        try:
            eventually(lambda: follower.poll() or (printed.read_text() and ledger.database.value(LISTENERS, [role])))
            api("decision.outcome", memory_key="queue", realized_outcome="It held")
            eventually(lambda: follower.poll() or printed.read_text().count("\n") == 2)
        finally:
            follower.kill()
    assert printed.read_text() == "1 DecisionRecorded decision:queue\n2 OutcomeRealized decision:queue\n"


def test_the_recorder_s_own_methods_work_on_our_connections(own):
    ledger, api = own
    api.record("a")
    log = ledger.log
    [notification] = log.select_notifications(1, 10)
    assert EventMapper().to_domain_event(notification).memory_key == "decision:a"
    assert [it.state for it in log.select_events(notification.originator_id)] == [notification.state]
    with ledger.database.atomic() as session:
        log.track(session, "mine", 1)
        raise psycopg.Rollback
    assert (log.max_notification_id(), log.max_tracking_id("mine")) == (1, None)


def test_an_event_that_cannot_be_read_is_named_without_its_text():
    stored = StoredEvent("abc", 3, "MemorySet", b'{"type":"MemorySet","v":1,"position":"secret"}')
    with pytest.raises(MapperDeserialisationError, match="version 3 of stream abc") as caught:
        EventMapper().to_domain_event(stored)
    assert "secret" not in str(caught.value)
