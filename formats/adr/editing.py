"""Changing one field of an ADR, and leaving every other byte as its authors wrote it."""

import re
from typing import Any

import yaml

from ..errors import UnreadableFile
from ..vocabulary import Vocabulary
from .exported import BLOCK
from .render import as_yaml

_LABELLED = re.compile(r"([\s*_|:>-]*([^\W\d_][^:|*_\r\n]{0,30})[*_]*\s*[:|][*_]*[ \t]*[\"']?)([^|\"'\r\n]+)")
_FRONT_MATTER = re.compile(r"(\ufeff?)(?:---[ \t]*\r?\n(.*?)^---[ \t]*\r?\n)?", re.S | re.M)


def with_status(text: str, status: str, known: Vocabulary) -> str:
    lines = text.splitlines(keepends=True)
    is_under_heading = False
    for index, line in enumerate(lines):
        if is_under_heading and (said := re.search(r"[^\W_][^*\r\n]*", line)):
            start, end = said.span()
        elif (field := _LABELLED.match(line)) and known.field(field[2]) == "status" and not _is_nested(line):
            start, end = field.start(3), field.start(3) + len(field[3].rstrip())
        else:
            is_under_heading |= not _is_nested(line) and known.role(line.strip("#= \t\r\n")) == "status"
            continue
        spelled = status[0].upper() + status[1:] if line[start : start + 1].isupper() else status
        lines[index] = line[:start] + spelled + line[end:]
        return "".join(lines)
    return with_field(text, "status", status)


def _is_nested(line: str) -> bool:
    return re.match(r"  +\w", line) is not None  # it belongs to another field


def with_field(text: str, name: str, value: Any) -> str:
    """Sets an entry of the front matter, which it adds if there is none."""
    if text.lstrip("\ufeff \r\n").startswith(("+++", "<!--")):
        raise UnreadableFile(f"its front matter is not plain YAML, so write {name} there yourself")
    found = _FRONT_MATTER.match(text)
    assert found
    others = re.sub(rf"(?im)^{name}[ \t]*:.*\n(?:[ \t-].*\n)*", "", found[2] or "")
    line_end = "\r\n" if "\r\n" in text else "\n"
    entry = as_yaml({name: value}).replace("\n", line_end) if value else ""
    head = f"---{line_end}{others}{entry}---{line_end}" if others or entry else ""
    return found[1] + head + text[found.end() :]


def with_own_field(text: str, name: str, value: Any) -> str:
    """The same for an entry of the block that an exported file has for Decisis."""
    found = _FRONT_MATTER.match(text)
    assert found
    block: dict[str, Any] = yaml.safe_load(found[2])[BLOCK]
    return with_field(text, BLOCK, block | {name: value})
