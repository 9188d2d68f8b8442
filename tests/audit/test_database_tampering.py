"""Each change to the database, made with its triggers off."""

import threading
from dataclasses import replace

import psycopg
import pytest

from decisis.application.audit.replay import compare_view
from decisis.application.audit.snapshot import settled_snapshot
from decisis.application.audit.stored_log import check_log
from decisis.application.audit.verify import verify_database
from decisis.application.bootstrap import open_ledger
from decisis.formats.audit.checker import Finding
from decisis.formats.audit.trust import Trust
from decisis.projections.catalog import BUILT_IN
from decisis.projections.engine.instances import begin_rebuild
from decisis.projections.runner.status import finish_rebuilds
from tests.audit.support import by_hand, caller, decisis, live_schema, record, write_history

LAST = 14


def replacing(old, new):
    return f"convert_to(replace(convert_from(state, 'UTF8'), '{old}', '{new}'), 'UTF8')"


def finding_after(ledger, statements, view=None, **values):
    """The change is made inside the snapshot, which is rolled back."""
    with settled_snapshot(ledger.runner) as snapshot, pytest.raises(Finding) as caught:
        schemas = {name: instance.schema for name, instance in snapshot.instances.items()}
        snapshot.session.run("SET LOCAL session_replication_role = replica")
        snapshot.session.run(statements.format(**schemas, **values))
        if view:
            compare_view(snapshot, ledger.runner.views[view], lambda *_: None)
        else:
            check_log(snapshot, Trust(), lambda _: None)
    return caught.value


def test_an_untouched_ledger_passes(history):
    ledger, signed = history
    answer = decisis("verify", "--json", "--key", signed["verifier_key"], on=ledger.settings)
    assert (answer["views"], answer["notes"]) == ([view.name for view in BUILT_IN], [])
    assert answer["namespaces"] == [
        {"org": "dev", "namespace": "local", "size": LAST, "root": signed["root"]}
        | {"redacted": 1, "signed_size": LAST}
    ]
    assert not ledger.database.rows("SELECT 1 FROM pg_namespace WHERE nspname LIKE 'decisis_scratch%'")


@pytest.mark.parametrize(
    "change",
    [
        "state = " + replacing('"tester"', '"someone"'),
        "state = " + replacing('"position":', '"agent":"someone","position":'),
        "state = state || ' x'",
        "state = 'rubbish'",
        "topic = 'Other'",
        "at = at + interval '1 microsecond'",
        "originator_id = gen_random_uuid()",
        "originator_version = originator_version + 100",
        "position = 100",
    ],
)
def test_a_changed_event_is_located(history, change):
    for position in range(1, LAST + 1):
        sql = f"UPDATE decisis.events SET {change} WHERE position = {position}"
        assert finding_after(history[0], sql).position == position


def test_changed_or_missing_text_is_located(history):
    for position in (1, 3, 9, LAST):
        for state in (replacing('"salt":"', '"salt":"0'), "decisis.structure_of(state)"):
            sql = f"UPDATE decisis.events SET state = {state} WHERE position = {position}"
            assert finding_after(history[0], sql).position == position


def test_a_dropped_added_or_moved_event_is_located(history):
    make_room = (
        "UPDATE decisis.events SET position = -position - 1 WHERE position > {p};"
        "UPDATE decisis.events SET position = -position WHERE position < 0;"
    )
    instance = (
        "INSERT INTO decisis.events (originator_id, originator_version, topic, state, space, position, at) "
        "SELECT originator_id, 99, topic, {state}, space, {p} + 1, at "
        "FROM decisis.events WHERE position = {p}"
    )
    swap = (
        "UPDATE decisis.events SET position = position - 2 * {p} - 1 WHERE position IN ({p}, {p} + 1);"
        "UPDATE decisis.events SET position = -position WHERE position < 0"
    )
    for p in range(1, LAST + 1):
        assert finding_after(history[0], "DELETE FROM decisis.events WHERE position = {p}", p=p).position == p
        renumbered = replacing(f'"position":{p},', f'"position":{p + 1},')
        assert finding_after(history[0], make_room + instance, p=p, state=renumbered).position == p + 1
        if p < LAST:
            assert finding_after(history[0], swap, p=p).position == p


def test_dropping_the_last_event_and_its_traces_is_caught_by_whatever_is_left(history):
    drop = (
        f"DELETE FROM decisis.events WHERE position = {LAST}; "
        "UPDATE decisis.heads SET (position, at, notification_id) = "
        f"(SELECT position, at, notification_id FROM decisis.events WHERE position = {LAST - 1}); "
    )
    for more, witness in (
        ("DELETE FROM decisis.checkpoints", "view proofs"),
        (f"DELETE FROM {{proofs}}.tree WHERE position = {LAST}", "stored checkpoint"),
    ):
        finding = finding_after(history[0], drop + more)
        assert finding.position == LAST
        assert witness in str(finding)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE decisis.heads SET position = position + 1", "position 15: the event is missing"),
        ("UPDATE decisis.heads SET at = now()", "decisis.heads"),
        ("UPDATE decisis.heads SET namespace = 'other'", "decisis.heads"),
        ("DELETE FROM decisis.heads", "decisis.heads"),
        ("DELETE FROM decisis.heads; DELETE FROM decisis.events", "events are gone"),
        ("UPDATE decisis.events SET space = gen_random_uuid() WHERE position = 4", "position 4"),
        ("UPDATE decisis.events SET notification_id = -1 WHERE position = 4", "position 4"),
        (
            "UPDATE decisis.checkpoints SET note = replace(note, E'\\n14\\n', E'\\n13\\n'), size = 13",
            "pinned key",
        ),
        ("UPDATE {proofs}.tree SET hashes = sha256(hashes) WHERE position = 5", "position 5"),
        ("DELETE FROM {proofs}.tree WHERE position = 5", "position 5"),
    ],
)
def test_what_is_kept_beside_the_log_must_agree_with_it(history, statement, problem):
    assert problem in str(finding_after(history[0], statement))


@pytest.mark.parametrize(
    ("view", "statement", "problem"),
    [
        (
            "graph",
            "UPDATE {graph}.records SET outcome = 'No' WHERE position IN (5, 10)",
            "table records: the row (space dev/local, position 5) differs from the log in outcome",
        ),
        ("graph", "DELETE FROM {graph}.remarks WHERE position = 6", "position 6) is missing"),
        (
            "graph",
            "INSERT INTO {graph}.remarks (space, position, record, at, type, agent, by_proposer) "
            "SELECT space, 99, record, at, type, agent, false FROM {graph}.remarks WHERE position = 6",
            "position 99) does not follow",
        ),
        ("graph", "DROP TABLE {graph}.credits", "table credits: the table is missing"),
        ("graph", "ALTER TABLE {graph}.links ADD extra int", "table links: its columns"),
        ("precedents", "UPDATE {precedents}.frequencies SET count = 9 WHERE term = -1", "term -1) differs"),
        (
            "proofs",
            "UPDATE {proofs}.tree SET hashes = hashes || 'x' WHERE position = 8",
            "position 8) differs",
        ),
        ("vectors", "DELETE FROM {vectors}.backlog WHERE position = 3", "position 3) has no vector"),
        (
            "vectors",
            "INSERT INTO {vectors}.embeddings SELECT space, space, '[1]' FROM decisis.heads",
            "no statement",
        ),
    ],
)
def test_a_view_row_edited_by_hand_is_named(history, view, statement, problem):
    assert problem in str(finding_after(history[0], statement, view))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE decisis.events SET topic = 'Other' WHERE position = 1",
        "UPDATE decisis.events SET state = decisis.structure_of(state) WHERE position = 1",
        "UPDATE decisis.events SET state = state || 'x' WHERE position = 7",
        "DELETE FROM decisis.events WHERE position = 14",
        "TRUNCATE decisis.events",
        "UPDATE decisis.checkpoints SET note = ''",
        "DELETE FROM decisis.checkpoints",
        "TRUNCATE decisis.checkpoints",
    ],
)
def test_postgres_refuses_to_change_history(history, statement):
    with (
        psycopg.connect(history[0].settings.database_url) as connection,
        pytest.raises(psycopg.errors.RaiseException, match="append-only"),
    ):
        connection.execute(statement)


def test_a_history_rewritten_whole_fails_against_a_kept_checkpoint(history, ledger, tmp_path):
    kept = tmp_path / "kept.txt"
    decisis("checkpoint", "--out", kept, on=history[0].settings)
    assert "not here" in decisis("verify", "--checkpoint", kept, on=ledger.settings, status=1)
    write_history(caller(ledger, agent="forger"))
    assert "only consistent with itself" in decisis("verify", on=ledger.settings)
    answer = decisis("verify", "--checkpoint", kept, "--json", on=ledger.settings, status=1)
    assert (answer["ok"], answer["position"]) == (False, 1)
    assert "rewritten" in answer["finding"]


OWN_VIEW = """
from decisis.projections.view import View

class Topics(View):
    name = "topics"
    tables = 'CREATE TABLE "Seen" (t text, detail json)'

    def apply(self, tables, events):
        tables.insert('"Seen"', [{"t": event.topic, "detail": {"by": event.agent}} for event in events])
"""


def test_a_view_of_your_own_is_compared_even_with_no_key(new_settings, tmp_path):
    (file := tmp_path / "topics.py").write_text(OWN_VIEW)
    settings = new_settings()
    with open_ledger(replace(settings, views=(file,))) as ledger:
        write_history(caller(ledger))
        assert "topics" in verify_database(ledger.runner).views
        table = live_schema(ledger, "topics") + '."Seen"'
    with by_hand(settings) as owner:
        owner.execute(f"INSERT INTO {table} SELECT * FROM {table} WHERE t = 'RunBegun'")
    assert "were not compared: topics" in decisis("verify", on=settings, status=1)
    assert "table Seen: the row (RunBegun," in decisis("verify", "--view", file, on=settings, status=1)


@pytest.mark.parametrize("polite_attempts", [3, 0], ids=["as usual", "pausing the writes"])
def test_it_passes_while_writes_redactions_and_rebuilds_go_on(ledger, monkeypatch, polite_attempts):
    monkeypatch.setattr("decisis.application.audit.snapshot._POLITE_ATTEMPTS", polite_attempts)
    call, stop, rounds = caller(ledger), threading.Event(), {"writes": 0, "rebuilds": 0}
    failures = []

    def write():
        record(call, key := f"k{rounds['writes']}")
        call("ledger.checkpoint")
        call("ledger.redact", memory_key=key, reason="Routine")

    def rebuild():
        for name in ("graph", "proofs"):
            begin_rebuild(ledger.database, ledger.runner.views[name])
        finish_rebuilds(ledger.runner, ["graph", "proofs"])

    def repeat(name, work):
        try:
            while not stop.is_set():
                work()
                rounds[name] += 1
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=repeat, args=job) for job in (("writes", write), ("rebuilds", rebuild))]
    for thread in threads:
        thread.start()
    try:
        while min(rounds.values()) < 3 and not failures:
            assert len(verify_database(ledger.runner).views) == len(BUILT_IN)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures
    assert verify_database(ledger.runner).covered[0].redacted == rounds["writes"]
