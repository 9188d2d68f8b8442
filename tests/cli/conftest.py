"""Running the command in this process, against a test's own namespace."""

import json
import os

import pytest
from click.testing import CliRunner

from decisis.api.cli.group import cli


class Decisis:
    def __init__(self, **variables):
        inherited = {name: None for name in os.environ if name.startswith("DECISIS_")}
        self.env = inherited | {f"DECISIS_{name.upper()}": value for name, value in variables.items()}

    def __call__(self, *arguments, code=0, input=None):
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=input, env=self.env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, command, *arguments, **more):
        return json.loads(self(command, "--json", *arguments, **more).stdout)

    @property
    def environment(self):
        """For a real process."""
        return {name: value for name, value in (os.environ | self.env).items() if value is not None}


@pytest.fixture
def decisis(api, tmp_path, monkeypatch):
    """It runs in the test's temporary folder."""
    monkeypatch.chdir(tmp_path)
    return Decisis(url=api.url, namespace=api.identity["namespace"])
