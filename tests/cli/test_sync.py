"""A repository carries its decisions. These use real Git, and run with no server and with one."""

import json
import os
from contextlib import chdir
from pathlib import Path
from uuid import uuid4

import pytest

from tests.cli.conftest import Decisis
from tests.cli.test_import_git import git

QUEUE, CLOCK = "docs/adr/0001-queue.md", "docs/adr/0002-clock.md"
NO_NOW = "rules:\n  - code: datetime.now($$$)\n    language: python\n    message: Call clock.now()\n"


def adr(path, title, decision, status="Accepted", front="", context="It has come up in several reviews."):
    number = int(Path(path).name[:4])
    sections = f"## Status\n\n{status}\n\n## Context\n\n{context}\n\n## Decision\n\n{decision}\n"
    write(path, (f"---\n{front}---\n" if front else "") + f"# {number}. {title}\n\n{sections}")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def commit(message="Change"):
    git("add", "--all")
    git("commit", "-qm", message)


def key(path):
    return f"decision:adr:shop:{path}"


def in_force(decisis):
    return {row["source_resource_id"]: row for row in decisis.json("list")["decisions"]}


def position(decisis):
    return decisis.json("call", "ledger.events")["position"]


def hook(decisis, name, **fields):
    sent = {"hook_event_name": name, "session_id": uuid4().hex, "cwd": str(Path.cwd())} | fields
    return decisis("hook", input=json.dumps(sent)).stdout


class Team:
    """`machine()` gives one person's command. Only with a server do they share a ledger."""

    def __init__(self, folder, url, new_settings):
        self.folder, self.url, self._new_settings = folder, url, new_settings

    def machine(self):
        if self.url:
            return Decisis(url=self.url)
        settings = self._new_settings()
        return Decisis(database_url=settings.database_url, data_dir=str(settings.data_dir), conflict_model="off")

    def clone(self, name):
        git("clone", "-q", str(self.folder / "shop.git"), str(self.folder / name))
        os.chdir(self.folder / name)

    def push(self):
        """With a server, CI then syncs from a fresh clone."""
        git("push", "-q", "origin", "main")
        if self.url:
            with chdir(self.folder):
                self.clone(uuid4().hex)
                self.machine()("sync")


@pytest.fixture(params=["no server", "a server"])
def team(request, api, new_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    git("init", "-q", "--bare", "-b", "main", "shop.git")
    team = Team(tmp_path, api.url if request.param == "a server" else None, new_settings)
    team.clone("ann")
    git("checkout", "-q", "-b", "main")
    adr(QUEUE, "Use SQS", "Checkout sends its orders through SQS.")
    adr(CLOCK, "One clock", "Code reads the time through `clock.now()`.", front=NO_NOW)
    write("src/app.py", "import clock\n")
    commit()
    team.ann = team.machine()
    team.ann("init", "--host=claude", "--namespace", api.identity["namespace"])
    commit()
    team.push()
    return team


alone = pytest.mark.parametrize("team", ["no server"], indirect=True)


def test_two_clones_an_abandoned_branch_a_merged_one_a_rename_and_a_fork(team):
    ann, bo = team.ann, team.machine()
    ann("outcome", key(QUEUE), "No order was lost", "--success")
    team.clone("bo")
    assert key(QUEUE) in hook(bo, "SessionStart")

    os.chdir(team.folder / "ann")
    git("checkout", "-q", "-b", "abandoned")
    adr("docs/adr/0003-kafka.md", "Use Kafka", "Orders go through Kafka.", "Accepted\n\nSupersedes [1](0001-queue.md)")
    commit()
    assert set(in_force(ann)) == {CLOCK, "docs/adr/0003-kafka.md"}
    git("checkout", "-q", "main")
    assert set(in_force(ann)) == {QUEUE, CLOCK}
    settled = position(ann)
    for branch in ("abandoned", "main") * 2:
        git("checkout", "-q", branch)
        assert (QUEUE in in_force(ann)) is (branch == "main")
    assert position(ann) == settled
    git("branch", "-D", "abandoned")
    assert ann.json("review")["items"] == []

    git("checkout", "-q", "-b", "merged")
    adr("docs/adr/0003-logs.md", "Log as JSON", "Every service writes its logs as JSON lines.")
    git("mv", QUEUE, renamed := "docs/adr/0001-order-queue.md")
    commit()
    with chdir(team.folder / "bo"):
        assert set(in_force(bo)) == {QUEUE, CLOCK}
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "merged", "-m", "Merge")
    team.push()
    queue = in_force(ann)[renamed]
    assert (queue["memory_key"], queue["realized_outcome"]) == (key(QUEUE), "No order was lost")
    assert ann.json("review")["items"] == []
    os.chdir(team.folder / "bo")
    git("pull", "-q")
    assert {path: row["stage"] for path, row in in_force(bo).items()} == dict.fromkeys(
        (renamed, CLOCK, "docs/adr/0003-logs.md"), "decided"
    )
    assert bo("sync").stdout == "Nothing has changed.\n"

    team.clone("fork")
    ci, gate = Decisis(data_dir=str(team.folder / "none")), ("check", "--diff", "origin/main", "--fail-on", "rule")
    git("checkout", "-q", "-b", "pull-request")
    write("src/app.py", "import clock\nstarted = datetime.now()\n")
    assert "src/app.py:2" in ci(*gate, code=1).stdout
    git("rm", "-q", CLOCK)
    assert f"This change retires {key(CLOCK)}" in ci(*gate, code=1).stdout
    git("checkout", "-q", "HEAD", CLOCK)
    adr("docs/adr/0004-any-clock.md", "Any clock", "Use any.", "Accepted\n\nSupersedes [2](0002-clock.md)")
    report = ci(*gate).stdout
    assert "supersedes it with" in report and f"This change adds {key('docs/adr/0004-any-clock.md')}" in report
    assert not (team.folder / "none").exists()


def test_a_deleted_file_retires_its_decision_and_a_withdrawn_claim_is_undone(team):
    newer = "docs/adr/0003-kafka.md"
    for status, expected in (("Accepted\n\nSupersedes [1](0001-queue.md)", {newer}), ("Accepted", {QUEUE, newer})):
        adr(newer, "Use Kafka", "Orders go through Kafka.", status)
        Path(CLOCK).unlink(missing_ok=True)
        commit()
        team.push()
        assert set(in_force(team.ann)) == expected
    assert team.ann.json("history", key(CLOCK))["records"][0]["status"] == "deleted"
    team.ann("verify")


def test_a_file_that_cannot_be_read_stops_no_other_and_no_agent_but_fails_a_gate(team):
    git("checkout", "-q", "-b", "work")
    adr("docs/adr/0003-bad.md", "Bad", "No.", front="rules:\n  - text: '('\n")
    adr("docs/adr/0004-good.md", "Good", "Yes.")
    listed = team.ann("list")
    assert "0003-bad.md is skipped" in listed.stderr and "0004-good.md" in listed.stdout
    assert "0004-good.md" in hook(team.ann, "SessionStart")
    assert "0003-bad.md" in team.ann("check", "--diff", "main", "--fail-on", "rule", code=1).stderr


def test_text_that_does_not_fit_is_not_cut_in_silence(team):
    adr("docs/adr/0003-long.md", "Long", "Yes.\n\n## More\n\n" + "Some words here.\n\n" * 7000)
    for command in ("sync", "init"):
        assert "0003-long.md: its reasoning passes 100,000 characters" in team.ann(command).stderr


def test_a_worktree_has_its_own_files_and_is_found_from_the_edited_path(team):
    git("worktree", "add", "-q", "-b", "side", "../side")
    with chdir("../side"):
        adr("docs/adr/0003-print.md", "No print", "Use the logger.", front="rules:\n  - text: 'print\\('\n")

    def denies(tree):
        edit = {"file_path": str(team.folder / tree / "src/new.py"), "content": "print(1)\n"}
        return '"deny"' in hook(team.ann, "PreToolUse", tool_name="Write", tool_input=edit)

    assert [denies(tree) for tree in ("side", "ann", "side")] == [True, False, True]


def test_all_lists_what_the_tree_breaks(team):
    assert team.ann("check", "--all", "--fail-on", "rule").stdout == ""
    write("src/old.py", "x = 1\ny = datetime.now(UTC)\n")
    commit()
    assert "src/old.py:2" in team.ann("check", "--all", "--fail-on", "rule", code=1).stdout


def said(scenario, outcome):
    return ["--category", "design", "--scenario", scenario, "--outcome", outcome, "--reasoning", "It is simplest"]


@alone
def test_what_is_recorded_becomes_a_file_in_the_folders_style_and_two_with_one_number_survive(team):
    for branch, words in (("one", ("Which cache?", "Redis")), ("two", ("Which CDN?", "Fastly"))):
        git("checkout", "-q", "-b", branch, "main")
        team.ann("record", *said(*words), "--alternative", "None at all", "--file", "src/")
        commit()
    git("checkout", "-q", "main")
    git("merge", "-q", "one", "two", "-m", "Merge")
    assert "## Context\n" in Path("docs/adr/0003-which-cache.md").read_text()
    team.push()
    ours = in_force(team.ann)
    team.clone("bo")
    theirs = in_force(team.machine())
    for path in ("docs/adr/0003-which-cache.md", "docs/adr/0003-which-cdn.md"):
        compared = ("memory_key", "scenario", "outcome", "reasoning", "alternatives", "files", "stage")
        assert [theirs[path][name] for name in compared] == [ours[path][name] for name in compared]


@alone
def test_a_proposal_is_a_file_and_accepting_it_edits_one_line(team):
    proposal = team.ann("propose", *said("Which cache?", "Redis")).stdout.split()[0]
    file = Path("docs/adr/0003-which-cache.md")
    before = file.read_text().splitlines()
    assert str(file) not in in_force(team.ann)
    team.ann("accept", proposal)
    [(old, new)] = [pair for pair in zip(before, file.read_text().splitlines(), strict=True) if pair[0] != pair[1]]
    assert "proposed" in old.lower() and "accepted" in new.lower()
    assert in_force(team.ann)[str(file)]["stage"] == "decided"


@alone
def test_cases_and_what_is_one_persons_never_go_into_a_file(team):
    team.ann("record", *said("Refund Ann?", "Yes"), "--one-off")
    team.ann("record", *said("Which plan for Bo?", "Gold"), "--user-id", "bo")
    team.ann("call", "memory.set", '{"memory_key": "load", "value": "Low"}')
    team.ann("export", "--format", "madr", "--out", "docs/adr")
    assert git("status", "--porcelain") == ""


@alone
def test_a_proposed_rule_shows_what_it_would_hit(team):
    write("src/app.py", "import clock\nprint(1)\nprint(2)\n")
    commit()
    rule = json.dumps({"code": "print($$$)", "language": "python"})
    team.ann("propose", *said("How do we log?", "With the logger"), "--rule", rule)
    assert "hits 2 lines of today's tree, and would have stopped 1 of the last 3" in team.ann("proposals").stdout


@alone
def test_the_entries_of_a_log_keep_their_keys_through_edits_and_reordering(team):
    queue = "## 2025-05-02 — Mail queue\n\n**Chosen:** SES\n\n**Why:** Nobody can run a relay.\n\n"
    retries = "## 2025-04-11 — Retries\n\n**Chosen:** None\n\n**Why:** A retry can charge twice.\n\n"
    write(".decisis.toml", Path(".decisis.toml").read_text().replace('"docs/adr"', '"DECISIONS.md"'))
    write("DECISIONS.md", f"# Decisions\n\n{queue}{retries}")
    before = {row["memory_key"] for path, row in in_force(team.ann).items() if "#" in path}
    write(
        "DECISIONS.md",
        f"# Decisions\n\n{retries.replace('Retries', 'Payment retries')}{queue.replace('SES', 'Postmark')}",
    )
    after = {row["memory_key"]: row["outcome"] for path, row in in_force(team.ann).items() if "#" in path}
    assert set(after) == before and set(after.values()) == {"None", "Postmark"}


def test_keys_that_a_release_imported_keep_their_history(decisis, api, released):
    git("init", "-q", "-b", "main")
    write(".decisis.toml", f'namespace = "{api.identity["namespace"]}"\nrepo = "shop"\n')
    adr(QUEUE, "Use SQS", "Checkout sends its orders through SQS.")
    commit()
    released.decisis(
        "import", str(Path("docs/adr").resolve()), "--url", api.url, "--namespace", api.identity["namespace"]
    )
    [before] = api("decision.list")["decisions"]
    api("decision.outcome", memory_key=before["memory_key"], realized_outcome="Fine")
    decisis("init", "--host=claude")
    [after] = api("decision.list")["decisions"]
    assert (after["memory_key"], after["realized_outcome"]) == (before["memory_key"], "Fine")


def test_a_branch_hides_no_rule_and_no_code_from_the_gate(team):
    held = {"memory_key": "http", "user_id": "ann", "agent": "ann", "rules": [{"package": "urllib3"}], "category": "c"}
    team.ann("call", "decision.record", json.dumps(held | {"scenario": "s", "outcome": "httpx", "reasoning": "r"}))
    git("checkout", "-q", "-b", "work")
    front = "status: deprecated\ndecisis: {key: 'decision:http', category: c}\n"
    write("docs/adr/0009-http.md", f"---\n{front}---\n# HTTP\n\n## Decision\n\nAny.\n")
    write("requirements.txt", "urllib3\n")
    write("docs/adr/tool.py", "datetime.now()\n")
    write("src/nul.py", "# \0\ndatetime.now()\n")
    report = team.ann("check", "--diff", "main", "--fail-on", "rule", code=1).stdout
    assert all(place in report for place in ("requirements.txt:1", "docs/adr/tool.py:1", "src/nul.py:2"))


@alone
def test_what_people_added_to_a_recorded_file_outlasts_every_write(team):
    team.ann("record", *said("Which cache?", "Redis"), "--key", "cache")
    file = Path("docs/adr/0003-which-cache.md")
    file.write_text(file.read_text().replace("---\n", "---\nowner: payments\n", 1) + "\n## Notes\n\n<!-- Kept -->\n")
    body = file.read_text().rpartition("---\n")[2]
    team.ann("amend", "cache", "--file", "src/", "--rule", '{"package": "six"}')
    assert file.read_text().endswith(body) and "owner: payments" in file.read_text()
    row = in_force(team.ann)[str(file)]
    assert (row["files"], row["rules"]) == (["src/"], [{"package": "six"}])
    team.ann("record", *said("Which cache?", "Valkey"), "--key", "cache")
    assert "<!-- Kept -->" in file.read_text()
    assert in_force(team.ann)["docs/adr/0004-which-cache.md"]["outcome"] == "Valkey"


@alone
@pytest.mark.parametrize("verdict", [("accept",), ("reject", "--reason", "No"), ("withdraw",)], ids=str)
def test_a_verdict_on_a_branch_counts_only_there_until_it_is_merged(team, verdict):
    def waiting():
        return [it["proposal_id"] for it in team.ann.json("proposals")["proposals"]]

    proposal = team.ann("propose", *said("Which cache?", "Redis")).stdout.split()[0]
    commit()
    git("checkout", "-q", "-b", "work")
    team.ann(verdict[0], proposal, *verdict[1:])
    commit()
    assert waiting() == []
    git("checkout", "-q", "main")
    assert waiting() == [proposal]
    assert "docs/adr/0003-which-cache.md" not in in_force(team.ann)
    git("merge", "-q", "work")
    assert waiting() == []
    assert ("docs/adr/0003-which-cache.md" in in_force(team.ann)) is (verdict[0] == "accept")


@alone
def test_a_redaction_names_the_file_that_keeps_the_text_and_an_export_does_not_double_it(team):
    assert f"the text stays in {QUEUE}" in team.ann("redact", key(QUEUE), "--reason", "Asked to").stderr
    team.ann("export")
    assert len(list(Path("docs/adr").iterdir())) == 2


@pytest.mark.parametrize("team", ["a server"], indirect=True)
def test_a_checkout_that_is_behind_does_not_roll_the_server_back(team):
    team.clone("old")
    with chdir(team.folder / "ann"):
        adr("docs/adr/0003-logs.md", "Log as JSON", "Every service writes its logs as JSON lines.")
        commit()
        team.push()
    assert "lacks commits of origin/main" in team.ann("sync", code=1).stderr


def test_a_rule_that_was_amended_in_holds_for_a_command(team):
    team.ann("amend", key(QUEUE), "--rule", '{"package": "six"}', "--agent", "ann")
    assert "has a rule" in team.ann("check", "--action", "pip install six", "--fail-on", "rule", code=1).stdout


@alone
def test_importing_what_is_synced_writes_nothing_even_where_a_link_leads_to_a_retired_decision(team):
    adr(QUEUE, "Use SQS", "Checkout uses SQS. See also [ADR-0003](0003-topics.md).")
    adr("docs/adr/0003-topics.md", "Use topics", "Fan out with SNS.", status="Deprecated")
    commit()
    team.ann("sync")
    before = position(team.ann)
    assert "not linked" not in team.ann("import", "docs/adr").output
    assert position(team.ann) == before


@pytest.mark.parametrize("own_status", ["Accepted", "Superseded by [3](0003-kafka.md)"])
def test_a_proposed_successor_ends_only_an_adr_that_says_so_itself_and_passes_no_gate(team, own_status):
    git("checkout", "-qb", "later")
    adr(CLOCK, "One clock", "Code reads the time through `clock.now()`.", own_status, front=NO_NOW)
    adr("docs/adr/0003-kafka.md", "Any clock", "Use what you like.", "Proposed\n\nSupersedes [2](0002-clock.md)")
    write("src/app.py", "datetime.now()\n")
    commit()
    assert "Call clock.now()" in team.ann("check", "--diff=main", "--fail-on=rule", code=1).output
    git("checkout", "-q", "main")
    git("merge", "-q", "later")
    team.push()
    assert (CLOCK in in_force(team.ann)) is (own_status == "Accepted")
    before = position(team.ann)
    team.ann("import", "docs/adr")
    team.ann("sync")
    assert position(team.ann) == before
