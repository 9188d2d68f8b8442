"""A small history with every type of event, and ways to run the audit commands on it."""

import io
import json
from contextlib import contextmanager

import psycopg
from click.testing import CliRunner

from decisis.api.cli.exports.log import write_export
from decisis.api.cli.group import cli
from decisis.application.connection import LocalConnection
from decisis.formats.audit.reader import ExportReader

_NO_SETTINGS = dict.fromkeys(("DECISIS_URL", "DECISIS_TOKEN", "DECISIS_NAMESPACE", "DECISIS_ORG"))


def caller(ledger, **identity):
    return LocalConnection(ledger, {"agent": "tester"} | identity).call


def record(call, key, **fields):
    said = {"category": "storage", "scenario": f"Question {key}", "reasoning": "Because", "outcome": "Yes"}
    return call("decision.record", memory_key=key, **said | fields)


def write_history(call):
    call("memory.set", memory_key="load", value="About 900 writes a second", confidence=1e-7)
    call("run.begin", run_id="sizing", goal="Size the store")
    record(call, "store", scenario="Which store?", outcome="Postgres", premises=["load"], run_id="sizing")
    call("run.complete", run_id="sizing", memories_used=["load"])
    record(call, "pool", caused_by=["store"], confidence=1.0, reasoning='Naïve "pools"\n\u2028 leak 🚰')
    call("decision.outcome", memory_key="store", realized_outcome="It held", success=True)
    record(call, "login", reasoning="The password is hunter2", confidence=0.8, tags=["access"])
    call("memory.link", from_key="load", to_key="decision:pool", relation="influenced", edge_id="hint")
    call("ledger.redact", memory_key="login", reason="It held a password")
    record(call, "bouncer", supersedes=["pool"], influenced_by=["store"], alternatives=["No pool"])
    call("memory.link", from_key="store", to_key="bouncer", relation="influenced", tombstone=True)
    call("memory.delete", memory_key="load", reason="Out of date")
    call("decision.reaffirm", memory_key="store", note="Still right")
    return call("ledger.checkpoint")


def export_bytes(connection, places=({},)):
    out = io.BytesIO()
    write_export(connection, list(places), out)
    return out.getvalue()


def check_export(content, trust=None):
    reader = ExportReader(io.BytesIO(content), trust)
    reader.check()
    return reader


def decisis(*arguments, on=None, status=0):
    """`on` is the settings of a ledger."""
    place = ["--database-url", on.database_url, "--data-dir", on.data_dir] if on else []
    result = CliRunner().invoke(cli, [*map(str, [*arguments, *place])], env=_NO_SETTINGS, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@contextmanager
def by_hand(settings):
    """The database's owner, who can turn its triggers off."""
    with psycopg.connect(settings.database_url) as connection:
        connection.execute("SET session_replication_role = replica")
        yield connection


def live_schema(ledger, view):
    sql = "SELECT schema FROM decisis.view_copies WHERE name = %s AND state = 'live'"
    return ledger.database.value(sql, [view])


def write_cases_and_proposals(call):
    """Every type of event that `write_history` lacks, with text of each kind."""
    said = {"category": "refunds", "scenario": "Which limit?", "reasoning": "Margins", "memory_key": "limit"}
    call("decision.record", **said, outcome="300", user_id="manager", session_id="s1")
    for outcome, closing in (("500", "reject"), ("400", "withdraw"), ("100", "accept")):
        proposed = call("decision.propose", **said, outcome=outcome)
        call(f"decision.{closing}", proposal_id=proposed["proposal_id"], reason="Talked over")
    call("decision.revert", memory_key="limit", reason="Too strict")
    call("decision.amend", memory_key="limit", tags=["policy"], review_by="2040-01-01")
    for customer, amount in (("ann@example.com", 250.0), ("bob@example.com", 1e-7)):
        attributes = {"amount": amount, "gold": True, "größe": "L", "count": 2}
        case = {"user_id": customer, "attributes": attributes, "trace_id": "t1", "one_off": True, "premises": ["limit"]}
        record(call, customer[:3], category="refunds", **case)
        call("decision.outcome", memory_key=customer[:3], realized_outcome="Paid", success=True, metrics={"days": 1.5})
    kept = call("ledger.checkpoint")
    call("decision.reaffirm", memory_key="limit", seen=kept["size"], reasons=["outcome_overdue"])
    call("ledger.redact", memory_key="bob", reason="Asked for")
    return kept
