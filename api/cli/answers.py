"""Asking for an answer, and what every command does with one before it draws it."""

from collections.abc import Callable
from typing import Any

from .target import Target
from .terminal import note, say_json

Json = dict[str, Any]


def warn(answer: Json) -> None:
    for warning in answer.get("warnings", ()):
        note(f"warning: {warning['message']}")
    for name in answer.get("ignored_args", ()):
        note(f"warning: {unknown_field(name, answer.get('did_you_mean', {}).get(name))}")


def unknown_field(name: str, meant: str | None) -> str:
    return f"the unknown field {name[:100]!r} is ignored" + (f"; did you mean {meant}?" if meant else "")


def present(target: Target, answer: Json, draw: Callable[[Json], None]) -> None:
    warn(answer)
    (say_json if target.as_json else draw)(answer)


def ask(target: Target, op: str, fields: Json, draw: Callable[[Json], None]) -> None:
    with target.connect() as connection:
        present(target, connection.call(op, **fields), draw)
