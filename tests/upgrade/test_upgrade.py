"""Each earlier release itself makes a ledger and serves it, and today's code takes over."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from decisis.application.settings import LedgerSettings
from decisis.store.embedded import EmbeddedPostgres
from tests.conftest import Api, eventually, running
from tests.processes import decisis, environment, flags_of

PROGRAM = Path(__file__).with_name("program.py")
LOG = "SELECT originator_id, originator_version, topic, state, space, position, at FROM decisis.events ORDER BY 5, 6"
REPLACEMENT = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "Clean", "memory_key": "leak"}
RETRY = {"Idempotency-Key": "sent before the upgrade"}
READS = [
    ("decision.get", {"memory_key": "queue"}),
    ("decision.get", {"memory_key": "queue", "as_of": 2}),
    ("decision.history", {"memory_key": "queue"}),
    ("decision.chain", {"memory_key": "retries"}),
    ("decision.history", {"memory_key": "retries"}),
    ("decision.list", {}),
    ("memory.get", {"memory_key": "load"}),
    ("ledger.events", {}),
]


def todays(*arguments):
    return subprocess.run([sys.executable, *arguments], env=environment(), capture_output=True, text=True)


def printed(ran):
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def stored_log(url):
    with psycopg.connect(url) as connection:
        return connection.execute(LOG).fetchall()


def as_far_as(earlier, later):
    """The later answer without the fields that the earlier one did not have."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        later = {"signed_identity": earlier.get("signed_identity")} | later  # a flag that was never stored
        return {name: as_far_as(earlier[name], later[name]) for name in earlier if name in later}
    if isinstance(earlier, list) and isinstance(later, list) and len(earlier) == len(later):
        return list(map(as_far_as, earlier, later))
    return later


def write_what_the_second_release_added(api):
    api.record("case", one_off=True, user_id="ann", outcome="Refund ANN", state="open", attributes={"amount": 3})
    api.record("case", outcome="No refund for ANN", agent="lead")
    api("decision.amend", memory_key="retries", files=["jobs/retry.py"], user_id="cy")
    api("decision.outcome", memory_key="retries", realized_outcome="Too few", success=False, agent="*")
    api.record("retries", outcome="Five times")
    api("decision.revert", memory_key="retries", reason="It was a slip")
    proposal = api("decision.propose", **REPLACEMENT | {"memory_key": "new", "premises": ["load"]})
    api("decision.accept", proposal_id=proposal["proposal_id"])


@pytest.fixture(scope="module")
def old(released, tmp_path_factory):
    """A data directory and an export of the release, with what its server answered."""
    folder = tmp_path_factory.mktemp("old")
    data, export = folder / "data", folder / "export.jsonl"
    with EmbeddedPostgres(data) as url, released.server("--data-dir", data) as server:
        said = printed(released.run(PROGRAM, server.url, "local"))
        api = server.api
        api.record("leak", outcome="hunter2", user_id="ada", session_id="s1")
        replaced = api("decision.record", headers=RETRY, **REPLACEMENT)
        api.within(org="other", namespace="elsewhere").record("theirs")
        if released.commit != "aa8525d":
            write_what_the_second_release_added(api.within(agent="tester"))
        answers = [api(op, **body) for op, body in READS]
        checkpoint = api("ledger.checkpoint")
        printed(released.decisis("export", "--all", "--out", export, "--data-dir", data))
        log = stored_log(url)
    return SimpleNamespace(
        data=data, export=export, said=said, replaced=replaced, answers=answers, checkpoint=checkpoint, log=log
    )


def assert_whole(old, ledger, api):
    assert stored_log(ledger.database.url) == old.log
    for (op, body), answer in zip(READS, old.answers, strict=True):
        assert as_far_as(answer, api(op, **body)) == answer, op
    assert api("decision.precedents", query="a message queue for checkout")["precedents"][0]["outcome"] == "SQS"
    assert api.within(org="other", namespace="elsewhere").record("next")["position"] == 2


def test_its_data_directory_opens_whole_with_its_key_and_its_stored_replies(old, tmp_path):
    data = shutil.copytree(old.data, tmp_path / "data")
    with running(LedgerSettings(data_dir=data)) as (ledger, api):
        assert_whole(old, ledger, api)
        assert as_far_as(old.checkpoint, api("ledger.checkpoint")) == old.checkpoint
        assert as_far_as(old.replaced, api("decision.record", headers=RETRY, **REPLACEMENT)) == old.replaced
        assert "hunter2" in str(old.replaced)
        api("ledger.redact", record_id=old.replaced["replaced"]["record_id"], reason="A password")
        assert "hunter2" not in str(api("decision.record", headers=RETRY, **REPLACEMENT))
        printed(decisis("verify", "--data-dir", data))


def test_erasing_a_person_takes_the_override_that_it_stored_with_no_user_id(old, tmp_path):
    with running(LedgerSettings(data_dir=shutil.copytree(old.data, tmp_path / "data"))) as (_, api):
        api("ledger.erase", of_user_id="ann")
        api("ledger.erase", of_user_id="ada")
        assert not re.search("ANN|hunter2", str(api("ledger.events")))
        printed(decisis("verify", "--data-dir", tmp_path / "data"))


@pytest.mark.parametrize("released", ["48e0215"], indirect=True)
def test_an_erasure_names_the_copy_that_its_revert_made_of_a_persons_amendment(old, tmp_path):
    with running(LedgerSettings(data_dir=shutil.copytree(old.data, tmp_path / "data"))) as (_, api):
        [left] = api("ledger.erase", of_user_id="cy")["remains"]
        assert (left["type"], left["text_fields"]) == ("Reverted", ["files"])


def test_its_export_verifies_and_restores_whole(old, new_settings):
    settings = new_settings()
    printed(decisis("verify", old.export))
    printed(decisis("restore", old.export, *flags_of(settings)))
    with running(settings) as (ledger, api):
        assert_whole(old, ledger, api)


def test_a_program_written_against_it_prints_the_same_with_either_client(old, released, shared):
    url = shared[1].url
    assert len(old.said.splitlines()) == 20
    assert printed(released.run(PROGRAM, url, f"its-client-{released.commit}")) == old.said
    assert printed(todays(PROGRAM, url, f"our-client-{released.commit}")) == old.said


def test_a_view_written_against_it_goes_on_from_where_it_stood(released, new_settings, tmp_path):
    view, settings = tmp_path / "setbacks.py", new_settings(migrated=False, views=(tmp_path / "setbacks.py",))
    view.write_text(re.search(r"```python\n(.*?)```", (released.source / "docs/views.md").read_text(), re.S)[1])
    with released.server(*flags_of(settings), "--view", view) as server:
        server.api.record("a")
        server.api("decision.outcome", memory_key="a", realized_outcome="Before", success=False)
        eventually(lambda: not any(it["lag"] for it in server.api("views.status")["views"]))
    with running(settings) as (ledger, api):
        api("decision.outcome", memory_key="a", realized_outcome="After", success=False)
        schema = ledger.database.value("SELECT schema FROM decisis.view_copies WHERE name = 'setbacks'")
        sql = f"SELECT ARRAY(SELECT realized_outcome FROM {schema}.setbacks ORDER BY position)"
        eventually(lambda: len(ledger.database.value(sql)) > 1)
        assert ledger.database.value(sql) == ["Before", "After"]


def test_its_server_that_runs_on_through_the_upgrade_refuses_or_is_right_and_harms_nothing(released, new_settings):
    settings = new_settings(migrated=False)
    with released.server(*flags_of(settings), env={"DECISIS_READ_WAIT": "1"}) as server:
        stayed = server.api
        stayed.record("a", outcome="hunter2")
        stayed("ledger.checkpoint")
        with running(settings) as (ledger, api):
            api("ledger.redact", memory_key="a", reason="A password")
            api.record("b", attributes={"tier": 1})
            api("decision.amend", agent="tester", memory_key="b", tags=["later"], reason="It lacked a tag")
            position = api("decision.list")["position"]

            assert stayed.post("memory.set", memory_key="k", value="v").status_code == 503
            assert stayed.post("decision.outcome", memory_key="b", realized_outcome="Held").status_code >= 500
            for op, body in (("decision.get", {"memory_key": "a"}), ("decision.list", {})):
                read = stayed.post(op, **body)
                assert read.status_code == 503 or read.json()["stale"] or read.json()["position"] == position
            stayed.post("ledger.checkpoint")
            stayed.post("views.rebuild")

            assert api.record("c")["position"] == position + 1
            import time

            time.sleep(6)
            eventually(lambda: all(it["rebuilding"] is None and not it["lag"] for it in api("views.status")["views"]))
            assert [it["error"] for it in api("views.status")["views"] if it["error"]] == []
            assert "hunter2" not in str(api("decision.history", memory_key="a"))
            printed(decisis("verify", *flags_of(settings)))

            secret = ledger.tokens.create("dev", "proposer", namespace="local", agent="a").secret
            assert Api(server.url, secret).post("decision.reaffirm", memory_key="c").status_code >= 400
    assert "upgrade" in released.decisis("status", *flags_of(settings)).stderr
