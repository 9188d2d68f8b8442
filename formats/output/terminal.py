"""Printing. Users' text stays text: none of it reaches the terminal as a control sequence."""

import codecs
import io
import json
import re
import sys
from typing import Any

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def escape_what_the_locale_lacks() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportUnknownMemberType]


def say(text: str) -> None:
    """A result."""
    click.echo(plain(text))


def say_json(value: Any) -> None:
    in_utf8 = codecs.lookup(sys.stdout.encoding or "ascii").name == "utf-8"
    say(json.dumps(value, indent=2, ensure_ascii=not in_utf8))


def note(text: str) -> None:
    """Progress, a warning or an error."""
    click.echo(plain(text), err=True)
