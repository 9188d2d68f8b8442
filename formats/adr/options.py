"""The options that an ADR weighed, and which of them it did not choose."""

import re
from difflib import SequenceMatcher

from .outline import Part
from .vocabulary import words

_OPTION_LABEL = re.compile(r"(?:option|alternative)\s+(\d+|[a-z])\b[\s.:)–—-]*|(\d+)[.)]\s+", re.I)
_MARKED_CHOSEN = re.compile(r"[(\[–—-]\s*(?:chosen|selected|accepted)\b|✅", re.I)
_NOT_AN_OPTION = re.compile(r"pros?|cons?|good|bad|neutral|pros and cons|none( \w+)?|n a|tb[cd]|")
_DISMISSAL = re.compile(r"\b(?:instead of|rather than|over|not|because|since|as|unlike)\b[^,.;]*", re.I)
_CLOSE_SPELLING = 0.8


def _listed_in(part: Part) -> list[str]:
    own = part.head.passages
    top = min((child.level for child in part.children), default=0)
    paragraphs = [passage for passage in own if passage.kind == "paragraph"]
    items = [p.bold_opening or p.text for p in own if p.kind == "item"]
    bold = [passage.bold_opening for passage in paragraphs if passage.bold_opening]
    opens_with_bold = next((p.kind for p in own if p.kind == "item" or p.bold_opening), "") == "paragraph"
    for names in (
        [child.title for child in part.children if child.level == top],
        bold if opens_with_bold else items,
        [passage.bold_opening for passage in own if passage.kind == "row"],
        [passage.text for passage in paragraphs if not passage.text.endswith(":")],
    ):
        names = [_in_full(name, part) for name in names if not _NOT_AN_OPTION.fullmatch(words(name))]
        if names:
            return names
    return []


def _in_full(name: str, part: Part) -> str:
    """A bold "Option 1" alone names nothing, so the rest of its line is taken too."""
    if _OPTION_LABEL.fullmatch(name):
        name = next((p.text for p in part.passages if p.text.startswith(name)), name)
    return " ".join(name.split()).rstrip(":")


def _bare(option: str) -> str:
    label = _OPTION_LABEL.match(option)
    return (option[label.end() :] if label else option) or option


def _chosen(options: list[str], choice: str, *, is_named: bool) -> list[str]:
    """The options that `choice` picks. It is an option's name, or else a sentence that may hold one."""
    if marked := [option for option in options if _MARKED_CHOSEN.search(option)]:
        return marked
    said = words(_bare(choice))
    if same := [option for option in options if words(_bare(option)) == said]:
        return same
    said = f" {said if is_named else words(_DISMISSAL.sub('', choice))} "
    names = {option: words(re.split(r"[:,(]|\s[–—-]\s", _bare(option))[0]) for option in options}
    if held := [option for option, name in names.items() if name and f" {name} " in said]:
        # "Postgres with Citus" also holds the name of the option "Postgres".
        return [o for o in held if not any(names[o] != names[p] and names[o] in names[p] for p in held)]
    if label := re.search(r"\b(?:option|alternative) (\d+|[a-z])\b", words(choice)):
        for position, option in enumerate(options, 1):
            own = _OPTION_LABEL.match(option)
            if label[1] == ((own[1] or own[2]).lower() if own else str(position)):
                return [option]
    if not is_named:
        return []
    holding = [option for option in options if set(said.split()) <= set(words(option).split())]
    if len(holding) == 1:
        return holding
    closeness = {o: SequenceMatcher(None, said.strip()[:300], words(o)[:300]).ratio() for o in options}
    closest = max(options, key=closeness.__getitem__)
    return [closest] if closeness[closest] >= _CLOSE_SPELLING else []


def not_chosen(parts: list[Part], choice: str, warnings: list[str], *, is_named: bool) -> list[str]:
    alternatives: list[str] = []
    for part in parts:
        heading = words(part.head.title)
        options = _listed_in(part)
        if not options or (heading.startswith("pros") and part is not parts[0]):
            continue
        if not re.search("rejected|other", heading):
            lists_the_choice = is_named or "option" in heading
            # Under "Alternatives", a name that the decision mentions in passing is still an alternative.
            chosen = _chosen(options, choice, is_named=is_named) if lists_the_choice else []
            chosen = chosen or [
                option
                for option in options
                if _MARKED_CHOSEN.search(option)
                or re.search(rf"\b(use|adopt|choose|chose) {re.escape(words(_bare(option)))}\b", words(choice))
            ]
            if not chosen and "option" in heading:
                warnings.append(
                    f"the decision names none of the options under '{part.head.title}', so none is recorded "
                    "as turned down; repeat the chosen option's name in the decision"
                )
                continue
            options = [option for option in options if option not in chosen]
        alternatives += map(_bare, options)
    return list(dict.fromkeys(alternatives))
