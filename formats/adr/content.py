"""The scenario, outcome, reasoning and alternatives of an ADR that people wrote."""

import re
from typing import Any

from ...contract import limits
from ..dates import DATE
from ..markup.document import paragraphs, trim_blank_lines
from ..markup.markdown import inline_passage
from ..vocabulary import split_label, words
from .choice import weigh
from .options import LABEL
from .outline import Outline, Part
from .status import StatusReading

NO_REASONING = "The ADR gives no separate reasoning."
NOT_ADOPTED = "The proposal was not adopted. The ADR says:"

_CHOSEN_OPTION = re.compile(
    r"^(?:#+ )?[*_]*+(?:Chosen|Selected) (?:option|alternative|solution)[*_]*+:?[*_]*+\s++(?![*+-] )"
    r"(?P<name>.+?)(?=(?<!\s),?\s+[*_]*because\b|\n\s*?(?:\n|[*+-] )|\Z"
    r"|(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!:\s\d)\.[*_]*\s+(?-i:[A-Z]))",
    re.I | re.M | re.S,
)
_QUOTED_NAME = re.compile(
    r"([\"“].+?[\"”]|'.+?')(?=[*_]*+(?:,?\s+[*_]*(?:because|since|as it)\b|\.\s|\.?[ \t]*$))", re.I | re.M
)
_SEVERAL_NAMES = re.compile(r"\"[^\"]+\"(?:,? (?:and |with |\+ )?\"[^\"]+\")+")
_STATUS_QUO = re.compile(r"(?i)\b(?:do nothing|status quo|as[ -]is|reject|keep|no change)")
_REASONING_ORDER: dict[str | None, int] = {"reasons": 0, "links": 2, "changelog": 3, "fields": 4, "status": 4}
_RECORDED_FIELDS = ("title", "status", "date", "decided", "deciders", "tags", "category")
_Y_STATEMENT = re.compile(
    r"(?>(?P<context>In the context of .+?),? (?:we|I) (?:have )?decided (?:for|on|to|in favou?r of) )"
    r"(?=.* to achieve )"
    r"(?P<choice>.+?)(?:,? (?:and )?(?:neglected|against|rejected) (?P<neglected>.+?))?"
    r",? (?P<why>to achieve .*)",
    re.I,
)


def y_statement(outline: Outline) -> re.Match[str] | None:
    texts = (" ".join(" ".join(it.text for it in part.passages).split()) for part in (outline.opening, *outline.parts))
    return next(
        filter(None, (_Y_STATEMENT.search(text[:4000]) for text in texts if "to achieve" in text.lower())), None
    )


def decision_parts(outline: Outline) -> list[Part]:
    """A "Proposal" or "Design" beside a "Decision" is what was discussed, not what was decided."""
    tiers = (outline.having("decision"), outline.having("proposal"), outline.having("statement")[:1])
    return next((parts for parts in tiers if any(part.text for part in parts)), tiers[0])


def _unrecorded(text: str, outline: Outline, recorded: set[str]) -> str:
    """The text without the lines of fields whose words the record holds elsewhere."""

    def is_recorded_field(line: str) -> bool:
        label = split_label(line.lstrip("|:*_->+ ").replace("|", ":"))[0]
        return outline.known.field(label) in _RECORDED_FIELDS and recorded.issuperset(words(line).split())

    prose = trim_blank_lines("\n".join(line for line in text.split("\n") if not is_recorded_field(line)))
    return prose if words(prose) else ""


def _other_texts(outline: Outline, taken: list[Part]) -> list[str]:
    """The opening, then each section that is not taken, under its heading."""
    said = [outline.title]
    for found in outline.fields:
        date = DATE.search(found.value.text) if found.name in ("date", "decided") else None
        said += [found.label, date[0] if date else found.value.text] if found.name in _RECORDED_FIELDS else []
    recorded = set(words(" ".join(said)).split())
    texts = [_unrecorded(outline.opening.text, outline, recorded)]
    for part in sorted(outline.parts, key=lambda part: _REASONING_ORDER.get(part.role, 1)):
        says_more = part.role not in ("status", "fields") or not recorded.issuperset(words(part.text).split())
        text = _unrecorded(part.text, outline, recorded) if part.role == "fields" else part.text
        if text and says_more and not any(part is other for other in taken):
            texts.append(f"{part.head.title.rstrip(':')}:\n\n{text}")
    return texts


def split_choice(decision: str) -> tuple[str, str] | None:
    """MADR's `Chosen option: "X", because Y` as X and the rest."""
    found = _CHOSEN_OPTION.search(decision)
    if not found:
        return None
    name, end = found["name"].rstrip("."), found.end()
    if quoted := _QUOTED_NAME.match(decision, found.start("name")):
        name, end = quoted[0] if _SEVERAL_NAMES.fullmatch(quoted[0]) else quoted[0][1:-1], quoted.end()
    rest = re.sub(r"(?i)\A[*_,.]*\s*(?:[*_]*(because)\b[*_]*)?", lambda m: "Because" if m[1] else "", decision[end:])
    # Bold type that opened before "Chosen" closes after the name.
    name = " ".join(inline_passage(name).text.split()).removesuffix("**").rstrip(".")
    return (name, paragraphs(decision[: found.start()].strip(), rest)) if name else None


def against(proposal: str, outcome: str) -> str:
    return f"Rejected: {proposal}\n\n{NOT_ADOPTED}\n\n{outcome}"


def _fitted(text: str, limit: int, gaps: tuple[str, ...]) -> tuple[str, str]:
    """The text up to the last gap within the limit, and the rest. Without such a gap, all of it."""
    breaks = (text.rfind(gap, limit // 2, limit) for gap in gaps if len(text) > limit)
    cut = next((position for position in breaks if position > 0), len(text))
    return text[:cut], text[cut:].strip()


def fitted_reasoning(reasoning: str, warnings: list[str]) -> str:
    """The other fields run over into this one, so only here can text be left out."""
    reasoning, beyond = _fitted(reasoning, limits.TEXT, ("\n\n", "\n", " ", ""))
    if beyond:
        warnings.append(
            f"its reasoning passes {limits.TEXT:,} characters, so the last {len(beyond):,} are not recorded"
        )
    return reasoning


def read_content(outline: Outline, title: str, status: StatusReading, warnings: list[str]) -> dict[str, Any]:
    context_parts, decision = outline.having("context") or outline.having("summary"), decision_parts(outline)
    context, outcome = (paragraphs(*(part.text for part in parts)) for parts in (context_parts, decision))
    opening, *others = _other_texts(outline, context_parts + decision)
    why = ""
    neglected: list[str] = []
    statement = y_statement(outline)
    if choice := split_choice(outcome):
        outcome, why = choice
    elif statement and (not outcome or words(outcome).startswith("in the context of")):
        why = paragraphs(statement["why"][:1].upper() + statement["why"][1:], outcome)
        context, outcome = paragraphs(statement["context"], context), statement["choice"]
        neglected = [*filter(None, re.split(r",\s*(?:and |or )?| and | or ", statement["neglected"] or ""))]
    elif not outcome:
        outcome = title
    if not context:
        context, opening = opening, ""
    chosen, turned_down = weigh(outline, decision, outcome if choice else None, warnings)
    if len(chosen) == 1 and chosen[0].name and (LABEL.fullmatch(outcome) or len(outcome) < 2):
        outcome = chosen[0].name
    if status.status == "rejected":
        # The options that a rejected proposal passed over may be just what stands.
        turned_down = [option for option in turned_down if option.verdict == "rejected"]
        neglected = [outcome if choice and not _STATUS_QUO.search(outcome) else title]
        outcome = against(title, outcome)

    scenario, more_context = _fitted(paragraphs(title, context), limits.SCENARIO, ("\n\n", " ", ""))
    outcome, more_outcome = _fitted(outcome, limits.TEXT, ("\n\n",))
    for what, more in ("Context", more_context), ("Decision", more_outcome):
        if more:
            others.append(f"{what}, continued:\n\n{more}")
            warnings.append(f"its {what.lower()} is too long for its field, so the rest is in the reasoning")
    has_section = any(text.startswith(f"{part.head.title}:") for part in outline.having("status") for text in others)
    remark = f"Status: {status.text}" if " " in status.text and not has_section else ""
    reasoning = paragraphs(paragraphs(why, *others, opening) or NO_REASONING, remark)
    alternatives = list(dict.fromkeys(neglected + [option.name for option in turned_down]))
    return {"scenario": scenario, "outcome": outcome, "reasoning": reasoning, "alternatives": alternatives}
