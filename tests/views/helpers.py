"""Holding locks, comparing copies, and steady load."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from decisis.projections.engine.instances import all_instances, find
from decisis.store.locks import lock_statement
from tests.conftest import eventually


def copy_of(ledger, name, state="live"):
    return find(all_instances(ledger.database), name, state)


def settled(ledger):
    """Wait until no rebuild is under way and the replaced copies are gone."""
    eventually(lambda: all(instance.state == "live" for instance in all_instances(ledger.database)))


def status_of(api, name):
    return next(view for view in api("views.status")["views"] if view["name"] == name)


def types_in_log(api):
    return [event["type"] for event in api("ledger.events", limit=1000)["events"]]


def keys_listed(api):
    answer = fresh(api, "decision.list", limit=1000)
    return {decision["memory_key"].removeprefix("decision:") for decision in answer["decisions"]}


def fresh(api, op, **body):
    """On a crowded machine a view may take longer than a read waits."""
    return eventually(lambda: not (answer := api(op, **body))["stale"] and answer)


def rows_of(ledger, instance):
    """Every row of a copy that follows from the log alone, by table."""
    database, skipped = ledger.database, ledger.runner.views[instance.name].unverified
    tables = database.value("SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = %s", [instance.schema])
    return {
        table: database.value(f"SELECT ARRAY(SELECT t::text FROM {instance.schema}.{table} t ORDER BY 1)")
        for table in tables
        if table not in skipped
    }


@contextmanager
def holding(ledger, lock):
    """Hold one of the ledger's locks in an open transaction, as a busy process would."""
    with psycopg.connect(ledger.database.url) as connection:
        connection.execute(lock_statement(lock))
        connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        done = threading.Event()

        def keep_talking():
            while not done.wait(0.2):
                connection.execute("SELECT 1")

        with ThreadPoolExecutor(1) as pool:
            pool.submit(keep_talking)
            try:
                yield
            finally:
                done.set()


def lock_waiters(ledger, lock):
    return ledger.database.value(
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = %s "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        [lock],
    )


@contextmanager
def steadily(*tasks, pause=0.005):
    """Call each task with 0, 1, 2… on a thread of its own. A task's failure fails the block."""
    done = threading.Event()

    def repeat(task):
        for turn in itertools.count():
            task(turn)
            if done.wait(pause):
                return

    with ThreadPoolExecutor(len(tasks)) as pool:
        loops = [pool.submit(repeat, task) for task in tasks]
        try:
            yield
        finally:
            done.set()
        for loop in loops:
            loop.result()


def record_many(api, count, prefix="bulk"):
    said = {"op": "decision.record", "category": "test", "reasoning": "Because", "outcome": "Yes"}
    operations = [said | {"memory_key": f"{prefix}{n}", "scenario": f"Question {prefix} {n}"} for n in range(count)]
    return api("ledger.batch", agent="tester", operations=operations)


@contextmanager
def damaged(settings, position):
    """Make an event unreadable, as only the database's owner could. Yields what mends it."""
    with psycopg.connect(settings.database_url, autocommit=True) as owner:
        owner.execute("SET session_replication_role = replica")  # the log's triggers stay silent
        [state] = owner.execute("SELECT state FROM decisis.events WHERE position = %s", [position]).fetchone()
        update = "UPDATE decisis.events SET state = %s WHERE position = %s"
        owner.execute(update, [b"not an event", position])
        yield lambda: owner.execute(update, [state, position])
