"""What an ADR governs: the `files` and `rules` of its front matter, and the existing paths that its decision names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, cast

from .. import suffixes
from ..errors import UnreadableFile
from .draft import without_code_blocks
from .fields import texts_of

_PATH = re.compile(r"(?P<opening>`|\]\(|(?<![^\s(\"'|]))(?P<path>[\w.@/][\w.@/*\[\]+-]{0,300})")
_ILLUSTRATIONS = (*suffixes.ADR, ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".drawio", ".puml")
_EXEMPTION = re.compile(
    r"\b(?:(?:not|never|n['’]t)\W+(?:\w+\W+){0,2}?"
    r"(?:cover|appl|affect|includ|extend to|govern|concern|in scope|subject to)"
    r"|out[ -]of[ -]scope|outside (?:the|this|its) (?:\w+ )?scope|exempt|unaffected|non-goals?\b|exclu(?:ded|sions?)\b"
    r"|exceptions?\W*$)",
    re.I,
)
_EXCEPT = re.compile(r"\b(?:except|excluding|apart from|other than|with the exception of|but not)\b[^);]*", re.I)
_ITEM = re.compile(r"\s*(?:[-*+|]|\d+[.)])\s|\s{2,}\S")
_RULE_SHAPE = "write each as a list item with fields, such as `- package: tenacity`, and put patterns in single quotes"


def _own_entry(fields: Mapping[str, Any], name: str) -> Any:
    return next((value for key, value in fields.items() if str(key).strip().lower() == name), None)


def _patterns(value: object) -> list[str]:
    patterns = (it.strip() for said in texts_of(value or []) for it in re.split(r",(?![^{]*\})", said))
    return list(filter(None, patterns))


def stated_files(front_matter: Mapping[str, Any]) -> list[str]:
    return _patterns(_own_entry(front_matter, "files"))


def stated_rules(front_matter: Mapping[str, Any]) -> list[dict[str, Any]]:
    stated = _own_entry(front_matter, "rules")
    # Archgate's `rules: true` says that a script stands beside the file.
    if not stated or str(stated).lower() in ("true", "false", "yes", "no", "null", "none", "~"):
        return []
    rules: list[dict[str, Any]] = []
    for rule in cast(list[object], stated) if isinstance(stated, list) else [stated]:
        if not isinstance(rule, dict):
            raise UnreadableFile(f"its rules cannot be read at {str(rule)[:80]!r}; {_RULE_SHAPE}")
        fields = {str(name).lower(): value for name, value in cast(dict[object, Any], rule).items()}
        rules.append(fields | {name: _patterns(fields[name]) for name in ("files", "except") if name in fields})
    return rules


def _statements(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, and whether it exempts what it names. A heading or a lead-in passes that on to what follows."""
    exempt_level, in_exempt_list = 0, False
    for block in re.split(r"\n\s*\n|\n(?=#|\s*(?:[-*+|]|\d+[.)])\s)", text):
        if heading := re.match(r"\s*(#+) (.*)", block):
            level = len(heading[1])
            if not 0 < exempt_level < level:
                exempt_level = level if _EXEMPTION.search(heading[2]) else 0
        in_exempt_list = in_exempt_list and bool(_ITEM.match(block))
        sentences = re.split(r"(?<=[.;])\s+", block.strip())
        for sentence in sentences:
            yield sentence, bool(exempt_level or in_exempt_list or _EXEMPTION.search(sentence))
        if not _ITEM.match(block):
            in_exempt_list = bool(_EXEMPTION.search(sentences[-1]) or _EXCEPT.search(sentences[-1][-30:]))


class RepositoryFiles:
    def __init__(self, list_paths: Callable[[], Iterable[str]]) -> None:
        self._list_paths = list_paths

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        found: defaultdict[str, set[str]] = defaultdict(set)
        for path in self._list_paths():
            found[path.rpartition("/")[2]].add(path)
        return found

    @cached_property
    def _folders(self) -> set[str]:
        deepest = {path.rpartition("/")[0] for paths in self._by_name.values() for path in paths}
        return {path[: end.start()] for path in deepest for end in re.finditer("/|$", path)}

    def named_in(self, text: str, adr_path: str) -> list[str]:
        covered = (_EXCEPT.sub("", it) for it, is_exempt in _statements(without_code_blocks(text)) if not is_exempt)
        found = (self._resolve(token, adr_path) for sentence in covered for token in _PATH.finditer(sentence))
        return list(dict.fromkeys(path for path in found if path and not path.lower().endswith(_ILLUSTRATIONS)))

    def _resolve(self, token: re.Match[str], adr_path: str) -> str | None:
        written, is_code, is_link = token["path"].rstrip("."), token["opening"] == "`", token["opening"] == "]("
        path = posixpath.normpath(posixpath.join(posixpath.dirname(adr_path) if is_link else "", written)).lstrip("/")
        fixed = posixpath.dirname(path.partition("*")[0]) if "*" in path else path
        if fixed in ("", ".") or fixed.startswith("..") or not (is_code or re.search("[./]", written)):
            return None
        same_name = self._by_name.get(posixpath.basename(path), ())
        if path in same_name:
            # A bare name would stand for that name in every folder.
            return path if "/" in path else f"./{path}"
        if fixed in self._folders:
            # "/api" is more often a route, and `docs` a word.
            is_path = "/" in written and (is_link or not written.startswith("/"))
            return (path if "*" in path else f"{path}/") if is_path and not adr_path.startswith(f"{path}/") else None
        ending = [file for file in same_name if file.endswith(f"/{path}")] if is_code and "." in path else []
        return ending[0] if len(ending) == 1 else None
