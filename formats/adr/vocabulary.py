"""The names that ADR templates give to their sections, fields and statuses."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Literal, TypeVar

from .model import Status

Role = Literal["context", "summary", "decision", "options", "reasons", "status", "fields", "changelog", "links"]
_Name = TypeVar("_Name", bound=str)

_ROLES: dict[Role, str] = {
    "status": r"(current |decision |adr )?status|state|statut|estado|stato|статус|ステータス|状态|狀態|상태",
    "fields": r"meta ?(data)?|(document|decision) (info|information|metadata)",
    "changelog": r"change ?(log|history)|(revision |status |version |document )?history|revisions",
    "summary": r"(executive )?summary|abstract|overview|tl dr",
    "context": r"(the |business |technical )?(context|background|problem|issue|motivation)"
    r"( (and )?(problem|context|background|motivation|scope))?( statement| description)?"
    r"|introduction|(kontext|contexte|contexto|contesto|контекст)( (und|et|y|e|и) .*)?"
    r"|コンテキスト|文脈|背景|上下文|배경|맥락|컨텍스트",
    "options": r"pros and cons of( the)? (options|alternatives)"
    r"|((considered|rejected|deferred|unplanned|other|possible|evaluated|decision|and|or) )*"
    r"(options?|alternatives?)( (considered|rejected|evaluated|approaches|solutions|analysis|and))*"
    r"|(deferred )?rejected (decisions|ideas|approaches|solutions)|positions"
    r"|(betrachtete |verworfene )?(alternativen|optionen)|(options|alternatives) (envisagées|considérées)"
    r"|(alternativas|opciones|opções)( consideradas)?|(рассмотренные )?(альтернативы|варианты)"
    r"|(検討した)?(選択肢|代替案)|备选方案|替代方案|대안",
    "decision": r"(the |our |final |architecture )?decisions?( outcomes?| made| taken| and \w+| \d+)?"
    r"|(proposed |chosen |selected )?(solution|design)|(chosen|selected) (option|approach)|proposal"
    r"|(solution or decision )?outcome|resolution"
    r"|entscheidung|décision|decisión|decisão|decisione|besluit|beslissing|решение|決定(事項)?|决策|决定|결정",
    "reasons": r"(decision )?(rationale|reasoning|reasons|justification|drivers)|arguments?|why"
    r"|((positive|negative) )?consequences|implications|confirmation|validation",
    "links": r"links|references|related( \w+)?|relations(hips)?|more information|see also",
}

_FIELDS = {
    "status": _ROLES["status"],
    "date": r"(decision |adr )?date( (decided|accepted|of decision))?|decided( on)?|datum|fecha|дата|日付|日期|날짜",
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

_STATUSES: dict[Status, str] = {
    "accepted": r"accepted|approved|adopted|agreed|decided|implemented|active|final|done|completed?"
    r"|ratified|in effect|amended|akzeptiert|angenommen|acceptée?|aceptad[oa]|aceit[oa]|apro[bv]ad[oa]"
    r"|accettat[oa]|geaccepteerd|принято?|承認(済み?)?|採用|已接受|已采纳|승인됨?|채택",
    "proposed": r"proposed|proposal|draft|pending|provisional|on hold|open|deferred|postponed|wip|rfc|last call"
    r"|(in|under) (review|discussion|consideration|progress)|not yet (accepted|approved|decided)"
    r"|vorgeschlagen|entwurf|proposée?|propuest[oa]|propost[oa]|предложено?|提案中?|提议|제안됨?",
    "rejected": r"rejected|declined|not (accepted|approved|adopted)"
    r"|abgelehnt|rejetée?|rechazad[oa]|rejeitad[oa]|отклонено?|却下|已拒绝|거부됨?",
    "deprecated": r"deprecated|obsolete|retired|withdrawn|abandoned|revoked|reverted|cancell?ed"
    r"|veraltet|obsolète|obsolet[oa]|устарело?|非推奨|廃止|已废弃|폐기됨?",
    "superseded": r"super[sc]ee?ded|replaced|obsoleted"
    r"|ersetzt|abgelöst|remplacée?|reemplazad[oa]|sustituid[oa]|substituíd[oa]|заменено?|대체됨",
}
_LEAD_IN = r"((this( adr| decision| record| proposal| document)?|it) (is|was|has been) )?((now|later|then|fully) )?"
_CIRCUMSTANCE = re.compile(r"$|(by|on|in|as|at|since|with|after|from|because|due|per|see|link|\d+)\b")
OPTION_LABEL = re.compile(r"(?:option|alternative)\s+(\d+|[a-z])\b[\s.:)–—-]*", re.I)


def words(text: str) -> str:
    """Lower-case words with single spaces between them, and nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("&", " and ")
    return " ".join(re.findall(r"[^\W_]+[+#]*", folded))


def _named(text: str, patterns: Mapping[_Name, str]) -> _Name | None:
    main = re.sub(r"^(\d+ )+", "", words(re.sub(r"\([^()]*\)", "", text)))
    # A heading in another script often has the English one after it: "결정 (Decision)".
    gloss = "" if main.isascii() else words(text.partition("(")[2])
    return next((name for said in (main, gloss) for name in patterns if re.fullmatch(patterns[name], said)), None)


def role_named(heading: str) -> Role | None:
    return _named(heading, _ROLES)


def field_named(label: str) -> str | None:
    return _named(label, _FIELDS)


def status_opening(text: str) -> tuple[Status | None, str]:
    """The status that the text opens with, and the words after it."""
    said = words(text)
    for status, pattern in _STATUSES.items():
        if found := re.match(rf"{_LEAD_IN}({pattern})\b ?", said):
            return status, said[found.end() :]
    return None, said


def status_stated(clause: str) -> Status | None:
    """The status in "deprecated" or "deprecated since May". "Deprecated APIs stay" states none."""
    status, rest = status_opening(clause)
    return status if _CIRCUMSTANCE.match(rest) else None


def split_label(text: str) -> tuple[str, int]:
    """The label of a `Label: value` or `Label - value` line and where its value starts, or ("", 0)."""
    found = re.match(r"([^:：\n]{1,40}?)(?:\n?[:：](?!//)| [–—-] )\s*", text)
    return (found[1].strip(), found.end()) if found else ("", 0)
