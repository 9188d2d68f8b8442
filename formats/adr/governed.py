"""The paths that an ADR's decision names, and that exist in its repository."""

import os
import posixpath
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from .. import suffixes
from .discovery import walk
from .draft import without_code_blocks

_PATH = re.compile(r"(?P<opening>`|\]\(|(?<![^\s(\"'|]))(?P<path>[\w.@/][\w.@/*\[\]+-]{0,300})")
_ILLUSTRATIONS = (*suffixes.ADR, ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".drawio", ".puml")


class RepositoryFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: defaultdict[str, list[str]] = defaultdict(list)
        for here, _, files in walk(self._root):
            for name in files:
                found[name].append((here / name).relative_to(self._root).as_posix())
        return found

    def named_in(self, text: str, adr_path: str) -> list[str]:
        found = (self._resolve(token, adr_path) for token in _PATH.finditer(without_code_blocks(text)))
        return list(dict.fromkeys(path for path in found if path and not path.lower().endswith(_ILLUSTRATIONS)))

    def _resolve(self, token: re.Match[str], adr_path: str) -> str | None:
        written, is_code = token["path"].rstrip("."), token["opening"] == "`"
        path = posixpath.normpath(
            posixpath.join(posixpath.dirname(adr_path) if token["opening"] == "](" else "", written)
        )
        path = path.lstrip("/")
        fixed = posixpath.dirname(path.partition("*")[0]) if "*" in path else path
        if fixed in ("", ".") or fixed.startswith("..") or not (is_code or re.search("[./]", written)):
            return None
        # A bare name would stand for that name in every folder.
        pattern = path if "/" in path else f"./{path}"
        if os.path.isfile(self._root / fixed):  # noqa: PTH113 (it takes any name without raising)
            return pattern
        if os.path.isdir(self._root / fixed):  # noqa: PTH112
            # "/api" is more often a route, and `docs` a word.
            is_path = "/" in written and (token["opening"] == "](" or not written.startswith("/"))
            return (path if "*" in path else f"{path}/") if is_path and not adr_path.startswith(f"{path}/") else None
        ending = self._by_name.get(posixpath.basename(path), []) if is_code and "." in path else []
        return only[0] if len(only := [file for file in ending if file.endswith(f"/{path}")]) == 1 else None
