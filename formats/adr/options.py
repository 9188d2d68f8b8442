"""The options that an ADR weighed, and which of them it did not choose."""

import re
from difflib import SequenceMatcher

from .document import Passage
from .outline import Part
from .vocabulary import OPTION_LABEL, words

_LABEL = re.compile(OPTION_LABEL.pattern + r"|(\d+)[.)]\s+", re.I)
_MARKED_CHOSEN = re.compile(r"[(\[–—-]\s*(?:chosen|selected|accepted)\b|✅", re.I)
_MARKED_REJECTED = re.compile(r"\s[(\[–—-]\s?(?:rejected|not chosen)[)\]]?$", re.I)
_NOT_AN_OPTION = re.compile(
    r"pros?|cons?|good|bad|neutral|pros (and )?cons|(dis)?advantages|trade ?offs|description|none( \w+)?|n a|tb[cd]|"
    r"|(options? )?(comparison|evaluation|analysis|summary)( \w+)?|verdict|conclusion|recommendation|decision|status"
    r"|rationale|reasons?( for rejection)?|why( not| rejected| not chosen)?|rejected( because)?"
)
_NONE_WEIGHED = re.compile(r"(no|none|not applicable|there (is|are|was|were) no|we (did|have) not)\b", re.I)
_DISMISSAL = re.compile(r"\b(?:instead of|rather than|over|not|because|since|as|unlike)\b[^,.;]*", re.I)
_CHOOSING = r"\b(?:use|adopt|choose|chose|chosen|select|selected|pick|picked|go with|went with|decided (?:on|for))"
_CLOSE_SPELLING = 0.8


def _name_in(passage: Passage) -> str:
    name = passage.bold_opening.strip().rstrip(".")
    if passage.kind == "row":
        return name + " (chosen)" * bool(re.search(r"(?i)[:,] \W*(chosen|selected|accepted)\b", passage.text))
    # A bold "Option 1" alone names nothing, so the rest of its line is taken too.
    return passage.text if not name or _LABEL.fullmatch(name) else name


def _listed_in(part: Part) -> list[str]:
    own = part.head.passages
    top = min((child.level for child in part.children), default=0)
    paragraphs = [passage for passage in own if passage.kind == "paragraph"]
    items = [_name_in(passage) for passage in own if passage.kind == "item"]
    bold = [_name_in(passage) for passage in paragraphs if passage.bold_opening]
    opens_with_bold = next((p.kind for p in own if p.kind == "item" or p.bold_opening), "") == "paragraph"
    for names in (
        [child.title for child in part.children if child.level == top],
        bold if opens_with_bold else items,
        [_name_in(passage) for passage in own if passage.kind == "row"],
        [p.text for p in paragraphs if not p.text.endswith(":") and not _NONE_WEIGHED.match(p.text)],
    ):
        if names := [" ".join(n.split()).rstrip(":") for n in names if not _NOT_AN_OPTION.fullmatch(words(n))]:
            return [_MARKED_REJECTED.sub("", name) for name in names]
    return []


def _bare(option: str) -> str:
    label = _LABEL.match(option)
    return (option[label.end() :] if label else option) or option


def _picked(options: list[str], choice: str, *, is_named: bool) -> list[str]:
    """The options that `choice` picks. It is an option's name, or else a sentence that may hold one."""
    if same := [option for option in options if words(_bare(option)) == words(_bare(choice))]:
        return same
    said = words(choice if is_named else _DISMISSAL.sub("", choice))
    labels = set(re.findall(r"\b(?:option|alternative) (\d+|[a-z])\b", f"option {said}" if len(said) < 3 else said))
    own_labels = {o: (label[1] or label[2]).lower() for o in options if (label := _LABEL.match(o))}
    if labelled := [option for option, label in own_labels.items() if label in labels]:
        return labelled
    names = {option: words(re.split(r"[:,(]|\s[–—-]\s", _bare(option))[0]) for option in options}
    if held := {name for name in names.values() if name and f" {name} " in f" {said} "}:
        # "Postgres with Citus" also holds the name of the option "Postgres".
        whole = {name for name in held if not any(name != other and f" {name} " in f" {other} " for other in held)}
        return [option for option in options if names[option] in whole]
    positions = {str(ord(label) - ord("a") + 1) if label.isalpha() else label for label in labels}
    if not own_labels and (placed := [o for position, o in enumerate(options, 1) if str(position) in positions]):
        return placed
    if not is_named:
        return []
    said = words(_bare(choice))
    holding = [option for option in options if set(said.split()) <= set(words(option).split())]
    if len(holding) == 1:
        return holding
    closeness = {o: SequenceMatcher(None, said[:300], words(o)[:300]).ratio() for o in options}
    closest = max(options, key=closeness.__getitem__)
    return [closest] if closeness[closest] >= _CLOSE_SPELLING else []


def _chosen(options: list[str], decision: str, *, is_named: bool, lists_the_choice: bool) -> list[str]:
    if marked := [option for option in options if _MARKED_CHOSEN.search(option)]:
        return marked
    if is_named:
        return _picked(options, decision, is_named=True)
    first, *later = re.split(r"(?<=[.!])\s|\n\n", decision)
    if not lists_the_choice:
        # Under "Alternatives", a name that the decision mentions in passing is still an alternative.
        taken = [f"{rest} " for rest in re.findall(f"{_CHOOSING}(?= (.*))", words(_DISMISSAL.sub("", first)))]
        return [option for option in options if any(rest.startswith(f"{words(_bare(option))} ") for rest in taken)]
    sentences = [first, *(sentence for sentence in later if re.search(rf"(?i){_CHOOSING}\b", sentence))]
    picks = [picked for sentence in sentences if (picked := _picked(options, sentence, is_named=False))]
    # A sentence that names every option only says what was compared.
    return next((picked for picked in picks if len(picked) < len(options)), picks[0] if picks else [])


def weigh(parts: list[Part], decision: str, warnings: list[str], *, is_named: bool) -> tuple[list[str], list[str]]:
    """The options that the decision chose, and the others. With `is_named`, it is just an option's name."""
    chosen: list[str] = []
    others: list[str] = []
    for part in parts:
        heading = words(part.head.title)
        options = _listed_in(part)
        if not options or (heading.startswith("pros") and part is not parts[0]):
            continue
        picked: set[str] = set()
        if not re.search("rejected|other|verworfen", heading):
            lists_the_choice = bool(re.search("op[tcç]|вариант|選択肢", heading))
            picked = set(_chosen(options, decision, is_named=is_named, lists_the_choice=lists_the_choice))
            if lists_the_choice and not picked:
                warnings.append(
                    f"the decision names none of the options under '{part.head.title}', so none is recorded "
                    "as turned down; repeat the chosen option's name in the decision"
                )
                continue
        for option in options:
            (chosen if option in picked else others).append(_bare(option))
    return list(dict.fromkeys(chosen)), list(dict.fromkeys(others))
