import json
import re
import subprocess

import pytest

from decisis.api.cli.group import cli
from decisis.application.handlers import OPERATIONS
from tests.cli.conftest import Decisis
from tests.processes import DECISIS

SAID = ("--category", "vendor", "--scenario", "Which queue should checkout use?", "--reasoning", "Hosted")
KEY = "decision:68a66299f7f545c0"
AWKWARD = 'a"] --> x[/bold] :smile: <b>&amp; \\N `direction TB` \x1b[2J\u202e\n%% end'


def test_a_decision_is_recorded_found_and_closed(decisis):
    flags = ("--outcome", "SQS", "--alternative", "Kafka", "--alternative", "NATS", "--confidence", "0.8")
    assert decisis("record", *SAID, *flags, "--agent", "planner").stdout == KEY + "\n"
    assert "nothing was written" in decisis("record", *SAID, *flags, "--agent", "planner").stderr
    decisis("outcome", KEY, "Too slow", "--failure")
    decisis("outcome", KEY, "Still too slow")

    found = decisis("precedents", "a message queue", "--top-k", "1").stdout
    assert found.startswith(f"1. {KEY} [failed]") and "failed: Still too slow" in found
    assert re.search(r"Not chosen: +Kafka\n +NATS\n", decisis("show", KEY).stdout)
    assert decisis.json("show", KEY, "--as-of", "1")["decision"]["success"] is None
    assert decisis("history", KEY).stdout.lower().count("too slow") == 2
    table = decisis("calibration", "--bins").stdout.splitlines()
    assert table[1].split() == ["planner", "1", "80%", "0%", "0.640"]
    assert table[2].split()[:3] == ["0.8", "to", "0.9"]


def test_doubt_reaches_the_review_and_reaffirming_clears_it(decisis, api):
    decisis("call", "memory.set", '{"memory_key": "fact", "value": "It is cheap"}')
    for key, premise in (("a", "fact"), ("b", "decision:a"), ("c", "decision:b")):
        api.record(key, premises=[premise], scenario={"a": "Hosting", "b": "Backups", "c": "Paging"}[key])
    path = "fact -> decision:a -> decision:b -> decision:c"
    assert path in decisis("impact", "fact").stdout
    decisis("call", "memory.delete", "-", input='\ufeff{"memory_key": "fact"}\r\n')
    lines = decisis("review").stdout.splitlines()
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == {
        "decision:a  Hosting": "  premise_deleted: fact -> decision:a",
        "decision:b  Backups": "  upstream_in_doubt: fact -> decision:a -> decision:b",
        "decision:c  Paging": f"  upstream_in_doubt: {path}",
    }
    assert "fact [deleted]" in decisis("show", "a").stdout
    decisis("reaffirm", "a", "--note", "It holds anyway")
    assert decisis("review").stdout == ""


@pytest.mark.parametrize(
    "name",
    [
        "record",
        "outcome",
        "reaffirm",
        "precedents",
        "chain",
        "show",
        "history",
        "list",
        "review",
        "impact",
        "calibration",
    ],
)
def test_every_input_of_the_operation_can_be_given(name):
    operation = OPERATIONS["decision." + {"show": "get"}.get(name, name)]
    assert {param.name for param in cli.get_command(None, name).params} >= set(operation.request_type.model_fields) - {
        "trials"
    }


def test_lists_page_and_never_cut_a_key(decisis, api):
    keys = [api.record(f"{n}" + "k" * 240)["memory_key"] for n in range(3)][::-1]
    first = decisis("list", "--limit", "2")
    assert [line.split()[0] for line in first.stdout.splitlines()[1:]] == keys[:2]
    assert keys[2] in decisis("list", "--cursor", first.stderr.split()[-1]).stdout
    assert [row["memory_key"] for row in decisis.json("list", "--limit", "1", "--all")["decisions"]] == keys


def test_users_text_stays_text(decisis, api):
    cause = api.record(AWKWARD, scenario=AWKWARD, reasoning=AWKWARD, decision_maker=AWKWARD, confidence=1)["memory_key"]
    api.record("effect", caused_by=[cause])
    api("decision.outcome", memory_key=cause, realized_outcome=AWKWARD, success=False)
    for arguments in (
        ["list"],
        ["chain", "effect"],
        ["show", cause],
        ["history", cause],
        ["review"],
        ["calibration"],
    ):
        printed = decisis(*arguments).stdout
        assert "x[/bold] :smile:" in printed and "\\u001b[2J\\u202e" in printed
        assert "\n%%" not in printed
    assert decisis.json("show", cause)["decision"]["scenario"] == AWKWARD

    mermaid = decisis("chain", "effect", "--format", "mermaid").stdout.splitlines()
    assert mermaid[3] == '  n1 -->|"caused"| n0'
    label = re.fullmatch(r'  n1\["((?:[\w ,.?]|#\d+;|<br>)*)"\]', mermaid[2])[1]
    assert "direction TB" not in label
    assert AWKWARD[:30] in re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)

    dot = decisis("chain", "effect", "--format", "dot").stdout.splitlines()
    assert dot[4] == '  n1 -> n0 [label="caused"];'
    assert re.fullmatch(r'  n1 \[label="(?:[^"\\]|\\["\\n])*"\];', dot[3])
    assert "&amp;amp; \\\\N" in dot[3]


def test_a_tree_shows_both_sides_and_survives_a_cycle(decisis, api):
    api.record("a")
    api.record("b", caused_by=["decision:a"])
    api.record("c", influenced_by=["decision:b"])
    assert decisis("chain", "b").stdout.splitlines() == [
        "decision:b  Question b",
        "├── rests on",
        "│   └── caused: decision:a  Question a",
        "└── leads to",
        "    └── influenced: decision:c  Question c",
    ]
    api("memory.link", from_key="decision:c", to_key="decision:a", relation="caused")
    api.record("d", caused_by=["decision:a"])
    assert "caused (through decision:a): decision:d" in decisis("chain", "b").stdout


def test_refusals_exit_with_1_and_wrong_calls_with_2(decisis):
    missing = decisis("show", "nothing", code=1)
    assert (missing.stdout, missing.stderr.split(":")[0]) == ("", "RESOURCE_NOT_FOUND")
    assert "did you mean decision.record" in decisis("call", "decision.recrod", code=1).stderr
    assert "--outcome" in decisis("record", *SAID, code=2).stderr
    assert "not JSON" in decisis("call", "ledger.tally", "{", code=2).stderr
    assert "http://HOST:PORT" in decisis("list", "--url", "localhost", code=2).stderr


def test_warnings_go_to_stderr(decisis):
    result = decisis("call", "decision.list", '{"limt": 1, "op": 1, "self": 1}')
    assert json.loads(result.stdout)["ignored_args"] == ["limt", "op", "self"]
    assert "did you mean limit?" in result.stderr
    assert "gone is not linked" in decisis("record", *SAID, "--outcome", "SQS", "--caused-by", "gone").stderr


def test_a_typed_database_wins_over_a_server_in_the_environment(decisis, api, new_settings):
    api.record("served")
    database = new_settings().database_url
    assert decisis.json("list", "--database-url", database)["decisions"] == []
    assert "not both" in decisis("list", "--url", api.url, "--database-url", database, code=2).stderr


def test_the_repository_gives_defaults(api, tmp_path, monkeypatch):
    namespace = api.identity["namespace"]
    (tmp_path / ".decisis.toml").write_bytes(f'\ufeffnamespace = "{namespace}"\r\n\r\nrepo = "shop"\r\n'.encode())
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    decisis = Decisis(url=api.url)
    decisis("record", *SAID, "--outcome", "SQS")
    assert api("decision.get", memory_key=KEY)["decision"]["repo"] == "shop"
    assert decisis.json("list", "--namespace", "empty")["decisions"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('url = "elsewhere"', "may set only namespace and repo"),
        ('[server]\ntoken = "t"', "may set only namespace and repo"),
        ("repo = 3", "repo must be a quoted text"),
        ("repo = shop", "is not TOML"),
    ],
)
def test_a_repository_may_set_nothing_else(decisis, tmp_path, text, message):
    (tmp_path / ".decisis.toml").write_text(text)
    assert message in decisis("list", code=2).stderr


def test_a_redacted_decision_is_marked(decisis, api):
    api.record("leak")
    api("ledger.redact", memory_key="leak", reason="It held a password")
    for command in (["show", "leak"], ["history", "leak"], ["list"]):
        assert "redacted" in decisis(*command).stdout


def test_text_that_the_locale_cannot_spell_is_escaped(decisis, api):
    api.record("a", scenario="Café 中 🚰")

    def printed(*arguments):
        environment = decisis.environment | {"PYTHONIOENCODING": "latin-1"}
        return subprocess.run([*DECISIS, *arguments], env=environment, capture_output=True, check=True).stdout

    assert b"Caf\xe9 \\u4e2d" in printed("list")
    assert json.loads(printed("show", "a", "--json"))["decision"]["scenario"] == "Café 中 🚰"
    assert printed("checkpoint").decode() == api("ledger.checkpoint")["checkpoint"]
