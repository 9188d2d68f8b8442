"""Recognising the words in vocabulary.toml, and those that a team adds."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, cast

Status = Literal["accepted", "proposed", "rejected", "deprecated", "superseded", "unclear", "unstated"]
Additions = Mapping[str, Sequence[str]]

DATA: dict[str, Any] = tomllib.loads(files("decisis.formats").joinpath("vocabulary.toml").read_text(encoding="utf-8"))
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Scripts in which a word's ends are not marked.
_LEAD_IN = r"(?:(?:this|it|adr|decision|record|proposal|document|is|was|has|been|now|later|then|fully) ){0,6}"
_CIRCUMSTANCE = re.compile(r"$|(by|on|in|as|at|since|with|after|from|because|due|per|see|link|por|pel[oa]|em|\d+)\b")
_LONGEST_NAME = 100


def words(text: str) -> str:
    """Lower-case words without accents, with single spaces between them."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    return " ".join(re.findall(r"[^\W_]+[+#]*", text.casefold().replace("&", " and ")))


def entries(*lists: str) -> list[str]:
    return [entry.strip() for listed in lists for entry in listed.split(",") if entry.strip()]


def _any_of(terms: Iterable[str]) -> str:
    spelled = (re.escape(words(term)) + r"\w*" * term.endswith("*") for term in terms if words(term))
    return "|".join(sorted(spelled, key=len, reverse=True)) or "(?!)"


@cache
def terms(*lists: str) -> re.Pattern[str]:
    """Finds any of the lists' entries in a text that `words` has folded."""
    unspaced = [entry for entry in entries(*lists) if re.match(f"[{UNSPACED}]", entry)]
    return re.compile(rf"\b(?:{_any_of(set(entries(*lists)) - set(unspaced))})\b|{_any_of(unspaced)}")


def consists_of(said: str, names: str, beside: str = "") -> bool:
    """Whether the folded text holds one of `names`, and otherwise only fillers and words of `beside`."""
    if len(said) > _LONGEST_NAME or not terms(names).search(said):
        return False
    # Hiragana spell the particles and endings of Japanese.
    return not re.search(r"[^\s\d\u3040-\u309f]", terms(names, beside, DATA["fillers"]).sub("", said))


def split_label(text: str) -> tuple[str, int]:
    """The label of a `Label: value` or `Label - value` line and where its value starts, or ("", 0)."""
    found = re.match(r"([^:：\n]{1,40}?)(?:\n?[:：](?!//)| [–—-] )\s*", text)
    return (found[1].strip(), found.end()) if found else ("", 0)


class Vocabulary:
    def __init__(self, headings: Additions | None = None, statuses: Additions | None = None) -> None:
        """A team's own `headings` (or labels) and `statuses` come before the usual ones."""
        self._own = {words(name): meaning for meaning, names in (headings or {}).items() for name in names}
        listed = [*(statuses or {}).items(), *((name, entries(text)) for name, text in DATA["statuses"].items())]
        self._statuses: list[tuple[Status, re.Pattern[str]]] = [
            (cast(Status, status), re.compile(rf"{_LEAD_IN}(?:{_any_of(names)})\b ?")) for status, names in listed
        ]
        self.role = cache(self._role)
        self.field = cache(self._field)

    def _role(self, heading: str) -> str | None:
        return self._meaning(heading, DATA["headings"])

    def _field(self, label: str) -> str | None:
        return self._meaning(label, DATA["labels"] | {name: DATA["headings"][name] for name in ("status", "links")})

    def column(self, heading: str) -> str | None:
        return self._meaning(heading, DATA["columns"])

    def _meaning(self, text: str, meanings: Mapping[str, Mapping[str, Any]]) -> str | None:
        if len(text) > 2 * _LONGEST_NAME:
            return None
        main = re.sub(r"^(\d+ |[ivx]+ )+", "", words(re.sub(r"[(（][^()（）]*[)）]|\{#.*\}", "", text)))
        # A heading in another script often has the English one beside it: "결정 (Decision)".
        gloss = "" if main.isascii() else words(re.sub(r"^[^(（/]*", "", text))
        if (own := self._own.get(main)) is not None:
            return own if own in meanings else None
        for said in filter(None, (main, gloss, re.split(r" (?:and|und|et|y|e|и) ", main)[0])):
            for name, meaning in meanings.items():
                if consists_of(said, meaning["names"], meaning.get("with", "")):
                    return name
        return None

    def status_opening(self, text: str) -> tuple[Status | None, str]:
        """The status that the text opens with, and the words after it."""
        said = words(text)
        matches: list[tuple[int, Status]] = [
            (found.end(), status) for status, pattern in self._statuses if (found := pattern.match(said))
        ]
        end, status = max(matches, key=lambda match: match[0], default=(0, None))
        return status, said[end:]

    def status_stated(self, clause: str) -> Status | None:
        """The status in "deprecated" or "deprecated since May". "Deprecated APIs stay" states none."""
        status, rest = self.status_opening(clause)
        return status if _CIRCUMSTANCE.match(rest) else None


USUAL = Vocabulary()
