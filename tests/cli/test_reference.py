"""The command reference in docs/cli.md. Run this module to write it anew."""

import inspect
from pathlib import Path

import click

from decisis.api.cli.group import cli
from decisis.api.cli.target import with_target

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
MARK = "<!-- Generated from here on. Update it with: python -m tests.cli.test_reference -->\n"


def option_rows(command):
    context = click.Context(command)
    records = (param.get_help_record(context) for param in command.params if isinstance(param, click.Option))
    return [
        "| `{}` | {} |".format(*(" ".join(cell.split()).replace("|", "\\|") for cell in (flag, text)))
        for flag, text in filter(None, records)
    ]


def table(rows):
    return "\n".join(["| Flag | Meaning |", "|---|---|", *rows]) if rows else ""


def sections(group, path, shared):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from sections(command, [*path, name], shared)
            continue
        rows = option_rows(command)
        has_shared = set(shared) <= set(rows)
        usage = ["decisis", *path, name, *command.collect_usage_pieces(click.Context(command))]
        yield f"### {' '.join([*path, name])}"
        yield f"`{' '.join(usage)}`" + (", with the shared flags" if has_shared else "")
        yield inspect.cleandoc(command.help or "").replace("\b\n", "")
        yield table([row for row in rows if not (has_shared and row in shared)])


def page():
    shared = option_rows(click.command()(with_target(lambda _: None)))
    parts = ["### Shared flags", table(shared), *sections(cli, [], shared)]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(filter(None, parts)) + "\n"


def test_the_reference_is_current():
    assert PAGE.read_text() == page(), "run: python -m tests.cli.test_reference"


if __name__ == "__main__":
    PAGE.write_text(page())
