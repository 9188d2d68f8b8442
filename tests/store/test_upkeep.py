"""`decisis database`, and the container's health check."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import platformdirs
import pytest

from decisis.store.description import Description
from decisis.store.embedded import EmbeddedError, EmbeddedPostgres, binaries
from decisis.store.migrate import migrations
from tests.certificates import make_certificate
from tests.processes import ServerProcess, decisis, environment, flags_of, free_port

ROOT = Path(__file__).parents[2]


def test_status_names_the_versions_and_the_format(new_settings):
    found = json.loads(decisis("database", "status", "--json", *flags_of(new_settings())).stdout)
    assert (found["postgres"][:3], found["pgvector"][:4], found["format"]) == ("18.", "0.8.", len(migrations()))


def test_an_old_pgvector_and_an_asynchronous_standby_are_warned_of():
    sound = Description("18.1", "0.8.10", 4, 0, "standby", ["standby"])
    assert sound.warnings == []
    assert "0.8.4" in replace(sound, pgvector="0.8.1").warnings[0]
    assert "can lose" in replace(sound, synchronous_standbys="").warnings[0]


def test_compose_pins_a_pgvector_that_is_not_warned_of():
    [version] = re.findall(r"pgvector/pgvector:([\d.]+)-", (ROOT / "docker-compose.yml").read_text())
    assert Description("18", version, 4, 0, "", []).warnings == []


def test_refresh_replaces_the_programs_and_keeps_the_ledger(postgres, tmp_path):
    cached = postgres.program("postgres").parents[1]
    prefix = tmp_path / "cache" / "decisis" / cached.name
    prefix.mkdir(parents=True)
    for part in cached.iterdir():
        (prefix / part.name).symlink_to(part)
    (prefix / "earlier").touch()
    packages = os.environ.get("RATTLER_CACHE_DIR") or str(platformdirs.user_cache_path("rattler") / "cache")
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "RATTLER_CACHE_DIR": packages}
    env["DECISIS_DATA_DIR"] = str(tmp_path / "data")

    assert decisis("call", "memory.set", '{"memory_key": "k", "value": "kept"}', env=env).returncode == 0
    with EmbeddedPostgres(tmp_path / "data"):
        assert "in use" in decisis("database", "refresh", env=env).stderr
    assert (prefix / "earlier").exists()

    refreshed = decisis("database", "refresh", env=env)
    assert refreshed.stdout.startswith("PostgreSQL 18."), refreshed.stderr
    assert not (prefix / "earlier").exists()
    assert "kept" in decisis("call", "memory.get", '{"memory_key": "k"}', env=env).stdout


def test_a_refresh_that_fails_leaves_the_programs_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setattr(binaries, "_prefix", lambda major: tmp_path / "programs")
    monkeypatch.setattr(sys, "executable", "false")
    (tmp_path / "programs" / "bin").mkdir(parents=True)
    with pytest.raises(EmbeddedError, match="could not be installed"):
        binaries.refresh_programs(18, print)
    assert sorted(it.name for it in tmp_path.rglob("*")) == ["bin", "postgresql.lock", "programs"]


@pytest.mark.parametrize("tls", [False, True])
def test_the_image_s_health_check_follows_the_server_s_settings(new_settings, tmp_path, tls):
    [written] = re.findall(r"HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text())
    port, (certificate, key) = free_port(), make_certificate(tmp_path)
    env = {"DECISIS_TLS_CERT": str(certificate), "DECISIS_TLS_KEY": str(key)} if tls else {}

    def check():
        command = [sys.executable, *json.loads(written)[1:]]
        return subprocess.run(command, env=environment(DECISIS_PORT=str(port), **env), capture_output=True).returncode

    with ServerProcess(*flags_of(new_settings()), port=port, env=env):
        assert check() == 0
    assert check() == 1
