"""What earlier releases wrote. The files under fixtures/format-*/ are never changed or made again."""

import json
from pathlib import Path

import psycopg
import pytest

from decisis.application.bootstrap import open_database, open_ledger
from decisis.domain import upcasting
from decisis.domain.errors import PreconditionFailed
from decisis.domain.events import EVENT_TYPES, Deleted
from decisis.domain.serialization import deserialize
from decisis.store.database import Database
from decisis.store.migrate import migrate, migrations
from tests.audit.support import caller, decisis

FIXTURES = Path(__file__).parents[1] / "fixtures"
FROZEN = FIXTURES / "format-1"
STORED = [
    json.loads(line)
    for file in sorted(FIXTURES.glob("format-*/events.jsonl"))
    for line in file.read_bytes().splitlines()
]


def test_every_type_and_version_of_event_has_a_frozen_example():
    structures = [json.loads(stored["state"].partition("\n")[0]) for stored in STORED]
    assert {(structure["type"], structure["v"]) for structure in structures} == {
        (topic, version) for topic, kind in EVENT_TYPES.items() for version in range(1, kind.schema_version + 1)
    }


def test_frozen_events_read_as_they_did():
    for stored in STORED:
        event = deserialize(stored["state"].encode())
        read = event.model_dump(mode="json") | {"signed_identity": "user_id" in event.signed}
        assert {name: read[name] for name in stored["read_as"]} == stored["read_as"]
        assert event.stream_id == stored["stream"]


def test_the_frozen_export_verifies_restores_and_answers(new_settings):
    settings, key = new_settings(), (FROZEN / "verifier-key.txt").read_text()
    trusting = ["--checkpoint", FROZEN / "checkpoint.txt", "--key", key]
    [exported] = decisis("verify", FROZEN / "export.jsonl", *trusting, "--json")["namespaces"]
    assert (exported["size"], exported["redacted"]) == (14, 1)
    decisis("restore", FROZEN / "export.jsonl", *trusting, on=settings)
    decisis("verify", *trusting, on=settings)
    with open_ledger(settings) as ledger:
        call = caller(ledger, agent="")
        assert call("ledger.checkpoint")["root"] == exported["root"]
        rows = call("decision.list", status="any")["decisions"]
        assert {row["memory_key"]: (row["status"], row["outcome"]) for row in rows} == {
            "decision:store": ("active", "Postgres"),
            "decision:pool": ("superseded", "Yes"),
            "decision:login": ("active", ""),
            "decision:bouncer": ("active", "Yes"),
        }
        assert not call("memory.get", memory_key="load")["found"]
        assert call("memory.get", memory_key="load", as_of=1)["value"] == "About 900 writes a second"


def test_the_frozen_cases_and_proposals_verify_restore_and_answer(new_settings, tmp_path):
    settings, frozen = new_settings(), FIXTURES / "format-2"
    trusting = ["--checkpoint", frozen / "checkpoint.txt", "--key", (frozen / "verifier-key.txt").read_text()]
    bundle = decisis("verify", frozen / "bundle.jsonl", *trusting, "--html", tmp_path / "page.html", "--json")
    assert (bundle["decisions"], bundle["redacted"]) == (2, 2)
    [exported] = decisis("restore", frozen / "export.jsonl", *trusting, "--json", on=settings)["namespaces"]
    decisis("verify", *trusting[:2], on=settings)
    decisis("export", "--out", tmp_path / "again", on=settings)
    assert (tmp_path / "again").read_bytes().splitlines()[2:] == (frozen / "export.jsonl").read_bytes().splitlines()[2:]
    with open_ledger(settings) as ledger:
        call = caller(ledger, agent="")
        assert call("ledger.checkpoint")["root"] == exported["root"]
        bob, ann, limit = call("decision.list")["decisions"]
    assert (limit["outcome"], "policy" in limit["tags"]) == ("300", True)
    assert (ann["user_id"], ann["attributes"]["amount"], ann["metrics"]) == ("ann@example.com", 250, {"days": 1.5})
    assert (bob["redacted"], bob["attributes"]) == (True, {})
    assert b"bob@example.com" not in (frozen / "export.jsonl").read_bytes()


def test_upcasters_run_in_a_chain_from_the_stored_version(monkeypatch):
    monkeypatch.setattr(Deleted, "schema_version", 3)
    for version in (1, 2):
        step = lambda fields, to=version + 1: fields | {"reason": f"{fields.get('reason', '')}>{to}"}  # noqa: E731
        monkeypatch.setitem(upcasting.UPCASTERS, ("Deleted", version), step)
    [state] = [stored["state"].encode() for stored in STORED if '"type":"Deleted","v":1' in stored["state"]]
    assert deserialize(state).reason == "Out of date>2>3"
    assert deserialize(state.replace(b'"v":1', b'"v":2')).reason == "Out of date>3"
    assert deserialize(state.partition(b"\n")[0]).redacted
    with pytest.raises(ValueError, match="upgrade"):
        deserialize(state.replace(b'"v":1', b'"v":4'))


def test_migrations_run_once_in_order_and_a_newer_format_is_refused(new_settings):
    settings, scripts = new_settings(migrated=False), migrations()
    applied = "SELECT array_agg(number ORDER BY number) FROM decisis.migrations"
    first = Database(settings.database_url)
    first.open()
    migrate(first, scripts[:1])
    assert first.value(applied) == [1]
    first.close()

    with open_database(settings) as database:
        assert database.value(applied) == list(range(1, len(scripts) + 1))
        with pytest.raises(psycopg.errors.DivisionByZero):
            migrate(database, [*scripts, "CREATE TABLE decisis.later ()", "SELECT 1 / 0"])
        for _ in range(2):
            migrate(database, [*scripts, "CREATE TABLE decisis.later ()"])
        assert database.value(applied)[-1] == len(scripts) + 1
    with pytest.raises(PreconditionFailed, match="written by a newer Decisis"), open_ledger(settings):
        pass
