"""With no token, only the user who started the server gets in."""

import os
import stat
import subprocess

import pytest

from tests.conftest import Api
from tests.processes import ServerProcess, flags_of

NOBODY_UID = 65534


@pytest.fixture(scope="module")
def server(new_settings):
    with ServerProcess(*flags_of(new_settings()), grpc=True) as process:
        yield process


def status_for(user, url, body="{}"):
    command = ["curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", url]
    command += ["-H", "content-type: application/json", "-d", body] if body else []
    return int(subprocess.run(command, user=user, capture_output=True, cwd="/").stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_of_the_machine_is_refused_over_http_mcp_and_in_the_explorer(server):
    assert [status_for(user, f"{server.url}/v1/decision.list") for user in (0, NOBODY_UID)] == [200, 401]
    assert status_for(NOBODY_UID, f"{server.url}/mcp") == 401
    assert [status_for(user, f"{server.url}/ui/sign-in", "") for user in (0, NOBODY_UID)] == [303, 200]


def test_where_the_user_cannot_be_told_the_first_start_makes_a_token(new_settings):
    settings = new_settings()
    with ServerProcess(*flags_of(settings), "--host", "0.0.0.0") as process:
        file = settings.data_dir / "first-token"
        assert str(file) in process.output and file.read_text() not in process.output
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        process.api.refused("decision.list", 401)
        Api(process.url, file.read_text())("decision.list", namespace="local")
