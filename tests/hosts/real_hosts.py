"""Claude Code, Codex, Gemini CLI and Copilot CLI, fresh from npm, after `decisis init`. Run by `make hosts`, not in CI.

Each gets an empty environment, a temporary home, no account, and no network but loopback. The ledger's Postgres
stays outside, and is reached through its Unix socket.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from decisis.api.mcp.agent.listing import TOOLS
from tests.conftest import running
from tests.hosts import model_server

INSTALLED = Path(os.environ.get("DECISIS_TEST_HOSTS", "build/hosts")).absolute() / "node_modules"
MODEL_URL = f"http://127.0.0.1:{model_server.PORT}"
PATIENCE_MS = 60_000  # a host that is given its prompt at once would not wait for a server to start
NO_KEY = "not-a-key"
DECISION = {
    "scenario": "Should calls to the payment provider be retried?",
    "outcome": "No retries",
    "reasoning": "A retried charge can bill a customer twice",
    "alternatives": ["tenacity"],
    "files": ["payments/"],
}


class Host:
    """What a user would answer at the host's first start, such as trusting the folder, is given as settings."""

    def __init__(self, home, repository):
        self.home, self.repository = home, repository

    def write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)


class Claude(Host):
    def prepare(self):
        self.write(".claude/settings.json", json.dumps({"enabledMcpjsonServers": ["decisis"]}))
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "MCP_CONNECT_TIMEOUT_MS": str(PATIENCE_MS)}
        return {"ANTHROPIC_BASE_URL": MODEL_URL, "ANTHROPIC_API_KEY": NO_KEY} | quiet

    def command(self, prompt):
        program = ["node", INSTALLED / "@anthropic-ai/claude-code/cli-wrapper.cjs"]
        return [
            *program,
            "-p",
            prompt,
            "--permission-mode",
            "default",
            "--allowedTools",
            "Bash,Read,Write,mcp__decisis",
        ]

    def read(self, path):
        return ["Read", {"file_path": str(self.repository / path)}]

    def shell(self, command):
        return ["Bash", {"command": command}]

    def create(self, path, text):
        return ["Write", {"file_path": str(self.repository / path), "content": text}]


class Codex(Host):
    def prepare(self):
        provider = f'name = "scripted"\nbase_url = "{MODEL_URL}/v1"\nwire_api = "responses"'
        trust = f'[projects.{json.dumps(str(self.repository))}]\ntrust_level = "trusted"'
        self.write(
            ".codex/config.toml",
            f'mcp_optional_startup_grace_ms = {PATIENCE_MS}\napproval_policy = "never"\n'
            f'model_provider = "scripted"\n[model_providers.scripted]\n{provider}\n{trust}\n',
        )
        return {}

    def command(self, prompt):
        # Only its interactive /hooks can store trust in a hook. Its own sandbox cannot nest inside this one.
        flags = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access", "--model", "scripted"]
        return [INSTALLED / ".bin/codex", "exec", *flags, prompt]

    def shell(self, command):
        return ["exec_command", {"cmd": command, "login": False}]

    def read(self, path):
        return self.shell(f"cat {path}")

    def create(self, path, text):
        return self.shell(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\nEND")


class Gemini(Host):
    def prepare(self):
        self.write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}))
        self.write(".gemini/trustedFolders.json", json.dumps({str(self.repository): "TRUST_FOLDER"}))
        return {"GOOGLE_GEMINI_BASE_URL": MODEL_URL, "GEMINI_API_KEY": NO_KEY}

    def command(self, prompt):
        return [INSTALLED / ".bin/gemini", "--yolo", "--model", "gemini-2.5-flash", "-p", prompt]

    def shell(self, command):
        return ["run_shell_command", {"command": command}]

    def create(self, path, text):
        return ["write_file", {"file_path": str(self.repository / path), "content": text}]

    def read(self, path):
        return ["read_file", {"file_path": str(self.repository / path)}]


class Copilot(Host):
    def prepare(self):
        provider = {"COPILOT_PROVIDER_BASE_URL": MODEL_URL, "COPILOT_PROVIDER_TYPE": "anthropic"}
        return provider | {"COPILOT_PROVIDER_API_KEY": NO_KEY, "COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}

    def command(self, prompt):
        return [INSTALLED / ".bin/copilot", "--model", "claude-sonnet-4.5", "-p", prompt]

    def shell(self, command):
        return ["bash", {"command": command, "description": "A step"}]

    def create(self, path, text):
        return ["create", {"path": str(self.repository / path), "file_text": text}]

    def read(self, path):
        return ["view", {"path": str(self.repository / path)}]


class Machine:
    def __init__(self, kind, folder, settings):
        self.folder, self.repository = folder, folder / "shop"
        for name in ("home/.cache/huggingface", "shop", "bin", "tmp"):
            (folder / name).mkdir(parents=True)
        (folder / "home/.cache/huggingface/hub").symlink_to(HF_HUB_CACHE)  # the models, and no token
        (folder / "bin/node").symlink_to(shutil.which("node"))
        (folder / "bin/pip").write_text(f'#!/bin/sh\necho "$@" >> {folder}/pip.log\n')
        (folder / "bin/pip").chmod(0o755)
        self.host = kind(folder / "home", self.repository)
        self.environment = self.host.prepare() | {
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{folder}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "DECISIS_DATABASE_URL": settings.database_url,
            "DECISIS_DATA_DIR": str(settings.data_dir),
        }

    def run(self, *command):
        options = {"cwd": self.repository, "env": self.environment, "capture_output": True, "text": True}
        done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        print(done.stdout, done.stderr)

    def isolated(self, *command):
        self.run("unshare", *(["--map-root-user"] if os.getuid() else []), "--net", *command)

    def session(self, *script, prompt="Go", reminded=False):
        """The requests that the model got."""
        files = self.folder / "script.json", self.folder / "requests.json"
        files[0].write_text(json.dumps(script))
        self.isolated(sys.executable, model_server.__file__, *files, *self.host.command(prompt))
        requests = json.loads(files[1].read_text())
        assert len(requests) == len(script) + 1 + reminded, [
            it.get("name") for it in model_server.tools_in(requests[0])
        ]
        return requests


@pytest.fixture(params=[Claude, Codex, Gemini, Copilot], ids=lambda kind: kind.__name__.lower())
def machine(request, new_settings):
    settings, decisis = new_settings(), Path(sys.executable).with_name("decisis")
    with running(settings) as (_, api):  # fetches the models while there is a network
        api.record("warm")
        api("decision.check", action="warm up")
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(request.param, Path(folder).resolve(), settings)
        machine.run("git", "init", "--quiet")
        machine.run(decisis, "init", "--host", request.param.__name__)
        try:
            yield machine
        finally:
            machine.isolated(decisis, "hook", "--stop")
            shutil.copy(machine.folder / "requests.json", INSTALLED.parent / f"{request.param.__name__.lower()}.json")


def test_one_agent_records_and_the_next_is_told(machine):
    host = machine.host
    first, recorded = machine.session(["decisis_record", DECISION])
    offered = [tool.get("name", "") for tool in model_server.tools_in(first)]
    assert all(any(name.endswith(ours) for name in offered) for ours in TOOLS), offered
    assert "This repository's decisions are in Decisis" in json.dumps(first)
    assert "Recorded." in json.dumps(recorded)

    assert len(list((machine.repository / "docs/decisions").glob("*.md"))) == 1

    told, pip_log = "recorded decisions bear on this", machine.folder / "pip.log"
    (machine.repository / "payments").mkdir()
    install, edit = host.shell("pip install tenacity"), host.create("payments/charge.py", "pass\n")
    started, denied, *_, ending = map(json.dumps, machine.session(install, install, edit, reminded=True))
    assert "In force:" in started and "No retries" in started and told not in started
    assert DECISION["reasoning"] in denied and "Denied by Decisis" in denied
    assert pip_log.read_text() == "install tenacity\n"
    assert (machine.repository / "payments/charge.py").exists()
    assert "no decision was recorded" in ending

    assert told in json.dumps(machine.session(prompt="Retry the calls to the payment provider")[0])
    assert told in json.dumps(machine.session(host.read("payments/charge.py"))[1])

    pip_log.unlink()
    with (machine.repository / ".decisis.toml").open("a") as config:
        config.write("[hook]\nblock = true\n")
    assert "Blocked by Decisis" in json.dumps(machine.session(install, install)[2])
    assert not pip_log.exists()

    # A teammate has the committed files, and no Decisis.
    for file in [*machine.repository.rglob("*.json"), *machine.repository.rglob("config.toml")]:
        file.write_text(file.read_text().replace(str(Path(sys.executable).with_name("decisis")), "not-installed"))
    machine.session(install)
    assert pip_log.exists()
