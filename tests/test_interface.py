"""What programs are written against. Run this module to add what is new to the frozen list; never remove a line."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import click

import decisis.client
import decisis.contract
from decisis.api.cli.main import cli
from decisis.api.http.openapi import openapi_document
from decisis.projections.view import Tables, View

FROZEN = Path(__file__).parent / "fixtures" / "interface.txt"
ENTRY_POINTS = (
    "decisis.api.cli.main:main",
    "decisis.api.ledger:open_ledger",
    "decisis.api.ledger:Ledger.call",
    "decisis.api.ledger:Ledger.send",
    "decisis.api.settings:LedgerSettings",
)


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


def offered_modules():
    yield from ("decisis.domain.events", "decisis.domain.errors", "decisis.projections.view")
    yield from ("decisis.formats.audit.checkpoints", "decisis.formats.audit.merkle", "decisis.api.grpc.wire")
    yield from (f"decisis.contract.{it.name}" for it in pkgutil.iter_modules(decisis.contract.__path__))


def import_paths():
    for path in offered_modules():
        module = import_module(path)
        source = inspect.getsource(module)
        defined = re.findall(r"^(?:class |def )?([A-Za-z]\w*)(?=[(:]| =)", source, re.MULTILINE)
        defined += re.findall(r"\b(\w+) as \1\b", source)  # moved, and still offered here
        for name in set(defined) & vars(module).keys():
            yield from signature_of(f"{path}:{name}", getattr(module, name))
    for path in ENTRY_POINTS:
        yield from signature_of(path, pkgutil.resolve_name(path))


def signature_of(path, it):
    yield path
    if inspect.isfunction(it):
        yield from (f"{path}({name})" for name in inspect.signature(it).parameters)
    elif inspect.isclass(it):
        yield from (f"{path}.{name}" for name in getattr(it, "model_fields", getattr(it, "__dataclass_fields__", ())))


def interface():
    return {*http(), *commands(cli, "decisis"), *python(), *import_paths()}


def test_nothing_that_was_released_has_gone():
    frozen = set(FROZEN.read_text().splitlines())
    assert "/v1/decision.record" in frozen
    assert sorted(frozen - interface()) == []


if __name__ == "__main__":
    FROZEN.write_text("".join(f"{line}\n" for line in sorted(interface().union(FROZEN.read_text().splitlines()))))
