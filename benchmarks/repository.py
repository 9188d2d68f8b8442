"""What a repository's decision files cost: telling that none has changed, and the gate in a fresh clone."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import corpus
from benchmarks.harness import DECISIS, Postgres, report, times_of
from decisis.application.bootstrap import open_ledger
from decisis.application.connection import LocalConnection
from decisis.application.settings import LedgerSettings
from decisis.repository.checkout import Checkout
from decisis.repository.config import read_repository

ADRS = 200


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "core.quotePath=off"]
    return subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True, errors="replace").stdout


@contextmanager
def _repository() -> Generator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "adr").mkdir()
        (root / ".decisis.toml").write_text('repo = "shop"\n[adr]\nfolders = ["adr"]\n')
        for number, said in enumerate(corpus.decisions(ADRS), 1):
            rules = f"---\nrules:\n  - code: call_{number}($$$)\n    language: python\n---\n"
            parts = f"## Context\n\n{said['reasoning']}\n\n## Decision\n\n{said['outcome']}\n"
            (root / f"adr/{number:04}-x.md").write_text(f"{rules}# {said['scenario']}\n\nStatus: Accepted\n\n{parts}")
        for command in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Start")):
            git(root, *command)
        yield root


def unchanged_sync(postgres: Postgres) -> None:
    with _repository() as root, open_ledger(LedgerSettings(postgres.fresh("scratch").url)) as ledger:

        def refresh(_: int) -> None:
            Checkout(read_repository(root), LocalConnection(ledger, {}), is_remote=False, tell=print).refresh()

        first, *later = times_of(refresh, range(50))
    took = statistics.median(later)
    report(f"the first sync of {ADRS} ADRs", f"{first / 1000:.1f} s")
    report(f"telling that none of {ADRS} ADRs has changed", f"{took:.1f} ms", "10 ms", took < 10)


def gate(_: Postgres, files: int = 30) -> None:
    with _repository() as root:
        for number in range(files):
            (root / f"module_{number}.py").write_text("".join(f"value_{n} = compute({n})\n" for n in range(200)))
        (root / "breach.py").write_text("call_7(1)\n")
        started, variables = time.perf_counter(), os.environ | {"DECISIS_DATA_DIR": str(root / "none")}
        command = [*DECISIS, "check", "--diff", "main", "--fail-on", "rule"]
        done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
        took = time.perf_counter() - started
    if "breach.py:1" not in done.stdout:
        raise RuntimeError(done.stdout + done.stderr)
    report(
        f"the gate with no ledger: {ADRS} ADRs with a rule each, {files} new files", f"{took:.1f} s", "10 s", took < 10
    )
