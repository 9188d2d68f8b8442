"""A real streaming standby takes over, and a server with both hosts in its URL follows."""

import subprocess
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from benchmarks.cluster import kill_postmaster
from decisis.application.settings import LedgerSettings
from decisis.store.embedded import EmbeddedPostgres
from decisis.store.embedded.account import hand_over, unprivileged_prefix
from decisis.store.stream_cache import LONG_STREAM
from tests.conftest import eventually, running
from tests.processes import decisis, free_port


def ask(url, sql):
    with psycopg.connect(url, autocommit=True) as admin:
        cursor = admin.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


@contextmanager
def standby_of(primary, primary_url, folder):
    copy = [primary.program("pg_basebackup"), "--dbname", primary_url, "--checkpoint=fast", "--no-sync", "-R"]
    subprocess.run([*copy, "--pgdata", folder], check=True)
    hand_over(folder)
    control = [*unprivileged_prefix(), primary.program("pg_ctl"), "--pgdata", folder, "--silent"]
    port = free_port()
    options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=250"
    (folder / "pg_hba.conf").write_text("host all all 127.0.0.1/32 trust")
    subprocess.run([*control, "--log", folder / "log", "--options", options, "start"], check=True)
    try:
        yield make_conninfo(primary_url, host="127.0.0.1", port=port)
    finally:
        subprocess.run([*control, "--mode=immediate", "stop"], check=True)


def test_an_asynchronous_standby_loses_only_the_log_s_tail_and_the_server_goes_on_from_there(tmp_path):
    primary = EmbeddedPostgres(tmp_path / "primary")
    with primary as first, standby_of(primary, first, tmp_path / "standby") as second:
        hosts = [conninfo_to_dict(url) for url in (second, first)]  # the standby comes first, and must be passed over
        both = {name: ",".join(host[name] for host in hosts) for name in ("host", "port")}
        url = make_conninfo(user="decisis", dbname="decisis", **both)
        with running(LedgerSettings(url, tmp_path / "data")) as (_, api):

            def write(value, **more):
                return api.post("memory.set", agent="a", memory_key="k", value=value, **more)

            kept = [f"kept {n}" for n in range(LONG_STREAM)]
            last_kept = [write(value).json() for value in kept][-1]
            api.record("kept")
            eventually(lambda: ask(second, "SELECT max(position) FROM decisis.heads") == LONG_STREAM + 1)
            assert "can lose" in decisis("database", "status", "--database-url", url).stderr

            ask(second, "ALTER SYSTEM SET primary_conninfo = ''")
            ask(second, "SELECT pg_reload_conf()")
            eventually(lambda: not ask(first, "SELECT count(*) FROM pg_stat_replication"))
            retry = {"Idempotency-Key": "acknowledged, then lost"}
            assert write("lost", headers=retry).json()["position"] == LONG_STREAM + 2
            api.record("lost")
            assert api("memory.get", memory_key="k")["value"] == "lost"

            kill_postmaster(primary.postmaster_pid)
            assert write("refused").status_code == 503
            ask(second, "SELECT pg_promote()")
            eventually(lambda: api.http.get("/readyz").status_code == 200)

            assert api("memory.get", memory_key="k")["value"] == kept[-1]
            assert [row["memory_key"] for row in api("decision.list")["decisions"]] == ["decision:kept"]
            again = write("lost", headers=retry)
            assert "x-idempotent-replay" not in again.headers
            assert (again.json()["position"], again.json()["version"]) == (LONG_STREAM + 2, last_kept["version"] + 1)
            assert api.record("after")["position"] == LONG_STREAM + 3
            found = api("decision.precedents", query="Question")["precedents"]
            assert {row["memory_key"] for row in found} == {"decision:kept", "decision:after"}
            verified = decisis("verify", "--database-url", url, "--data-dir", tmp_path / "data")
            assert verified.returncode == 0, verified.stdout + verified.stderr
