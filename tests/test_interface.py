"""What programs are written against. Run this module to add what is new to the frozen list; never remove a line."""

import inspect
from pathlib import Path

import click

import decisis.client
from decisis.api.cli.main import cli
from decisis.api.http.openapi import openapi_document
from decisis.api.ledger import operations  # noqa: F401  (it fills the table)
from decisis.projections.view import Tables, View

FROZEN = Path(__file__).parent / "fixtures" / "interface.txt"


def http():
    document = openapi_document()
    yield from document["paths"]
    for model, schema in document["components"]["schemas"].items():
        for name, field in schema["properties"].items():
            # An input that becomes required breaks its callers.
            optional = model.endswith("Request") and name not in schema.get("required", ())
            yield f"{model}.{name}"
            yield from [f"{model}.{name} is optional"] * optional
            yield from (f"{model}.{name} = {choice}".strip() for choice in field.get("enum", ()))


def commands(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield f"{path} {name}"
        for option in command.params:
            if isinstance(option, click.Option):
                yield from (f"{path} {name} {flag}" for flag in (*option.opts, *option.secondary_opts))
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")


def python():
    yield from (f"client.{name}" for name in decisis.client.__all__)
    for kind in (decisis.client.Client, decisis.client.AsyncClient, View, Tables):
        for name, member in inspect.getmembers(kind, inspect.isfunction):
            if name == "__init__" or not name.startswith("_"):
                yield from (f"{kind.__name__}.{name}({it})" for it in inspect.signature(member).parameters)


def interface():
    return {*http(), *commands(cli, "decisis"), *python()}


def test_nothing_that_was_released_has_gone():
    frozen = set(FROZEN.read_text().splitlines())
    assert "/v1/decision.record" in frozen
    assert sorted(frozen - interface()) == []


if __name__ == "__main__":
    FROZEN.write_text("".join(f"{line}\n" for line in sorted(interface().union(FROZEN.read_text().splitlines()))))
