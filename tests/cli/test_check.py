import subprocess
from pathlib import Path

import pytest
import yaml

from tests.processes import DECISIS

ROOT = Path(__file__).parents[2]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("a") as file:
            file.write(f"{name}\n")


def matched(answer):
    return {row["memory_key"]: sorted(row["matched_files"]) for row in answer["governing"]}


@pytest.fixture
def repository(decisis, api, tmp_path):
    Path(".decisis.toml").write_text('repo = "shop"')
    write("src/queue.py", "src/old.py", "src/untouched.py", "src/on_main.py", "README.md")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    api.record("queue", files=["src/"], repo="shop", outcome="Use SQS")
    api.record("elsewhere", files=["src/"], repo="blog")
    return tmp_path


def test_paths_are_taken_from_the_root_wherever_it_runs(decisis, repository, monkeypatch, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "shop"
    link.symlink_to(repository)
    monkeypatch.chdir(repository / "src")
    answer = decisis.json("check", "queue.py", "../src/new.py", link / "src/old.py", "../README.md")
    assert matched(answer) == {"decision:queue": ["src/new.py", "src/old.py", "src/queue.py"]}
    assert "src/untouched.py" in matched(decisis.json("check", ".."))["decision:queue"]
    assert "is outside" in decisis("check", "../../other.py").stderr


def test_it_is_silent_unless_something_applies_and_fails_only_if_asked(decisis, repository):
    assert decisis("check", "README.md", "--fail").output == ""
    assert decisis("check", "--diff", "main", "--fail").output == ""
    assert decisis("check", "src/queue.py").stdout.startswith("decision:queue governs src/queue.py\n")
    assert "Use SQS" in decisis("check", "src/queue.py", "--fail", code=1).stdout
    decisis("check", code=2)


def test_a_diff_has_what_the_branch_touched_and_no_more(decisis, repository):
    git("branch", "work")
    write("src/on_main.py")
    git("commit", "-am", "Go on")
    git("switch", "work")
    git("mv", "src/old.py", "moved.py")
    write('src/é "odd"\nname.py')
    git("add", ".")
    git("commit", "-m", "Move")
    write("src/queue.py", "src/untracked.py")
    assert matched(decisis.json("check", "--diff", "main")) == {
        "decision:queue": ["src/old.py", "src/queue.py", "src/untracked.py", 'src/é "odd"\nname.py']
    }


def test_a_ref_is_never_an_option(decisis, repository):
    assert "none of them" in decisis("check", "--diff=--octopus", code=2).stderr
    assert "no merge base with 'mian'" in decisis("check", "--diff", "mian", code=2).stderr


def test_many_files_go_in_several_calls(decisis, repository):
    files = sorted(f"src/{number}.py" for number in range(1_100))
    assert matched(decisis.json("check", *files)) == {"decision:queue": files}


def test_a_rejected_action_is_named_with_the_reason(decisis, api):
    said = {
        "scenario": "Which queue should checkout use?",
        "outcome": "SQS",
        "reasoning": "Nobody can run a broker",
    }
    api.record("queue", alternatives=["Kafka"], **said)
    printed = decisis("check", "--action", "switch the queue to Kafka", "--fail", code=1).stdout
    assert "rejected this before: Kafka" in printed and "Nobody can run a broker" in printed


def test_against_a_server_it_loads_nothing_heavy(decisis, repository):
    command = [DECISIS[0], "-X", "importtime", *DECISIS[1:], "check", "src/queue.py"]
    done = subprocess.run(command, env=decisis.environment, capture_output=True, text=True, check=True)
    assert "decision:queue governs" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "httpx2" in loaded
    assert not loaded & {"rich", "psycopg", "fastapi", "numpy", "decisis.application.ledger"}


def test_the_pre_commit_hook_runs_the_check(decisis, repository):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = [*hook["entry"].split()[1:], *hook["args"]]
    assert decisis(*command).output == ""
    assert "decision:queue governs src/queue.py\n" in decisis(*command, "-notes.txt", "src/queue.py").stdout
    git("rm", "src/old.py")
    git("mv", "src/queue.py", "moved.py")
    assert hook["always_run"]
    assert "decision:queue governs src/old.py, src/queue.py\n" in decisis(*command, "moved.py").stdout


def test_an_absolute_path_is_recorded_from_the_root(decisis, repository):
    said = ["--category", "c", "--scenario", "s", "--reasoning", "r", "--outcome", "o", "--key", "docs"]
    entries = [repository / "README.md", repository / "docs/*.md", "/api.py", "Makefile"]
    decisis("record", *said, *(f"--file={entry}" for entry in entries))
    assert decisis.json("show", "docs")["decision"]["files"] == ["./README.md", "docs/*.md", "/api.py", "Makefile"]
