"""What is particular to `decisis mcp`."""

import json
import socket
import subprocess
import sys

import pytest

from tests.conftest import eventually
from tests.mcp_support import over_stdio
from tests.processes import decisis, environment, flags_of

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
MODERN = {
    "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
}
# Writes to descriptor 1 as a native library would: while it is imported, during a call, and at exit.
NOISY = """
import atexit, os, sys
from decisis.api.cli.main import main

def noise(event, arguments):
    if event == "import" and arguments[0] in ("psycopg", "numpy", "mcp"):
        os.write(1, b"noise at import\\n")
    if event == "open" and "onnx" in str(arguments[0]):
        os.write(1, b"noise from the model\\n")

sys.addaudithook(noise)
atexit.register(os.write, 1, b"noise at exit\\n")
main()
"""


def test_agents_share_one_ledger_with_no_server_and_take_the_defaults(new_settings, tmp_path):
    flags = flags_of(new_settings())
    (tmp_path / ".git").mkdir()
    (tmp_path / ".decisis.toml").write_text('namespace = "shop"\nrepo = "shop-api"\n')
    said = {
        "category": "db",
        "scenario": "Where do orders live?",
        "reasoning": "Joins",
        "outcome": "Postgres",
    }
    with (
        over_stdio([*flags, "--org", "acme"], "handshake", cwd=tmp_path, name="one") as one,
        over_stdio(
            [*flags, "--org", "acme", "--mcp-all-tools", "--mcp-prefix", "d_"], cwd=tmp_path, prefix="d_"
        ) as two,
    ):
        one("decision.record", **said, files=[str(tmp_path / "db"), "*.sql"])
        [governing] = one("decision.check", files=[str(tmp_path / "db/pool.py")])["governing"]
        assert (governing["files"], governing["matched_files"]) == (["./db", "*.sql"], ["db/pool.py"])
        assert one("memory.for_file", path=str(tmp_path / "db/pool.py"))["total"] == 1
        one("memory.set", memory_key="k", value="v", namespace="elsewhere")
        [row] = two("decision.precedents", query="storage for purchases")["precedents"]
        assert (row["recorded_by"]["agent"], row["repo"]) == ("one", "shop-api")
        spaces = [(it["org"], it["namespace"]) for it in two("ledger.namespaces")["namespaces"]]
        assert spaces == [("acme", "elsewhere"), ("acme", "shop")]
        assert "d_ledger_batch" in two.tools()


def test_the_relay_sends_its_token_and_the_tokens_agent_wins(own, tmp_path):
    ledger, api = own
    minted = ledger.tokens.create("acme", "writer", namespace="shop", agent="bot")
    with over_stdio(["--url", api.url, "--token", minted.secret], cwd=tmp_path) as agent:
        agent("memory.set", memory_key="k", value="v")
        [event] = agent("ledger.events")["events"]
        assert (event["agent"], event["token_id"]) == ("bot", minted.token.token_id)
        ledger.tokens.revoke(minted.token.token_id)
        eventually(lambda: agent.result("ledger.events").is_error)
        assert agent.refused("ledger.events", 401)["code"] == "AUTH_INVALID"


def test_the_relay_says_when_its_server_is_away(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with over_stdio(["--url", f"http://127.0.0.1:{unanswered.getsockname()[1]}"], cwd=tmp_path) as agent:
            assert "check the URL" in agent.refused("decision.list", 503)["message"]


@pytest.mark.parametrize(("era", "ending"), [("handshake", "eof"), ("stateless", "sigterm")])
def test_only_the_protocol_reaches_descriptor_1(shared, api, tmp_path, era, ending):
    api.record("a")
    api("decision.precedents", query="Question")  # waits for the views, so that the process need not
    command = [sys.executable, "-c", NOISY, "mcp", *flags_of(shared[0].settings)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (tmp_path / "stderr").open("w") as stderr,
        subprocess.Popen(command, stderr=stderr, cwd=tmp_path, env=environment(), **pipes) as process,
    ):

        def ask(method, params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=process.stdin,
            )
            process.stdin.flush()
            return json.loads(process.stdout.readline())["result"]

        try:
            if era == "handshake":
                assert ask("initialize", HELLO)["serverInfo"]["name"] == "decisis"
            call = {"name": "loom_decision_precedents", "arguments": {"query": "Question", **api.identity}}
            found = ask("tools/call", call | (MODERN if era == "stateless" else {}))
            assert len(found["structuredContent"]["precedents"]) == 1
            process.stdin.close() if ending == "eof" else process.terminate()
            assert process.wait(60) == (0 if ending == "eof" else 143)
            assert process.stdout.read() == ""
        finally:
            process.kill()
    diverted = (tmp_path / "stderr").read_text()
    assert all(f"noise {when}" in diverted for when in ("at import", "from the model", "at exit"))
    assert "Traceback" not in diverted


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--mcp-prefix", "a b"], "letters, digits"), (["--url", "127.0.0.1"], "must look like")],
)
def test_a_wrong_flag_ends_it_at_once(tmp_path, flags, cause):
    ran = decisis("mcp", *flags, input="", cwd=tmp_path, env={"DECISIS_DATA_DIR": str(tmp_path / "data")})
    assert (ran.returncode, ran.stdout) == (2, "")
    assert cause in ran.stderr and not (tmp_path / "data").exists()
