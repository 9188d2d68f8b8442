"""`decisis token`, `status` and `rebuild`, the gauges of /metrics, and the page of settings."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from decisis.api.cli.commands.serve import serve
from decisis.api.cli.group import cli
from decisis.application.bootstrap import open_ledger
from decisis.projections.engine.instances import all_instances
from decisis.store.locks import locked
from tests.conftest import Api, eventually
from tests.processes import decisis, flags_of
from tests.server.conftest import ROOT

DECISION = {"agent": "a", "category": "c", "scenario": "Which queue?", "reasoning": "Load", "outcome": "SQS"}


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, list(arguments))
    assert result.exit_code == status, result.output
    return result


def test_a_token_is_made_listed_and_revoked(own):
    ledger, api = own
    flags = flags_of(ledger.settings)
    api.record("d")
    bounds = ("--org", "acme", "--role", "Writer", "--namespace", "shop", "--name", "ci", "--expires", "30d")
    made = run("token", "create", *bounds, *flags)
    assert re.fullmatch(r"dcs_\S+\n", made.stdout)
    assert made.stderr.endswith("a token of its own: dev\n")
    secret = made.stdout.strip()
    client = Api(api.url, secret)
    assert client("views.status")["namespace"] == "shop"

    second = run("token", "create", "--org", "b", "--role", "viewer", "--expires", "2999-01-31", "--json", *flags)
    assert json.loads(second.stdout)["expires_at"] == "2999-01-31T00:00:00Z"
    assert "reach" not in second.stderr
    [row] = json.loads(run("token", "list", "--org", "acme", "--json", *flags).stdout)["tokens"]
    assert (row["name"], row["role"], row["state"]) == ("ci", "writer", "active")
    left = datetime.fromisoformat(row["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=29) < left <= timedelta(days=30)

    run("token", "revoke", row["token_id"], *flags)
    eventually(lambda: client.post("views.status").status_code == 401)
    run("token", "revoke", json.loads(second.stdout)["token"], *flags)
    listed = run("token", "list", *flags).stdout
    assert listed.count("revoked") == 2 and secret not in listed
    assert "token list" in run("token", "revoke", "nothing", *flags, status=1).stderr


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        *(("--expires", it) for it in ("30", "6M", "-1d", "0d", "2001-01-01", "99999999999d", "31/01/2999")),
        *(("--org", it) for it in ("", " acme", "a\nb", "x" * 257)),
        ("--namespace", ""),
        ("--agent", "*"),
        ("--role", "root"),
    ],
)
def test_a_wrong_token_is_refused_before_a_ledger_is_opened(flag, value, tmp_path):
    create = ("token", "create", "--org", "a", "--role", "viewer", "--data-dir", str(tmp_path / "data"))
    assert flag in run(*create, flag, value, status=2).stderr
    assert not (tmp_path / "data").exists()


def test_with_no_server_status_catches_up_and_rebuild_does_the_work(new_settings):
    settings = new_settings()
    flags = flags_of(settings)
    with open_ledger(settings) as ledger:
        ledger.call("decision.record", DECISION)
        before = {instance.name: instance.id for instance in all_instances(ledger.database)}
        eventually(lambda: re.search(r"graph +\d+ +1 +0 +current", run("status", *flags).stdout))
        assert "graph" in run("rebuild", "nothing", *flags, status=1).stderr

        ran = decisis("rebuild", "graph", "vectors", *flags)  # a process, since it lowers its priority
        assert ran.stdout == "Rebuilt graph, vectors.\n", ran.stderr
        instances = all_instances(ledger.database)
        assert {instance.state for instance in instances} == {"live"}
        assert {instance.name for instance in instances if instance.id != before[instance.name]} == {"graph", "vectors"}
    assert json.loads(run("status", "--json", *flags).stdout)["pending_embeddings"] == 0


def test_rebuild_through_a_server_waits_for_the_switch(own):
    ledger, api = own
    api.record("d")
    live = "SELECT id FROM decisis.view_copies WHERE name = 'graph' AND state = 'live'"
    before = ledger.database.value(live)
    assert json.loads(run("rebuild", "graph", "--url", api.url, "--json").stdout) == {"rebuilt": ["graph"]}
    assert ledger.database.value(live) > before
    assert "over the network" in run("rebuild", "--embedding-model", "m", "--url", api.url, status=1).stderr


def test_the_gauges_show_lag_backlog_and_a_lost_database(own, monkeypatch):
    ledger, api = own

    def shows(line):
        return line in api.http.get("/metrics").text.splitlines()

    graph = ledger.database.value("SELECT id FROM decisis.view_copies WHERE name = 'graph'")
    monkeypatch.setattr(ledger.embedder, "step", lambda *_: False)
    with locked(ledger.database, graph) as session:
        session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        api.record("a")
        api.record("b")
        assert shows('decisis_view_lag_events{copy="live",view="graph"} 2.0')
    eventually(lambda: shows('decisis_view_lag_events{copy="live",view="graph"} 0.0'))
    eventually(lambda: shows('decisis_embedding_backlog{copy="live"} 2.0'))
    assert shows("decisis_database_up 1.0")
    ledger.database.close()
    assert shows("decisis_database_up 0.0")


def test_the_page_of_settings_names_every_flag_of_serve_and_every_variable():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    commands = [cli.get_command(None, name) for name in cli.list_commands(None)]
    wanted = {option.envvar for command in commands for option in command.params if option.envvar}
    for folder in ("api", "client", "projections", "store"):
        for source in (ROOT / folder).rglob("*.py"):
            wanted |= set(re.findall(r"DECISIS_[A-Z_]+", source.read_text("utf-8")))
    assert set(re.findall(r"DECISIS_[A-Z_]+", page)) == wanted
    for option in serve.params:
        assert re.search(rf"\| `{option.opts[0]}\b.*\| `{option.envvar}` \|", page), option.name
