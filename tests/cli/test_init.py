import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.repository.setup import jsonc
from decisis.repository.setup.hosts import HOSTS

EVERY_HOST = [f"--host={name}" for name in HOSTS]
THEIRS = {
    ".mcp.json": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"other": {"command": "x"}\r\n\t}\r\n}\r\n',
    ".claude/settings.json": json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"command": "lint"}]}]}}, indent=4),
    ".vscode/mcp.json": '// ours\n{\n  "servers": {\n    "a": {"url": "http://a//b"}, // first\n  },\n}\n',
    ".gemini/settings.json": '{\n  "theme": "é" // dark\n}\n',
    ".codex/config.toml": '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "y"\n',
    "AGENTS.md": "# Rules\r\n\r\nBe kind.\r\n",
}


def tree():
    files = (path for path in Path().rglob("*") if ".git" not in path.parts)
    return {str(path): path.read_bytes().decode() if path.is_file() else None for path in files}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())


@pytest.fixture(autouse=True)
def _repository(decisis, monkeypatch, tmp_path_factory):
    subprocess.run(["git", "init", "--quiet"], check=True)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


def test_every_host_gets_the_agent_profile_and_hooks(decisis, api):
    subprocess.run(["git", "remote", "add", "origin", "git@example.com:acme/shop.git"], check=True)
    assert "Then try" in decisis("init", *EVERY_HOST).stdout
    files = tree()
    names = {"namespace": api.identity["namespace"], "repo": "shop"}
    assert tomllib.loads(files[".decisis.toml"]) == names | {"adr": {"folders": ["docs/decisions"]}}
    servers = [json.loads(files[it])["mcpServers"] for it in (".mcp.json", ".cursor/mcp.json", ".gemini/settings.json")]
    servers += [
        json.loads(files[".vscode/mcp.json"])["servers"],
        tomllib.loads(files[".codex/config.toml"])["mcp_servers"],
    ]
    for server in servers:
        assert server["decisis"]["args"][:3] == ["mcp", "--profile", "agent"]
        assert shutil.which(server["decisis"]["command"])
    hooks = {name: list(json.loads(text)["hooks"]) for name, text in files.items() if text and '"hooks"' in text}
    assert hooks == {
        ".claude/settings.json": ["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"],
        ".codex/hooks.json": ["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"],
        ".cursor/hooks.json": ["sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse", "preCompact", "stop"],
        ".gemini/settings.json": [
            "SessionStart",
            "BeforeAgent",
            "BeforeTool",
            "AfterTool",
            "PreCompress",
            "AfterAgent",
        ],
        ".github/hooks/decisis.json": ["SessionStart", "UserPromptSubmit", "PreToolUse", "PreCompact", "Stop"],
    }
    assert files["AGENTS.md"].count("decisis:begin") == 1


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["empty", "with files of its own"])
def test_it_merges_changes_nothing_twice_and_is_undone_to_the_byte(decisis, theirs):
    write(theirs)
    before = tree()
    assert "+" in decisis("init", *EVERY_HOST, "--dry-run").stdout
    assert tree() == before
    decisis("init", *EVERY_HOST)
    after = tree()
    for name, text in theirs.items():
        remaining = iter(after[name])
        assert all(character in remaining for character in text) and "decisis" in after[name]
        assert ("\r\n" in text) == (after[name].count("\r\n") == after[name].count("\n"))
    assert "No file needs a change" in decisis("init", *EVERY_HOST).stdout
    decisis("init", "--remove", "--dry-run")
    assert tree() == after
    decisis("init", "--remove")
    assert tree() == before


def test_removing_one_host_leaves_what_the_others_share(decisis):
    decisis("init", "--host=codex")
    with_codex = tree()
    decisis("init", "--host=cursor")
    decisis("init", "--host=cursor", "--remove")
    assert tree() == with_codex


def test_with_no_host_named_it_takes_those_in_the_repository_and_the_home(decisis, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert "No coding agent was found" in decisis("init").stdout
    Path(".cursor").mkdir()
    (Path.home() / ".gemini").mkdir()
    assert decisis.json("init")["hosts"] == ["cursor", "gemini"]


def test_no_secret_is_written_and_a_typed_url_is(decisis, api):
    warned = decisis("init", *EVERY_HOST, "--url", api.url, "--token", "dcs_secret").stderr
    assert "set DECISIS_TOKEN" in warned and "dcs_secret" not in str(tree())
    assert json.loads(tree()[".mcp.json"])["mcpServers"]["decisis"]["args"][-2:] == ["--url", api.url]
    decisis("init", "--remove")
    decisis("init", *EVERY_HOST, "--url", "http://me:secret@127.0.0.1", code=2)
    assert tree() == {}


def test_the_users_own_entry_stays(decisis):
    own = {".mcp.json": '{"mcpServers": {"decisis": {"command": "decisis", "args": ["mcp"]}}}'}
    write(own)
    assert "that init did not write" in decisis("init", "--host=claude").stderr
    decisis("init", "--remove")
    assert tree() == own


@pytest.mark.parametrize("text", ['{"a": 1 "b": 2}', '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}', "[]", "{"])
def test_a_file_that_cannot_be_read_is_named_and_nothing_changes(decisis, text):
    write({".claude/settings.json": text})
    before = tree()
    assert ".claude/settings.json cannot be merged" in decisis("init", "--host=claude", code=2).stderr
    assert tree() == before


def test_links_are_kept_and_never_followed_out_of_the_repository(decisis, tmp_path_factory):
    write({"AGENTS.md": "Ours\n"})
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    decisis("init", "--host=claude", "--host=codex")
    assert Path("CLAUDE.md").is_symlink() and tree()["AGENTS.md"].count("decisis:begin") == 1
    Path(".cursor").symlink_to(outside := tmp_path_factory.mktemp("outside"))
    assert "leads out" in decisis("init", "--host=cursor", code=2).stderr
    assert os.listdir(outside) == []  # noqa: PTH208


def test_it_imports_the_adrs_once(decisis, api):
    Path("docs/adr").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/adr/0002-use-postgres.md", "docs/adr")
    assert "Would import the ADRs in docs/adr" in decisis("init", "--host=claude", "--dry-run").stdout
    assert api("ledger.events")["events"] == []
    decisis("init", "--host=claude")
    [row], events = api("decision.list")["decisions"], api("ledger.events")["events"]
    assert row["repo"] == Path.cwd().name
    decisis("init", "--host=claude")
    assert api("ledger.events")["events"] == events


@pytest.mark.parametrize(
    "own",
    [
        "Leave `<!-- decisis:begin -->` alone.\n\nNever on a Friday.\n\nIt closes with `<!-- decisis:end -->`.\n",
        "# Rules\n\n<!-- decisis:begin -->\nNever on a Friday.\n",
    ],
)
def test_markers_in_the_users_own_text_are_not_taken_for_ours(decisis, own):
    write({"AGENTS.md": own})
    decisis("init", "--host=codex")
    assert "decisis_precedents" in tree()["AGENTS.md"]
    decisis("init", "--remove")
    assert tree() == {"AGENTS.md": own}


@pytest.mark.parametrize("event", ["SessionStart", "PreToolUse", "Stop"])
def test_what_is_added_after_init_outlasts_its_removal(decisis, event):
    decisis("init", "--host=claude", "--host=codex")
    claude, theirs = json.loads(tree()[".claude/settings.json"]), {"type": "command", "command": "./ours.sh"}
    claude["hooks"][event][0]["hooks"].append(theirs)
    table = '\n# Needs the VPN.\n[mcp_servers.docs]\ncommand = "docs-mcp"\n'
    write(
        {
            ".claude/settings.json": json.dumps(claude, indent=2),
            ".codex/config.toml": tree()[".codex/config.toml"] + table,
        }
    )
    decisis("init", "--remove")
    left = json.loads(tree()[".claude/settings.json"])["hooks"]
    assert {name: [group["hooks"] for group in groups] for name, groups in left.items()} == {event: [[theirs]]}
    assert tree()[".codex/config.toml"] == table


def test_a_committed_hook_does_not_stop_a_teammate_who_lacks_decisis(decisis, monkeypatch):
    monkeypatch.setattr("decisis.api.cli.commands.init._program", lambda: "decisis")
    decisis("init", *EVERY_HOST)
    commands = set(re.findall(r'"command": (".* hook.*")', "".join(filter(None, tree().values()))))
    assert commands
    for command in commands:
        done = subprocess.run(["/bin/sh", "-c", json.loads(command)], env={"PATH": "/nowhere"}, capture_output=True)
        assert (done.returncode, done.stdout) == (0, b"")


def test_it_finds_a_hidden_folder_and_says_what_its_adrs_lack(decisis):
    Path(".archgate/adrs").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/adr/0002-use-postgres.md", ".archgate/adrs/ARCH-002-postgres.md")
    subprocess.run(["git", "add", "."], check=True)
    assert "1 have no rules" in decisis("init", "--host=claude").stdout
    assert tomllib.loads(tree()[".decisis.toml"])["adr"]["folders"] == [".archgate/adrs"]


def test_it_takes_no_manual_fixture_archive_or_copy_for_the_teams_decisions(decisis):
    def folders():
        Path(".decisis.toml").unlink(missing_ok=True)
        said = decisis("init", "--host=claude").stderr
        return set(tomllib.loads(tree()[".decisis.toml"])["adr"]["folders"]), said

    Path("docs").mkdir()
    headings = "# Notes\n\n## Pin every version\n\nBuilds drift.\n\n## Keep one branch\n\nMerges hurt.\n"
    for name in ("DECISIONS.md", "docs/decisions.md", "docs/writing-adrs.md"):
        Path(name).write_text(headings)
    Path("docs/ops-decisions.md").write_text(
        headings.replace("## Pin", "## D-1: Pin").replace("## Keep", "## D-2: Keep")
    )
    assert folders()[0] == {"DECISIONS.md", "docs/decisions.md", "docs/ops-decisions.md", "docs/decisions"}

    for folder in ("adr", "site/content/adr", "tool/test-fixtures/adr", "_ARCHIVED/adr"):
        Path(folder).mkdir(parents=True)
        for number in range(3):
            name = f"000{number}-{'x' if folder in ('adr', 'site/content/adr') else folder[:3]}.md"
            shutil.copy(Path(__file__).parents[1] / "fixtures/adr/0002-use-postgres.md", Path(folder, name))
    found, said = folders()
    assert found == {"adr", "DECISIONS.md", "docs/ops-decisions.md"}
    assert "docs/decisions.md reads like a manual" in said and "writing-adrs.md reads like a manual" in said


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a/"*,}\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/"), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100)
@given(st.dictionaries(st.text("ab"), VALUES, max_size=4), VALUES, st.sampled_from([None, 2, "\t"]))
def test_editing_json_in_place_agrees_with_editing_its_value(document, value, indent):
    text = json.dumps(document, indent=indent)
    added = jsonc.add(text, ["x", "y"], value)
    assert json.loads(added) == document | {"x": {"y": value}}
    assert jsonc.remove(added, ["x"], lambda node: node.name == "y") == text
    for name in document:
        left = jsonc.remove(text, [], lambda node, name=name: node.name == name)
        assert json.loads(left or "{}") == {key: it for key, it in document.items() if key != name}
