"""What an ADR's status says."""

import re
from dataclasses import dataclass

from ..dates import DATE
from ..markup.document import Passage
from ..vocabulary import Status, Vocabulary, words

PARTLY = r"part(?:ly|ial|ially)|in parts?|mostly|largely"
_CLAUSE_END = re.compile(r"[,;.:|/()→、。（）]|->|\s[–—-]\s|\b(?:or|and|but)\b")
_REMARK = re.compile(
    r"(implemented|completed?|done|active|final|amended|pending|open|draft|deferred|proposal|rfc|review|current"
    r"|awaiting|no longer) \w|proposed by|(super[sc]ee?ded|replaced) by( none| nothing| n)?$"
)
_CHOICE = re.compile(r"[|/?]|\bor\b")


@dataclass(frozen=True)
class StatusReading:
    status: Status
    text: str
    partly_superseded: bool = False


def _without_link_texts(value: Passage) -> str:
    """A linked title such as "Rejected ideas" says nothing of this ADR's status."""
    text = value.text
    for link in reversed(value.links[:20]):
        text = f"{text[: link.start]} link {text[link.end :]}" if link.start else text
    return re.sub(r"^\[[xX]\]|:\w+:", "", text)


def unclear(cause: str, warnings: list[str], text: str = "") -> StatusReading:
    warnings.append(f"{cause}, so it is recorded as a proposal")
    return StatusReading("unclear", text)


def read_status(values: list[Passage], known: Vocabulary, warnings: list[str]) -> StatusReading:
    if not values:
        return StatusReading("unstated", "")
    values = [value for value in values if value.text.strip() and not value.text.startswith("[ ]")]
    text = "; ".join(dict.fromkeys(" ".join(value.text.split()) for value in values))
    named: list[Status] = []
    partly = is_choice = False
    for value in values:
        line = DATE.sub("", _without_link_texts(value))
        here: list[Status] = []
        clauses = [said for clause in _CLAUSE_END.split(line) if (said := words(clause))]
        for clause, following in zip(clauses, [*clauses[1:], ""], strict=False):
            plain = re.sub(rf"\b({PARTLY}) ?\b", "", clause)
            # Past its opening words, a remark such as "Accepted, pending rollout" names no status.
            is_later = bool(here or named)
            status = known.status_stated(plain) if is_later else known.status_opening(plain)[0]
            is_partly = re.search(rf"\b({PARTLY})\b", clause) or re.fullmatch(rf"({PARTLY})( only)?", following)
            if status in ("superseded", "deprecated") and is_partly:
                partly, status = True, "accepted"
            if status and not (is_later and _REMARK.match(clause)):
                here.append(status)
            elif not here:
                break
        is_choice |= len(set(here)) > 1 and bool(_CHOICE.search(line))
        is_choice |= len(here) == 1 and line.rstrip().endswith("?")
        named += here

    kinds = set(named)
    is_history = "→" in text or "->" in text or len(DATE.findall(text)) >= len(kinds)
    if len(kinds) == 2 and is_history:
        kinds.discard("proposed")
    if not is_choice and (len(kinds) <= 2 or is_history):
        ended: list[Status] = [status for status in ("superseded", "deprecated") if status in kinds]
        if ended or len(kinds) == 1:
            return StatusReading((ended or [*kinds])[0], text, partly)
    # adr-tools keeps its links to other ADRs in the status section.
    if values and not kinds and all(re.match(r"super[sc]ee?des|amends", value.text, re.I) for value in values):
        return StatusReading("unstated", text)
    said = f"the status '{text[:200]}' is not one clear status (.decisis.toml can name your own)"
    return unclear(said if text else "the status is blank", warnings, text)
