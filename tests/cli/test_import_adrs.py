from pathlib import Path

import pytest

from decisis.api.cli.exports.madr import export_madr
from decisis.application.connection import RemoteConnection
from decisis.domain.errors import PreconditionFailed
from decisis.repository.checkout import Checkout
from decisis.repository.config import Repository

OLD, NEW = "decision:adr:shop:docs/adr/0001-queue.md", "decision:adr:shop:docs/adr/0002-queue.md"


def adr(number, status, decision):
    file = Path(f"docs/adr/{number:04}-queue.md")
    file.parent.mkdir(parents=True, exist_ok=True)
    sections = {"Status": status, "Context": "Checkout needs a queue.", "Decision": decision}
    file.write_text(f"# {number}. Queue\n\n" + "".join(f"## {name}\n\n{text}\n\n" for name, text in sections.items()))


def decisions(api):
    return {row["memory_key"]: row for row in api("decision.list", status="any", limit=200)["decisions"]}


def position(api):
    return api("views.status")["position"]


def export(api, out):
    with RemoteConnection(api.url, None, api.identity) as connection:
        return export_madr(Checkout(Repository(Path.cwd()), connection, is_remote=True, tell=print), Path(out))


@pytest.fixture
def folder(decisis):
    Path(".decisis.toml").write_text('repo = "shop"')
    adr(1, "Superseded by [2](0002-queue.md)", "Use Kafka.")
    adr(2, "Accepted", "Use SQS.")
    Path("docs/adr/diagram.png").touch()


def test_an_edited_file_is_a_new_record_with_the_same_standing(decisis, api, folder, monkeypatch):
    assert "left out: docs/adr/diagram.png" in decisis("import", "docs/adr").stderr
    adr(1, "Superseded by [2](0002-queue.md)", "Use Kafka, with three brokers.")
    decisis("import", "docs/adr")
    rows, before = decisions(api), position(api)
    assert {key: (row["version"], row["status"]) for key, row in rows.items()} == {
        OLD: (2, "superseded"),
        NEW: (1, "active"),
    }
    monkeypatch.chdir("docs")
    decisis("import", "adr")
    assert position(api) == before


def test_a_step_runs_again_when_its_record_has(decisis, api, folder):
    for status in ("Deprecated", "Accepted", "Deprecated"):
        adr(3, status, f"Use NATS, {status == 'Accepted'}.")
        decisis("import", "docs/adr")
        row = decisions(api)["decision:adr:shop:docs/adr/0003-queue.md"]
        assert row["status"] == ("active" if status == "Accepted" else "deleted")


def test_a_dry_run_shows_the_adrs_and_a_problem_stops_them_all(decisis, api, folder):
    shown = decisis("import", "docs/adr", "--dry-run").stdout
    assert f"{NEW}\n  Queue (accepted, no date)\n  supersedes docs/adr/0001-queue.md\n  decided: Use " in shown
    Path("docs/adr/0003-broken.md").write_bytes(b"# Caf\xe9")
    assert "0003-broken.md: it is not UTF-8" in decisis("import", "docs/adr", code=1).stderr
    Path("empty").mkdir()
    assert "holds no ADR" in decisis("import", "empty", code=1).stderr
    assert position(api) == 0


def test_outside_a_repository_the_project_folder_names_the_repo(decisis, tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir("shop")
    adr(1, "Accepted", "Use Kafka.")
    monkeypatch.chdir(tmp_path)
    for path in ("shop/docs/adr", "shop/docs/adr/0001-queue.md"):
        assert [found["key"] for found in decisis.json("import", path, "--dry-run")["adrs"]] == [OLD]


def test_madr_files_import_back_to_the_same_decisions(decisis, api):
    api.record(
        "a", alternatives=["Kafka"], confidence=0.7, files=["src/"], tags=["queue"], attributes={"n": 1, "s": "1"}
    )
    api("decision.outcome", memory_key="a", realized_outcome="Too slow", success=False, metrics={"late": True})
    api.record("b", caused_by=["decision:a"], supersedes=["decision:a"], reasoning="# Not a heading\n\n<b>")
    api.record("c", influenced_by=["decision:b"], stage="proposed")
    api("memory.link", from_key="decision:c", to_key="decision:a", relation="derived_from")
    api.record("d")
    api("memory.delete", memory_key="decision:d", reason="A mistake")
    assert export(api, "out") == 4

    instance = api.within(namespace=api.identity["namespace"] + "-copy")
    decisis("import", "out", "--namespace", instance.identity["namespace"])

    def said(api):
        unsaid = dict.fromkeys(("record_id", "made_at", "recorded_by", "position"))
        edges = api("decision.chain", memory_key="a")["edges"]
        return {key: row | unsaid for key, row in decisions(api).items()}, {tuple(e.values()) for e in edges}

    assert said(instance) == said(api)
    assert len(said(api)[1]) == 3

    [superseded] = Path("out").glob("*-question-a.md")
    superseded.write_text(superseded.read_text().replace("Too slow", "Far too slow"))
    with pytest.raises(PreconditionFailed, match=superseded.name):
        export(api, "out")
    decisis("import", "out", "--namespace", instance.identity["namespace"])
    row = decisions(instance)["decision:a"]
    assert (row["realized_outcome"], row["status"], row["version"]) == ("Far too slow", "superseded", 1)


def test_a_teams_real_adrs(decisis, api, shared_data):
    folder = shared_data / "adr" / "govuk-aws"
    first = decisis.json("import", folder)
    assert first["recorded"] >= len(decisions(api)) > 30
    assert first["unchanged"] == 0
    before = position(api)
    assert decisis.json("import", folder)["recorded"] == 0
    assert position(api) == before
    found = [row["memory_key"] for row in decisis.json("precedents", "DNS")["precedents"]]
    assert any("0015-dns" in key for key in found)
    assert not any("0004-dns" in key for key in found)
