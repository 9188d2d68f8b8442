"""Asking for an answer, and what every command does with one before it draws it."""

from collections.abc import Callable
from typing import Any

from ....application.connection import pages
from ....formats.output.terminal import note, say_json
from ..target import Target

Json = dict[str, Any]


def warn(answer: Json) -> None:
    for warning in answer.get("warnings", ()):
        note(f"warning: {warning['message']}")
    for name in answer.get("ignored_args", ()):
        note(f"warning: {unknown_field(name, answer.get('did_you_mean', {}).get(name))}")


def warn_if_truncated(answer: Json, remedy: str) -> None:
    if answer["truncated"]:
        note(f"A limit left some out; {remedy}.")


def unknown_field(name: str, meant: str | None) -> str:
    return f"the unknown field {name[:100]!r} is ignored" + (f"; did you mean {meant}?" if meant else "")


def present(target: Target, answer: Json, draw: Callable[[Json], None]) -> None:
    warn(answer)
    (say_json if target.as_json else draw)(answer)


def ask(target: Target, op: str, fields: Json, draw: Callable[[Json], None]) -> None:
    with target.connect() as connection:
        present(target, connection.call(op, **fields), draw)


def ask_pages(target: Target, op: str, fields: Json, rows: str, every: bool, draw: Callable[[Json], None]) -> Json:
    """One page, or with `every` all of them: drawn as they come, or joined into one answer for --json.

    Returns the last page, with the number of rows in them all as `shown`.
    """
    joined: list[Json] = []
    shown = 0
    with target.connect() as connection:
        for page in pages(connection, op, **({"limit": 1000} if every else {}) | fields):
            shown += len(page[rows])
            is_last = not (every and page["next_cursor"])
            if not target.as_json:
                present(target, page, draw)
            elif is_last:
                present(target, page | {rows: joined + page[rows]}, draw)
            else:
                warn(page)
                joined += page[rows]
            if is_last:
                if page["next_cursor"] and not target.as_json:
                    note(f"There are more: add --all, or --cursor {page['next_cursor']}")
                return page | {"shown": shown}
    return {"shown": shown}
