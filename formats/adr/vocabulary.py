"""The names that ADR templates give to their sections and fields."""

import re
import unicodedata
from typing import Literal

Role = Literal["context", "decision", "options", "reasons", "status", "fields", "changelog", "links"]

_ROLES: dict[Role, str] = {
    "status": r"(current |decision |adr )?status|state|statut|estado|ステータス|状态",
    "fields": r"meta ?(data)?|(document|decision) (info|information|metadata)",
    "changelog": r"change ?(log|history)|(revision |status |version |document )?history|revisions",
    "context": r"(the |business |technical )?(context|background|problem|issue|motivation)"
    r"( (and )?(problem|context|background|motivation|scope))?( statement| description)?"
    r"|introduction|kontext|contexte|contexto|コンテキスト|背景",
    "options": r"pros and cons of( the)? (options|alternatives)"
    r"|((considered|rejected|deferred|unplanned|other|possible|evaluated|decision|and|or) )*"
    r"(options?|alternatives?)( (considered|rejected|evaluated|approaches|solutions|analysis|and))*"
    r"|(deferred )?rejected (decisions|ideas|approaches|solutions)|positions",
    "decision": r"(the |our |final |architecture )?decisions?( outcomes?| made| taken| and \w+)?"
    r"|(proposed |chosen |selected )?(solution|design)|(chosen|selected) (option|approach)|proposal"
    r"|(solution or decision )?outcome|resolution|entscheidung|décision|decisión|decisão|決定|决策|决定",
    "reasons": r"(decision )?(rationale|reasoning|reasons|justification|drivers)|arguments?|why"
    r"|((positive|negative) )?consequences|implications|confirmation|validation",
    "links": r"links|references|related( \w+)?|relations(hips)?|more information|see also",
}

_FIELDS = {
    "status": _ROLES["status"],
    "date": r"(decision |adr )?date( (decided|accepted|of decision))?|decided( on)?|datum|fecha|日付|日期",
    "created": r"created( on| at)?|creation date|date (created|proposed)",
    "updated": r"(last )?(updated|modified)",
    "deciders": r"deciders?|decision ?makers?|decided by",
    "authors": r"authors?|owners?",
    "title": r"title",
    "tags": r"tags",
    "category": r"category",
    "relation": r"(partly |partially )?(super[sc]ee?de[sd]|replace[sd]|amend(s|ed)|obsolete[sd])"
    r"( in part)?( ?by)?",
    "links": _ROLES["links"],
}


def words(text: str) -> str:
    """Lower-case words with single spaces between them, and nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("&", " and ")
    return " ".join(re.findall(r"[^\W_]+[+#]*", folded))


def _name(heading: str) -> str:
    without_remark = re.sub(r"\([^()]*\)", "", heading)
    return re.sub(r"^(\d+ )+", "", words(without_remark))


def role_named(heading: str) -> Role | None:
    name = _name(heading)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), None)


def field_named(label: str) -> str | None:
    name = _name(label)
    return next((field for field, pattern in _FIELDS.items() if re.fullmatch(pattern, name)), None)


def split_label(text: str) -> tuple[str, int]:
    """The label of a `Label: value` line and where its value starts, or ("", 0)."""
    found = re.match(r"([^:：\n]{1,40})[:：](?!//)\s*", text)
    return (found[1].strip(), found.end()) if found else ("", 0)
