"""The scenario, outcome, reasoning and alternatives of an ADR that people wrote."""

import re
from dataclasses import dataclass

from ...contract import limits
from .dates import DATE
from .document import trim_blank_lines
from .markdown import inline_passage
from .options import weigh
from .outline import Outline, Part
from .status import StatusReading
from .vocabulary import Role, field_named, split_label, words

NO_REASONING = "The ADR gives no separate reasoning."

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
_ONLY_A_LABEL = re.compile(r"(?:option |alternative )?(?:\d\d?|[a-h])", re.I)
_REASONING_ORDER: dict[Role | None, int] = {"reasons": 0, "links": 2, "changelog": 3, "fields": 4, "status": 4}
_RECORDED_FIELDS = ("title", "status", "date", "deciders", "tags", "category")
_Y_STATEMENT = re.compile(
    r"(?>(?P<context>In the context of .+?),? (?:we|I) (?:have )?decided (?:for|on|to|in favou?r of) )"
    r"(?=.* to achieve )"
    r"(?P<choice>.+?)(?:,? (?:and )?(?:neglected|against|rejected) (?P<neglected>.+?))?"
    r",? (?P<why>to achieve .*)",
    re.I,
)


@dataclass(frozen=True)
class Content:
    scenario: str
    outcome: str
    reasoning: str
    alternatives: list[str]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def y_statement(outline: Outline) -> re.Match[str] | None:
    for part in (outline.opening, *outline.parts):
        text = " ".join(" ".join(passage.text for passage in part.passages).split())
        if "to achieve" in text.lower() and (found := _Y_STATEMENT.search(text[:4000])):
            return found
    return None


def _unrecorded(text: str, recorded: set[str]) -> str:
    """The text without the lines of fields whose words the record holds elsewhere."""

    def is_recorded_field(line: str) -> bool:
        label = split_label(line.lstrip("|:*_->+ ").replace("|", ":"))[0]
        return field_named(label) in _RECORDED_FIELDS and recorded.issuperset(words(line).split())

    prose = trim_blank_lines("\n".join(line for line in text.split("\n") if not is_recorded_field(line)))
    return prose if words(prose) else ""


def _recorded_words(outline: Outline) -> set[str]:
    texts = [outline.title]
    for found in outline.fields:
        if found.name in _RECORDED_FIELDS:
            date = DATE.search(found.value.text) if found.name == "date" else None
            texts += [found.label, date[0] if date else found.value.text]
    return set(words(" ".join(texts)).split())


def _says_more(part: Part, recorded: set[str]) -> bool:
    return part.role not in ("status", "fields") or not recorded.issuperset(words(part.text).split())


def _with_heading(part: Part, recorded: set[str]) -> str:
    text = _unrecorded(part.text, recorded) if part.role == "fields" else part.text
    return f"{part.head.title.rstrip(':')}:\n\n{text}" if text else ""


def split_choice(decision: str) -> tuple[str, str] | None:
    """MADR's `Chosen option: "X", because Y` as X and the rest."""
    found = _CHOSEN_OPTION.search(decision)
    if not found:
        return None
    name, end = found["name"].rstrip("."), found.end()
    if quoted := _QUOTED_NAME.match(decision, found.start("name")):
        name, end = quoted[0] if _SEVERAL_NAMES.fullmatch(quoted[0]) else quoted[0][1:-1], quoted.end()
    rest = re.sub(
        r"\A[*_,.]*\s*(?:[*_]*(because)\b[*_]*)?", lambda m: "Because" if m[1] else "", decision[end:], flags=re.I
    )
    # Bold type that opened before "Chosen" closes after the name.
    name = " ".join(inline_passage(name).text.split()).removesuffix("**").rstrip(".")
    return name, paragraphs(decision[: found.start()].strip(), rest)


def against(proposal: str, outcome: str) -> str:
    return f"Rejected: {proposal}\n\nThe proposal was not adopted. The ADR says:\n\n{outcome}"


def read_content(outline: Outline, title: str, status: StatusReading, warnings: list[str]) -> Content:
    context_parts = outline.having("context") or outline.having("summary")
    decision_parts = outline.having("decision")
    # A "Proposal" or "Design" beside a "Decision" is what was discussed, not what was decided.
    decision_parts = [p for p in decision_parts if "decision" in words(p.head.title)] or decision_parts
    context = paragraphs(*(part.text for part in context_parts))
    outcome = paragraphs(*(part.text for part in decision_parts))
    recorded = _recorded_words(outline)
    opening = _unrecorded(outline.opening.text, recorded)
    taken = {id(part) for part in (*context_parts, *decision_parts)}
    others = [p for p in outline.parts if id(p) not in taken and _says_more(p, recorded)]
    others.sort(key=lambda part: _REASONING_ORDER.get(part.role, 1))

    why = ""
    alternatives: list[str] = []
    statement = y_statement(outline)
    if choice := split_choice(outcome):
        outcome, why = choice
    elif statement and (not outcome or words(outcome).startswith("in the context of")):
        why = paragraphs(statement["why"][:1].upper() + statement["why"][1:], outcome)
        context, outcome = paragraphs(statement["context"], context), statement["choice"]
        listed = re.split(r",\s*(?:and |or )?| and | or ", statement["neglected"] or "")
        alternatives = [name for name in listed if name]
    elif not outcome:
        warnings.append("it has no text under a 'Decision' heading, so its title is recorded as the outcome")
        outcome = title
    if not context:
        context, opening = opening, ""
    decision = outcome if choice else inline_passage(outcome[:2000]).text
    chosen, turned_down = weigh(outline.having("options"), decision, warnings, is_named=bool(choice))
    alternatives += turned_down
    if choice and len(chosen) == 1 and _ONLY_A_LABEL.fullmatch(outcome):
        outcome = chosen[0]
    if status.status == "rejected":
        alternatives = list(dict.fromkeys([outcome if choice else title, *alternatives]))
        outcome = against(title, outcome)

    scenario, overflow = paragraphs(title, context), ""
    if len(scenario) > limits.SCENARIO:
        breaks = (scenario.rfind(gap, limits.SCENARIO // 2, limits.SCENARIO) for gap in ("\n\n", " "))
        cut = next((position for position in breaks if position > 0), limits.SCENARIO)
        scenario, overflow = scenario[:cut], f"Context, continued:\n\n{scenario[cut:].strip()}"
        warnings.append(f"its context passes {limits.SCENARIO:,} characters, so the rest is in the reasoning")
    has_section = any(part.role == "status" for part in others)
    remark = f"Status: {status.text}" if " " in status.text and not has_section else ""
    reasoning = paragraphs(why, *(_with_heading(part, recorded) for part in others), overflow, opening)
    return Content(scenario, outcome, paragraphs(reasoning or NO_REASONING, remark), alternatives)
