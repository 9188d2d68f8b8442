"""Which options a decision turns down. Where that is in doubt, an option is left out."""

import re
from collections import Counter
from typing import Any, cast

import Stemmer

from ..vocabulary import DATA, UNSPACED, terms, words
from .options import LABEL, WORDS, Option, option_lists
from .outline import OPTIONS, Outline, Part
from .prose import turned_down_in_passing

_DISMISSAL = re.compile(
    r"\b(?:instead of|rather than|over|not|no|never|without|because|since|as(?! (?:the|an?|our)\b)|unlike|versus|vs"
    r"|reject\w*|avoid\w*|em vez de|en lugar de|statt|nicht|não)\b(?:(?!\bbut\b)[^,.;])*"
    r"|\b(?:replac\w+|from|drop\w*|remov\w+)\b(?:(?!\b(?:with|by|to|and)\b)[^,.;])*",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[^\W\d][.!])\s|(?<=[\d)][.!])\s(?=[A-Z])|。")
_IDENTIFIER = re.compile(r"\b(?:[^\W_]+(?:_[^\W_]+)+|[a-z]+[A-Z][a-z]\w*|\w+(?=\(\)))")
# Shares of a name's words that the decision holds.
_SURE, _LIKELY, _LEAD = 0.75, 0.5, 0.25
_stemmer: Any = cast(Any, Stemmer).Stemmer("english")


def _stems(text: str) -> set[str]:
    said = terms(DATA["fillers"], WORDS["unimportant"]).sub(" ", words(text))
    pairs = re.findall(r"(?=([\u30a0-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}))", said)
    return {*pairs, *(stem[:6] for stem in _stemmer.stemWords(re.sub(f"[{UNSPACED}]", " ", said).split()))}


def _short(name: str) -> str:
    return words(re.split(r"[:,(（]|\s[–—-]\s", name)[0])


def _shares(options: list[Option], sentence: str) -> dict[Option, float]:
    """How much of each name the sentence affirms. Words that all the names have tell nothing."""
    said, affirmed = _stems(sentence), _stems(_DISMISSAL.sub("", sentence))
    times = Counter(stem for option in options for stem in _stems(option.name))
    common = {stem for stem, count in times.items() if count == len(options) > 1}

    def share(name: str) -> float:
        stems = _stems(name) - common
        return len(stems & (said if _DISMISSAL.search(name) else affirmed)) / len(stems) if stems else 0

    return {option: max(share(option.name), share(_short(option.name))) for option in options}


def named_by(sentence: str, options: list[Option]) -> list[Option]:
    """The options that the sentence picks by their name, their label or their place."""
    label = LABEL.match(sentence)
    bare = words(sentence[label.end() :] if label else sentence)
    for form in (words, _short):
        if bare and (same := [option for option in options if form(option.name) == bare]):
            return same
    affirmed = _DISMISSAL.sub("", f"Option {sentence}" if len(sentence) < 3 else sentence)
    labels = {words(found[1]) for found in LABEL.finditer(affirmed) if found[1]}
    labels |= set(re.findall(r"(?:\band|[,&+]) (\d|[a-h](?! \w))\b", affirmed.lower())) if labels else set()
    labels |= set(re.findall(r"(?i)\b(?:adopt|choose|chose|with) [(#](\d)\b", affirmed))
    has_labels = any(option.label for option in options)
    places = {option: {option.label} if has_labels else {str(at), chr(96 + at)} for at, option in enumerate(options, 1)}
    held = {name for option in options if (name := _short(option.name)) and f" {name} " in f" {words(affirmed)} "}
    # "Postgres with Citus" also holds the name of the option "Postgres".
    whole = {name for name in held if not any(name != other and f" {name} " in f" {other} " for other in held)}
    return [it for it in options if places[it] & labels] or [it for it in options if _short(it.name) in whole]


def _speaks_of_choosing(sentence: str) -> bool:
    return bool(terms(WORDS["choosing"]).search(words(sentence)))


def _decisive_sentences(outline: Outline, decision: list[Part]) -> list[str]:
    """The opening of the decision, then each later sentence that speaks of choosing."""
    sections = [section for part in decision for section in (part.head, *part.children)]
    texts = [text for it in sections for text in (it.title, *(passage.text for passage in it.passages))][1:40]
    sentences = [sentence[:1000] for text in texts for sentence in _SENTENCE_END.split(" ".join(text.split()))]
    opening = sentences[: 4 if sentences and sentences[0].endswith(":") else 1]
    # A list of options may end with the choice: "**Chosen**: the second".
    asides = [
        it.text for part in outline.having(*OPTIONS) for it in part.passages if re.match("(?i)chosen.*:", it.text)
    ]
    later = (*sentences[len(opening) :], outline.title)
    return [" ".join(opening), *asides, *(it for it in later if _speaks_of_choosing(it) or LABEL.match(it))][:10]


def _picked(options: list[Option], sentences: list[str], *, by_likeness: bool) -> list[Option]:
    """What the sentences pick, up to the first that speaks of choosing. One before it may name a loser."""
    found: list[Option] = []
    compared: list[Option] = []
    for sentence in sentences:
        picks = named_by(sentence, options)
        if by_likeness and not (picks or found or compared):
            shares = _shares(options, sentence)
            best, second = [*sorted(shares.values(), reverse=True), 0][:2]
            picks = [option for option in options if shares[option] == best >= max(_LIKELY, second + _LEAD)]
        # A sentence that names every option may only say what was compared.
        (compared if len(picks) == len(options) else found).extend(picks)
        if 0 < len(picks) < len(options) and _speaks_of_choosing(sentence):
            break
    return found or compared


def _described_by(sentence: str, options: list[Option]) -> list[Option]:
    """The one option whose description has an identifier that the decision has too."""
    identifiers = set(_IDENTIFIER.findall(sentence))
    sharing = [it for it in options if identifiers.intersection(_IDENTIFIER.findall(it.description))]
    return sharing if len(sharing) == 1 < len(options) and not sharing[0].verdict else []


def weigh(
    outline: Outline, decision: list[Part], name: str | None, warnings: list[str]
) -> tuple[list[Option], list[Option]]:
    """The options that were chosen, and those that were turned down. `name` is MADR's "Chosen option"."""
    sentences = [name] if name else _decisive_sentences(outline, decision)
    chosen: list[Option] = []
    others: list[Option] = []
    doubt = ""
    is_open = bool(decision) and re.match(r"(tb[cd]|todo|pending)\b|$", words(sentences[0])) is not None
    earlier = [part.head for part in outline.parts[: outline.parts.index(decision[0])]] if decision else []
    for role, head, listed in option_lists(outline):
        if not listed or (role == "comparison" and (chosen or others)):
            continue
        options = [it._replace(verdict=it.verdict or (role if role == "rejected" else None)) for it in listed[:500]]
        # Alternatives that are weighed before the decision often include it. Those after it seldom do.
        lists_choice = (
            role in ("options", "comparison") or is_open or (head in earlier and all(it.label for it in options))
        )
        may_list_choice = lists_choice or head in earlier
        picks = [option for option in options if option.verdict == "chosen"]
        found = _picked(options, sentences[: None if may_list_choice else 1], by_likeness=may_list_choice and not picks)
        picks += [option for option in found if not option.verdict]
        if not picks and any(head.body is part.body for part in earlier):
            picks = _described_by(sentences[0], options)
        shares = _shares(options, sentences[0])
        doubtful = _SURE if picks or not may_list_choice else min(_SURE, max(_LEAD, *shares.values()))
        is_telling = not (picks and (name or picks[0].verdict or min(shares.values()) >= _SURE))
        unmarked = [it for it in options if not (it.verdict or it in picks or (is_telling and shares[it] >= doubtful))]
        if lists_choice and unmarked and not picks:
            doubt, unmarked = doubt or head.title, []
        chosen += picks
        named = (option for option in options if lists_choice or not option.is_statement)
        others += (option for option in named if option in unmarked or option.verdict == "rejected")
    if doubt and not chosen:
        warnings.append(
            f"the decision names none of the options under '{doubt}', so only those marked as rejected are "
            "recorded as turned down; repeat the chosen option's name in the decision"
        )
    taken = {"", words(name or ""), *(words(option.name) for option in chosen)}
    affirmed = f" {words(_DISMISSAL.sub('', f'{sentences[0]}. {outline.title}'))} "
    for passed in turned_down_in_passing(outline):
        is_listed = any(f" {words(passed)} " in f" {words(option.name)} " for option in (*chosen, *others))
        if not (is_listed or LABEL.fullmatch(passed) or f" {words(passed)} " in affirmed):
            others.append(Option(passed))
    return chosen, [option for option in others if words(option.name) not in taken]
