"""The YAML or TOML that opens a file, or stands beside it."""

import re
import tomllib
from contextlib import suppress
from typing import Any, cast

import yaml

from ..errors import UnreadableFile

_YAML = re.compile(r"(?>\s*<!--.*?-->)*+\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.S | re.M)
_TOML = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$\n?", re.S | re.M)
_KEY = r"^([\w\"'][^:\n]*):"


def _mapping(source: str) -> dict[str, Any] | None:
    with suppress(yaml.YAMLError):
        # The base loader builds only strings, lists and maps, so `0010` is not read as octal.
        loaded: object = yaml.load(source, Loader=yaml.BaseLoader)
        return cast(dict[str, Any], loaded) if isinstance(loaded, dict) else None
    return None


def read_yaml(source: str) -> dict[str, Any]:
    """People leave `:` and `@` unquoted, so an entry that is not valid YAML is taken as the text that it is."""
    if (whole := _mapping(source)) is not None:
        return whole
    fields: dict[str, Any] = {}
    pieces = re.split(_KEY, source, flags=re.M)[1:]
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        items = [" ".join(item.split()) for item in re.split(r"\n\s*- ", value) if item.strip()]
        fields |= _mapping(f"{key}:{value}") or {key: items[0] if len(items) == 1 else items}
    return fields


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    if found := _TOML.match(text):
        try:
            return tomllib.loads(found[1]), text[found.end() :]
        except tomllib.TOMLDecodeError as error:
            raise UnreadableFile(f"its front matter is not valid TOML ({error}); put quotes around text") from error
    found = _YAML.match(text)
    # A file may also open with a horizontal rule.
    if found and re.match(rf"(\s*#.*\n)*+\s*+({_KEY[1:]}|\Z)", found[1]):
        return read_yaml(found[1]), text[found.end() :]
    return {}, text
