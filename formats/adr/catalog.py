"""Finding the ADR that a reference points to."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import PurePosixPath
from urllib.parse import unquote

from ..vocabulary import words
from .claims import Reference
from .draft import Draft, number_in

_SUFFIX = re.compile(r"\.(md|markdown|mdx|rst|html)$")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _place(path: str) -> str:
    """A path as links spell it: with any extension or none, and a README as its folder."""
    return re.sub(r"/(readme|index)$", "", _SUFFIX.sub("", _fold(posixpath.normpath(path))))


def _code(name: str) -> str:
    """A team's own kind of number, such as DR-007 or ADR-API-7, without its padding."""
    found = re.match(r"((?:[a-z]+-)?[a-z]+)-?0*(\d+)", _fold(name))
    return f"code:{found[1]}-{found[2]}" if found else ""


def _series(draft: Draft) -> PurePosixPath:
    """The folder or log within which the ADR's number counts."""
    file = PurePosixPath(draft.file)
    return file if draft.anchor else file.parent if draft.name == file.stem else file.parent.parent


class Catalog:
    def __init__(self, drafts: list[Draft], repo: str) -> None:
        self._repo = _fold(repo)
        self._named: defaultdict[str, list[Draft]] = defaultdict(list)
        for draft in drafts:
            names = [f"key:{draft.key}", f"place:{_place(draft.path)}", f"name:{_fold(draft.name)}"]
            names += [f"number:{draft.number}", *(f"label:{_fold(label)}" for label in draft.labels)]
            for name in filter(None, (*names, _code(draft.name))):
                self._named[name].append(draft)

    def candidates(self, reference: Reference, origin: Draft) -> list[Draft]:
        """Every ADR that the reference can mean. More than one is an ambiguity."""
        kind, _, value = reference.target.partition(":")
        if kind == "key":
            return self._named[reference.target]
        if kind == "number" and value.isdecimal():
            found = self._named[f"number:{int(value)}"]
        elif kind == "code":
            found = self._named[_code(value)]
        elif kind == "label":
            found = self._named[f"label:{_fold(value)}"]
            if not found and (numbered := re.fullmatch(r"(?i)adr[ _-]?(\d{1,9})", value)):
                found = self._named[f"number:{int(numbered[1])}"]
        elif origin.anchor and reference.target.startswith("#"):
            found = self._named[f"label:{words(unquote(reference.target))}"]
        else:
            found = self._at(unquote(re.split(r"[#?]", reference.target)[0]), origin)
        return [draft for draft in found if _series(draft) == _series(origin)] or found

    def _at(self, target: str, origin: Draft) -> list[Draft]:
        if not target:
            return [origin]
        if re.match(r"[a-zA-Z][\w+.-]*:|//", target):
            # Many repositories have the same paths, so a URL counts only if it names this one.
            _, is_this_repo, rest = _fold(target).partition(f"/{self._repo}/")
            return self._ending(rest) if self._repo and is_this_repo else []
        beside = posixpath.join(posixpath.dirname(origin.path), target)
        if found := self._named[f"place:{_place(beside)}"] or self._named[f"place:{_place(target.lstrip('/'))}"]:
            return found
        name = _place(target)
        if target.startswith("/"):
            return self._named[f"name:{posixpath.basename(name)}"]
        if "/" in name:
            return []
        # A neighbour that was renamed after the link was written still has its number.
        number = number_in(name) if _SUFFIX.search(_fold(target)) or name.isdecimal() else None
        renamed = self._named[f"number:{number}"] if number is not None else []
        return self._named[f"name:{name}"] or [d for d in renamed if _series(d) == _series(origin)]

    def _ending(self, url_path: str) -> list[Draft]:
        pieces = _place(url_path).split("/")
        for start in range(len(pieces)):
            if found := self._named[f"place:{'/'.join(pieces[start:])}"]:
                return found
        return []
