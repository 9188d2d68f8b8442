import subprocess
from pathlib import Path

import pytest

from tests.cli.test_import_adrs import decisions, position


def git(*arguments):
    identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit(file, message):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(message)
    git("add", file)
    git("commit", "-m", message)


def revert(reason=""):
    git("revert", "--no-edit", "HEAD")
    git("commit", "--amend", "-m", git("log", "-1", "--format=%B") + f"\n\n{reason}")


@pytest.fixture(autouse=True)
def repository(decisis):
    git("init", "-q")
    commit("README", "We decided to start\n\nDecision: is only a word here,\nsince this line is no trailer.")


def test_trailers_become_decisions(decisis, api):
    trailers = "Decision: No retries,\n  anywhere\ndecision: Time out at 5 s\nRejected: tenacity\nDecision-Ack: other"
    commit("pay/client.py", f"Call the bank once\n\nA retry charged a card twice.\n\n{trailers}")
    decisis("import", "--git")
    rows = {row["outcome"]: row for row in decisions(api).values()}
    assert set(rows) == {"No retries, anywhere", "Time out at 5 s"}
    fields = ("scenario", "reasoning", "alternatives", "files", "decision_maker", "source_resource_id")
    assert [rows["Time out at 5 s"][name] for name in fields] == [
        *("Call the bank once", "A retry charged a card twice.", ["tenacity"], ["pay/client.py"], "Ana"),
        git("rev-parse", "HEAD"),
    ]
    before = position(api)
    decisis("import", "--git")
    assert position(api) == before
    git("commit", "--amend", "--no-edit", "--allow-empty", "--trailer", "Acked-by: Bo")
    decisis("import", "--git")
    assert position(api) == before


def test_only_a_revert_that_gives_a_reason_and_stands_is_a_proposal(decisis, api):
    commit("a.py", "Cache prices\n\nDecision: Cache prices for a day")
    revert("Stale prices reached checkout.\n\nSigned-off-by: Ana <ana@example.org>")
    commit("b.py", "Batch the mails")
    revert("Signed-off-by: Ana <ana@example.org>")
    commit("c.py", "Use HTTP/2")
    revert("The proxy cannot.")
    revert("The proxy was upgraded.")
    decisis("import", "--git")
    [proposal] = api("decision.proposals")["proposals"]
    assert (proposal["outcome"], proposal["reasoning"], proposal["alternatives"]) == (
        "Tried and undone: Cache prices",
        "Stale prices reached checkout.",
        ["Cache prices"],
    )
    assert [row["status"] for row in decisions(api).values()] == ["deleted"]
    assert decisis.json("import", "--git")["recorded"] == 0


def test_a_history_without_decisions_and_a_folder_without_a_history(decisis, tmp_path_factory):
    assert "no commit has" in decisis("import", "--git").stderr
    assert "git cannot read" in decisis("import", "--git", tmp_path_factory.mktemp("plain"), code=1).stderr
