"""An earlier release, taken from this repository's history and installed beside today's code."""

import io
import os
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from pathlib import Path

import pytest

COMMITS = ("aa8525d", "48e0215")


class Released:
    """`python` imports that release as `decisis`, with today's third-party packages. `source` is its checkout."""

    def __init__(self, commit, folder):
        self.commit = commit
        archive = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[1], capture_output=True)
        if archive.returncode:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"needs commit {commit} of this repository; run git fetch --unshallow")
        self.source = folder / "source"
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(self.source, filter="data")
        self.python = _install(self.source, folder / "venv")
        self.command = [self.python, "-m", "decisis.api.cli.main"]

    def decisis(self, *arguments, env=None, **options):
        """Runs its command line, as `tests.processes.decisis` runs today's."""
        return self.run(*self.command[1:], *arguments, env=env, **options)

    def run(self, *arguments, env=None, **options):
        """Runs its Python with these arguments."""
        from tests.processes import environment  # which imports conftest, as conftest does this

        command = [self.python, *map(str, arguments)]
        variables = environment(**env or {})
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, **options)

    def server(self, *flags, **options):
        """`with released.server(*flags) as server:` is a `ServerProcess` of that release."""
        from tests.processes import ServerProcess

        return ServerProcess(*flags, command=self.command, **options)


def _install(source, prefix):
    venv.create(prefix, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    project = tomllib.loads((source / "pyproject.toml").read_text())
    (site / "decisis").mkdir()
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        site.joinpath(*package.split(".")).symlink_to(source / folder)
    version = project["project"]["version"]
    (site / f"decisis-{version}.dist-info").mkdir()
    (site / f"decisis-{version}.dist-info/METADATA").write_text(f"Name: decisis\nVersion: {version}\n")
    # Python runs no .pth file of a folder that is named like this, so today's editable install stays out of sight.
    (site / "libraries.pth").write_text("\n".join(path for path in sys.path if path.endswith("-packages")))
    return str(prefix / "bin" / "python")
