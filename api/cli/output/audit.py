"""What the audit commands print."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import click

from ....formats.audit.checker import Finding
from ....formats.output.summaries import whole
from ....formats.output.terminal import say, say_json
from ..target import Target


def answer(target: Target, as_json: dict[str, Any], *lines: str) -> None:
    if target.as_json:
        say_json(as_json)
    else:
        say("\n".join(map(whole, lines)))


@contextmanager
def reporting_findings(target: Target) -> Generator[None]:
    try:
        yield
    except Finding as finding:
        answer(target, {"ok": False, "finding": str(finding), "position": finding.position}, f"FAILED: {finding}")
        raise click.exceptions.Exit(1) from None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
