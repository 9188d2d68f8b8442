"""After a redaction the text is nowhere, and the proofs are whole."""

import subprocess

import pytest

from decisis.application.audit.verify import verify_database
from decisis.application.connection import LocalConnection
from decisis.domain.events import FREE_TEXT
from decisis.formats.audit.checker import Anchor
from decisis.formats.audit.checkpoints import Checkpoint, VerifierKey
from decisis.formats.audit.trust import Trust
from decisis.projections.runner.status import catch_up
from tests.audit.support import caller, check_export, decisis, export_bytes, live_schema, record
from tests.conftest import eventually

SECRET = "zqxsecret"


def secrets(*names, lists=()):
    return {name: f"{SECRET}{name}" for name in names} | {name: [f"{SECRET}{name}"] for name in lists}


def dump(postgres, ledger):
    command = [postgres.program("pg_dump"), "--dbname", ledger.settings.database_url]
    return subprocess.run(command, capture_output=True, check=True).stdout.lower()


def holds(content, text):
    return text.encode() in content or text.encode().hex().encode() in content


def test_every_free_text_field_leaves_the_dump_and_the_export(own, postgres):
    ledger, api = own
    provenance = secrets("source", "why")
    decision = provenance | secrets(
        *("scenario", "reasoning", "outcome", "decision_maker", "source_resource_id"),
        *("user_id", "session_id", "trace_id", "state"),
        lists=("alternatives", "tags", "files"),
    )
    decision |= {"attributes": secrets("attributes"), "rules": [{"text": f"{SECRET}rules"}]}
    api.record("keyed", **decision)
    again = api.record("keyed", headers={"Idempotency-Key": "k"}, **decision | {"reasoning": SECRET})
    assert SECRET in again["replaced"]["outcome"]
    api("decision.outcome", memory_key="keyed", metrics=secrets("metrics"), **secrets("realized_outcome"))
    api("decision.reaffirm", memory_key="keyed", **secrets("note"))
    api("memory.set", memory_key="fact", **provenance, **secrets("value", lists=("tags", "files")))
    api("memory.link", from_key="fact", to_key="keyed", edge_id="edge", **provenance)
    api("memory.delete", memory_key="fact", **secrets("reason"))
    api("run.begin", run_id="run", **secrets("goal"))
    first = api.record("single", **decision | {"scenario": f"Another {SECRET}", "user_id": ""})
    api("decision.outcome", memory_key="single", **secrets("realized_outcome"))
    clean = {"op": "decision.record", "memory_key": "single", "category": "c", "scenario": "Kept question"}
    batch = [clean | {"reasoning": "Because", "outcome": "Kept answer", "files": [], "rules": []}]
    assert SECRET in str(api("ledger.batch", headers={"Idempotency-Key": "b"}, agent="a", operations=batch))

    vectors = live_schema(ledger, "vectors")
    catch_up(ledger.runner)
    eventually(lambda: not ledger.database.value(f"SELECT count(*) FROM {vectors}.backlog"))
    assert ledger.database.value(f"SELECT count(*) FROM {vectors}.embeddings") == 5
    before, signed = dump(postgres, ledger), api("ledger.checkpoint")
    assert [name for name in FREE_TEXT - {"receipt"} if not holds(before, SECRET + name)] == []

    for target, events in (
        ({"memory_key": "keyed"}, 5),
        ({"memory_key": "fact"}, 2),
        ({"edge_id": "edge"}, 1),
        ({"run_id": "run"}, 1),
        ({"record_id": first["record_id"]}, 2),
    ):
        answer = api("ledger.redact", reason="A secret was pasted", **target)
        assert (answer["redacted"], answer["warnings"]) == (events, [])

    exported = export_bytes(LocalConnection(ledger, {}))
    for content in (dump(postgres, ledger), exported.lower()):
        assert not holds(content, SECRET)
        assert holds(content, "kept answer")
    assert ledger.database.value(f"SELECT count(*) FROM {vectors}.embeddings") == 1

    kept = Anchor(Checkpoint.parse(signed["checkpoint"]), "the earlier checkpoint")
    trust = Trust([VerifierKey.parse(signed["verifier_key"])], [kept])
    assert check_export(exported, trust).covered[0].redacted == 11
    assert verify_database(ledger.runner, trust).covered[0].redacted == 11

    retried = api.record("keyed", headers={"Idempotency-Key": "k"}, **decision | {"reasoning": SECRET})
    assert retried["record_id"] == again["record_id"]
    assert SECRET not in str(retried)


def test_a_replay_cannot_bring_the_text_back(api):
    said = {
        "agent": "a",
        "memory_key": "k",
        "category": "c",
        "scenario": "s",
        "reasoning": SECRET,
        "outcome": "o",
    }
    record_id = api("decision.record", **said)["record_id"]
    api("memory.set", memory_key="fact", value=SECRET)
    for key in ("k", "fact"):
        assert api("ledger.redact", memory_key=key, reason="Pasted", agent="admin")["redacted"] == 1
    assert api.refused("decision.record", 409, **said)["latest_record_id"] == record_id
    api.refused("memory.set", 409, memory_key="fact", value=SECRET)
    last = api("ledger.events")["events"][-1]
    assert (last["type"], last["agent"], last["data"]["reason"]) == ("Redacted", "admin", "Pasted")
    assert api("ledger.redact", memory_key="k", reason="Again")["redacted"] == 0
    assert api("decision.record", **said | {"reasoning": "Clean"}, expected_record_id=record_id)["created"]


@pytest.mark.parametrize("keys", [["k4"], ["k0"], ["k0", "k4"]], ids=["ahead", "behind", "both"])
def test_a_redaction_in_the_middle_of_an_export_leaves_a_file_that_verifies(shared, api, keys):
    call = caller(shared[0], **api.identity)
    for number in range(6):
        call("memory.set", memory_key=f"k{number}", value=f"{SECRET}k{number}")

    class Interrupted:
        def call(self, op, /, **fields):
            if op == "ledger.export" and fields.get("after") == 2:
                for key in keys:
                    call("ledger.redact", memory_key=key, reason="Pasted")
            return call(op, **fields | ({"limit": 2} if op == "ledger.export" else {}))

    exported = export_bytes(Interrupted())
    gone = keys if "k4" in keys else []  # else the export stands wholly before the redaction
    [covered] = check_export(exported).covered
    assert (covered.size, covered.redacted) == (6 + len(gone), len(gone))
    assert not any(holds(exported, SECRET + key) for key in gone)


def test_the_command_redacts_one_thing(ledger):
    record(caller(ledger), "k")
    assert "exactly one" in decisis("redact", "k", "--run-id", "r", "--reason", "x", on=ledger.settings, status=2)
    assert "NOT_FOUND" in decisis("redact", "other", "--reason", "x", on=ledger.settings, status=1)
    assert "1 event" in decisis("redact", "k", "--reason", "Pasted", on=ledger.settings)
