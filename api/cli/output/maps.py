"""Flags that build a map: `--attribute tier=gold`, and `--where 'amount>=300'`."""

from collections.abc import Callable
from typing import Any

import click

from ...maps import parse_conditions, parse_map


def _callback(parse: Callable[[tuple[str, ...]], Any]) -> Callable[[Any, Any, tuple[str, ...]], Any]:
    def read(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> Any:
        try:
            return parse(items)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return read


read_map, read_conditions = _callback(parse_map), _callback(parse_conditions)
