import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from decisis.projections.near_names import is_nearly
from decisis.repository.changes import Branch
from decisis.store.embedded import download
from tests.cli.test_check import ROOT, git
from tests.cli.test_hook import RETRIES

GATE = ("check", "--diff", "main", "--fail-on", "rejected")


def commit(message, files=None):
    for name, text in (files or {}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())
    git("add", ".")
    git("commit", "--allow-empty", "-m", message)


@pytest.fixture(autouse=True)
def _branch(decisis, api):
    git("init", "-b", "main")
    commit("Start\n\nDecision-Ack: retries", {"requirements.txt": "flask\n", "payments/charge.py": "a = 1\n"})
    git("switch", "-c", "work")
    api.record("retries", **RETRIES, repo="shop")


def test_a_comment_passes_and_a_rejected_dependency_fails_at_its_line(decisis):
    commit("Explain", {"payments/charge.py": "# We do not use tenacity\na = 1\n"})
    assert "governs payments/charge.py" in decisis(*GATE).stdout
    decisis("check", "--diff", "main", "--fail", code=1)
    commit("Retry", {"requirements.txt": "flask\r\n\r\ntenacity==9.0\r\n"})
    failed = decisis(*GATE, code=1)
    assert failed.stdout.startswith("requirements.txt:3: decision:retries rejected this before: tenacity\n")
    assert "Decision-Ack: decision:retries" in failed.stderr
    [row] = decisis.json(*GATE, code=1)["texts_against"]
    assert (row["path"], row["line"], row["text"]) == ("requirements.txt", 3, "tenacity==9.0")


@pytest.mark.parametrize(
    ("trailer", "code"),
    [
        ("Decision-Ack: decision:retries", 0),
        ("decision-ack: other, retries\n\n* Squashed in later", 0),
        ("Decision-Ack: retries (agreed with payments)", 0),
        ("Decision-Ack: retries-2", 1),
    ],
)
def test_a_trailer_in_the_range_passes_its_own_decision(decisis, trailer, code):
    commit("Retry", {"requirements.txt": "tenacity\n"})
    commit(f"Agree\n\n{trailer}")
    assert ("Acknowledged" in decisis(*GATE, code=code).stdout) == (code == 0)


def test_added_lines_are_read_whatever_the_names_and_git_settings(tmp_path):
    for setting in ("diff.noprefix=true", "color.ui=always", "diff.interHunkContext=9", "diff.context=5"):
        git("config", *setting.split("="))
    files = {'é "x"\t.txt': "one\n", "a b.txt": "\ufeff++ b/fake\n@@ -1 +9 @@\n", "uv.lock": "x\n"}
    commit("Add", files | {"requirements.txt": "first\nflask\nlast"})
    git("mv", "payments/charge.py", "charge.py")
    Path("new.py").write_text("\nimport x\n")
    Path("new.bin").write_bytes(b"\xff\0x")
    assert {(it.path, *line) for it in Branch(tmp_path, "main").changes() for line in it.added_lines()} == {
        ('é "x"\t.txt', 1, "one"),
        ("a b.txt", 1, "++ b/fake"),
        ("a b.txt", 2, "@@ -1 +9 @@"),
        ("requirements.txt", 1, "first"),
        ("requirements.txt", 3, "last"),
        ("new.py", 2, "import x"),
    }


def test_a_line_keeps_its_number_over_several_calls(decisis):
    commit("Many", {"requirements.txt": "flask\n" * 1200 + "tenacity\n", "long.js": "x" * 5000})
    assert decisis(*GATE, code=1).stdout.startswith("requirements.txt:1201: ")


def test_annotations_name_the_line_and_stored_text_starts_no_command(decisis, api):
    api.record("a,b:\n::error::x", files=["requirements.txt"], outcome="100%\n::stop-commands::x")
    commit("Retry", {"requirements.txt": "flask\ntenacity\n"})
    error, notice = decisis(*GATE, "--format", "github", code=1).stdout.splitlines()
    assert error.startswith("::error file=requirements.txt,line=2,title=decision%3Aretries::requirements.txt:2: ")
    assert notice.startswith("::notice file=requirements.txt,title=decision%3Aa%2Cb%3A%0A%3A%3Aerror%3A%3Ax::")
    assert "100%25" in notice


def test_a_renamed_file_is_reported_with_a_command_that_mends_it(decisis, api):
    api.record("it's", files=["payments/charge.py", "docs/"])
    git("mv", "payments/charge.py", "payments/bill me.py")
    printed = decisis("check", "--diff", "main", "--fail-on", "renamed", code=1).stdout
    [command] = re.findall("^  decisis (amend .*)", printed, re.M)  # none for the folder, which still governs it
    decisis(*shlex.split(command))
    assert api("decision.get", memory_key="it's")["decision"]["files"] == ["docs/", "payments/bill me.py"]
    decisis("check", "--diff", "main", "--fail-on", "renamed")


def test_a_nearly_right_name_is_named_and_fails_a_gate(decisis, api):
    name = api.identity["namespace"]
    wrong = ["check", "a.py", "--namespace", "m" + name[1:]]
    assert repr(name) in decisis(*wrong).stderr
    decisis(*wrong, "--fail", code=1)
    assert "'shop'" in decisis("check", "a.py", "--repo", "shpo", "--fail-on", "rejected", code=1).stderr
    assert decisis("check", "a.py", "--repo", "blog", "--fail").output == ""
    assert "holds nothing" in decisis("check", "a.py", "--namespace", uuid4().hex, "--fail", code=1).stderr


def test_a_near_name_is_not_told_across_orgs_or_to_a_token_bound_elsewhere(own):
    ledger, api = own
    api.within(namespace="shop").record("one")
    assert api("decision.precedents", namespace="Shop", query="x")["warnings"][0]["code"] == "near_namespace"
    assert api("decision.check", org="other", namespace="shpo")["warnings"] == []
    secret = ledger.tokens.create("dev", "viewer", namespace="shpo").secret
    assert type(api)(api.url, secret)("decision.check")["warnings"] == []


@pytest.mark.parametrize(
    ("one", "other", "is_near"),
    [("shop", it, True) for it in ("shpo", "Shop", "shops", "sop", "hsop", "shap", "sh-op")]
    + [("api", "app", False), ("team-1", "team-2", False), ("pay-api", "pay-web", False), ("shop", "shop", False)],
)
def test_which_names_are_near(one, other, is_near):
    assert is_nearly(one, other) == is_nearly(other, one) == is_near


def test_also_adds_another_namespaces_decisions(decisis, api):
    shared = "shared-" + uuid4().hex
    api.within(namespace=shared).record(
        "time", scenario="Which date library?", outcome="datetime", alternatives=["arrow"]
    )
    commit("Dates", {"requirements.txt": "flask\narrow\n"})
    decisis(*GATE)
    Path(".decisis.toml").write_text(f'also = ["{shared}"]')
    assert "decision:time rejected" in decisis(*GATE, code=1).stdout
    assert f'decision:time (namespace "{shared}")' in decisis("context").stdout


def test_at_a_push_pre_commits_range_gives_the_deleted_files(decisis):
    git("rm", "payments/charge.py")
    commit("Delete")
    decisis("check", "--staged-removals", "--fail")
    decisis.env |= {"PRE_COMMIT_FROM_REF": "main", "PRE_COMMIT_TO_REF": "HEAD"}
    assert "governs payments/charge.py" in decisis("check", "--staged-removals", "--fail", code=1).stdout


def test_actionlint_accepts_the_action_in_the_documented_workflow(tmp_path):
    if not (program := shutil.which("actionlint")):
        if os.environ.get("CI") != "true":
            pytest.skip("needs actionlint, which CI fetches from conda-forge")
        prefix = tmp_path / "tools"
        subprocess.run([sys.executable, "-P", download.__file__, prefix, prefix, "actionlint"], check=True)
        program = prefix / "bin/actionlint"
    [workflow] = re.findall(r"```yaml\n(name:.*?)```", (ROOT / "docs/checks.md").read_text(), re.S)
    # It reads an action's file only through a workflow that uses it from the same repository.
    local, uses = re.subn(r"uses: \S+/decisis@\S+", "uses: ./", workflow)
    Path(".github/workflows").mkdir(parents=True)
    Path(".github/workflows/decisions.yml").write_text(local)
    shutil.copy(ROOT / "action.yml", ".")
    done = subprocess.run([program], capture_output=True, text=True)
    assert uses == 1
    assert done.returncode == 0, done.stdout
