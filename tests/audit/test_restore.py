"""Exports, and the ledgers that are restored from them."""

import io
import json

import pytest

from decisis.application.audit import restore
from decisis.application.bootstrap import open_ledger
from decisis.application.connection import LocalConnection
from decisis.formats.audit.checker import Finding
from decisis.formats.audit.reader import ExportReader
from tests.audit.support import by_hand, caller, decisis, export_bytes, record, write_history

READS = [
    ("ledger.events", {}),
    ("ledger.tally", {}),
    ("decision.list", {"status": "any"}),
    ("decision.list", {"status": "any", "as_of": 6}),
    ("decision.chain", {"memory_key": "store"}),
    ("decision.history", {"memory_key": "login"}),
    ("memory.history", {"memory_key": "load"}),
    ("ledger.proof", {"position": 3}),
]
ROWS = """SELECT originator_id, originator_version, topic, state, space, position, at
          FROM decisis.events ORDER BY space, position"""


def test_a_restored_ledger_gives_the_same_answers_and_goes_on(ledger, new_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(restore, "_BATCH", 4)  # so that streams span batches
    file, kept, settings = tmp_path / "all.jsonl", tmp_path / "kept.txt", new_settings()
    old = write_history(caller(ledger))
    imported = {"op": "memory.set", "memory_key": "m", "value": "v", "receipt": {"slot": "s", "digest": "d"}}
    caller(ledger, org="other", namespace="ü/x")("ledger.batch", operations=[imported])
    ledger.tokens.create("dev", "viewer")
    decisis("checkpoint", "--out", kept, on=ledger.settings)
    decisis("export", "--all", "--out", file, on=ledger.settings)

    assert "token create" in decisis("restore", file, "--key", old["verifier_key"], on=settings)
    with open_ledger(settings) as restored:
        call = caller(restored, agent="")
        assert restored.database.rows(ROWS) == ledger.database.rows(ROWS)
        for op, fields in READS:
            assert call(op, **fields) == caller(ledger, agent="")(op, **fields)
        new = call("ledger.checkpoint")
        assert new["root"] == old["root"]
        assert new["verifier_key"] != old["verifier_key"]
        assert restored.tokens.required()
        assert restored.tokens.all() == []
        again = caller(restored, org="other", namespace="ü/x")("ledger.batch", operations=[imported])
        assert again["results"] == [{"already_imported": True}]
        assert record(call, "store", outcome="SQLite")["superseded_prior"]
    assert "OK" in decisis("verify", "--checkpoint", kept, "--key", old["verifier_key"], on=settings)
    assert "already has a history" in decisis("restore", file, on=settings, status=1)


def test_a_bad_export_restores_nothing(history, ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(restore, "_BATCH", 4)
    damaged = export_bytes(LocalConnection(history[0], {})).replace(b"Still right", b"Never right")
    (file := tmp_path / "bad.jsonl").write_bytes(damaged)
    assert "position 14" in decisis("restore", file, "--data-dir", tmp_path / "never", status=1)
    assert not (tmp_path / "never").exists()
    with pytest.raises(Finding):  # as if the file had changed after its first reading
        restore.restore_export(ledger.log, ExportReader(io.BytesIO(damaged)))
    assert not ledger.database.rows("SELECT 1 FROM decisis.events UNION SELECT 1 FROM decisis.heads")


def test_an_empty_ledger_neither_exports_nor_verifies(ledger, tmp_path):
    for kind in ("jsonl", "csv", "madr"):
        assert "no event" in decisis("export", "--format", kind, "--out", tmp_path / kind, on=ledger.settings, status=1)
    assert "no event" in decisis("export", "--all", "--out", tmp_path / "all", on=ledger.settings, status=1)
    assert "no event to verify" in decisis("verify", on=ledger.settings, status=1)
    assert list(tmp_path.iterdir()) == []


def test_an_export_of_nothing_says_so_and_spares_an_earlier_one(history, tmp_path):
    settings, backup = history[0].settings, tmp_path / "backup.jsonl"
    decisis("export", "--out", backup, on=settings)
    whole = backup.read_bytes()
    assert "no event to export" in decisis("export", "--namespace", "lcoal", "--out", backup, on=settings, status=1)
    assert backup.read_bytes() == whole
    assert "not standard output" in decisis("export", "--out", "-", on=settings, status=2)


def test_events_that_tokens_wrote_need_tokens_whatever_the_header_says(own, ledger, tmp_path):
    source, api = own
    file, secret = tmp_path / "export.jsonl", source.tokens.create("acme", "writer").secret
    remote = ["--url", api.url, "--token", secret]
    assert "no event" in decisis("export", "--all", "--out", file, *remote, status=1)
    decisis("call", "memory.set", '{"memory_key": "m", "value": "v", "agent": "a", "namespace": "n"}', *remote)
    decisis("export", "--all", "--out", file, *remote)
    file.write_bytes(file.read_bytes().replace(b'"tokens_required":true', b'"tokens_required":false'))
    assert "token create" in decisis("restore", file, on=ledger.settings)
    assert ledger.tokens.required()


def test_a_viewer_exports_and_verifies_its_own_org_over_http(own, tmp_path):
    ledger, api = own
    for org, namespace in (("acme", "a"), ("acme", "b"), ("rival", "a")):
        api("memory.set", org=org, namespace=namespace, memory_key="m", value=f"Said in {org}-{namespace}")
    remote = ["--url", api.url, "--token", ledger.tokens.create("acme", "viewer").secret]
    file = tmp_path / "export.jsonl"

    decisis("export", "--namespace", "b", "--out", file, *remote)
    header, section, event = map(json.loads, file.read_text().splitlines())
    assert (header["tokens_required"], section["namespace"]) == (True, "b")
    assert event["text"]["value"] == "Said in acme-b"

    decisis("export", "--all", "--out", file, *remote)
    assert "rival" not in file.read_text()
    assert [one["namespace"] for one in decisis("verify", file, "--json")["namespaces"]] == ["a", "b"]
    assert "OK: 2 events verified.\n" in (output := decisis("verify", *remote))
    assert "views were not compared" in output

    whole = file.read_bytes()
    decisis("export", "--org", "rival", "--namespace", "a", "--out", file, *remote, status=1)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (whole, [file])
    assert "cannot be written" in decisis("export", "--out", tmp_path / "no" / "x", *remote, status=1)


def test_an_export_of_an_edited_database_shows_where(ledger, tmp_path):
    write_history(caller(ledger))
    file = tmp_path / "export.jsonl"
    for edit, position in (
        ("DELETE FROM decisis.events WHERE position = 14", 14),
        ("UPDATE decisis.events SET state = '\\xff00' WHERE position = 5", 5),
    ):
        with by_hand(ledger.settings) as owner:
            owner.execute(edit)
        decisis("export", "--out", file, on=ledger.settings)
        assert decisis("verify", file, "--json", status=1)["position"] == position


def test_a_later_export_repeats_its_erasures_on_a_restored_backup(ledger, new_settings, tmp_path):
    call, backup, later, restored = caller(ledger), tmp_path / "backup", tmp_path / "later", new_settings()
    for person in ("ann", "bob"):
        record(call, person, outcome=f"Refund {person.upper()}", user_id=person, one_off=True)
    decisis("export", "--out", backup, on=ledger.settings)
    record(call, "after the backup", user_id="ann")
    call("ledger.erase", of_user_id="ann")
    decisis("export", "--out", later, on=ledger.settings)

    decisis("restore", backup, on=restored)
    decisis(
        "record",
        "--category",
        "c",
        "--scenario",
        "s",
        "--reasoning",
        "r",
        "--outcome",
        "NEW",
        "--agent",
        "a",
        on=restored,
    )
    assert "Would remove the text of 1 " in decisis("erase", "--from-export", later, "--dry-run", on=restored)
    assert "Removed the text of 1 " in decisis("erase", "--from-export", later, on=restored)
    left = str(decisis("call", "ledger.events", on=restored))
    assert ("ANN" in left, "BOB" in left, "NEW" in left) == (False, True, True)
    decisis("verify", on=restored)
