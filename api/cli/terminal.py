"""Printing. Users' text stays text: none of it reaches the terminal as a control sequence."""

import json
import re
from typing import Any

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    """A result."""
    click.echo(plain(text))


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, ensure_ascii=False))


def note(text: str) -> None:
    """Progress, a warning or an error."""
    click.echo(plain(text), err=True)
