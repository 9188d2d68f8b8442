"""Resolving the keys that a decision names: its premises, its causes, its subject and what it supersedes."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypedDict

from . import keys
from .commands import CommandContext
from .errors import Problem, ValidationFailed
from .events import DecisionContent
from .ownership import guard_owner, owner_of
from .streams import StreamState
from .values import Link


class SkippedLink(TypedDict):
    memory_key: str
    reason: str


class References(NamedTuple):
    links: list[Link]
    skipped: list[SkippedLink]
    subject: str
    superseded: list[StreamState]


def keys_named(key: str, content: DecisionContent) -> list[str]:
    references = chain(content.caused_by, content.influenced_by, content.premises, filter(None, [content.subject]))
    return [key, *content.supersedes, *chain.from_iterable(map(keys.spellings, references))]


def free_key(context: CommandContext, key: str, content: DecisionContent) -> str:
    """The derived key or, if that holds a scenario with other signs, as `x != y` has beside `x = y`, the second."""
    stream = context.key(key)
    held = stream.decision or next((it.proposed for it in stream.proposals.values()), None)
    if held is None or held.scenario == content.scenario:
        return key
    second = keys.derive_key(content.category, content.scenario, with_signs=True)
    is_another = keys.signs(held.scenario) != keys.signs(content.scenario)
    is_taken = is_another and keys.fold(held.scenario) == keys.fold(content.scenario)
    return second if is_taken or context.key(second).length else key


def as_seen_at(context: CommandContext, references: References, position: int) -> References:
    """The same links, to the records that stood at an earlier position. A key that had none then is left out."""
    seen = ((link, context.key(link.memory_key).record_id_at(position)) for link in references.links)
    return references._replace(links=[link.model_copy(update={"saw": saw}) for link, saw in seen if saw])


def resolve(context: CommandContext, key: str, content: DecisionContent, found: Sequence[Problem] = ()) -> References:
    """Raises one ValidationFailed with every problem, those `found` already among them."""
    problems = list(found)
    premises = _premises(context, key, content.premises, problems)
    superseded = superseded_streams(context, key, content.supersedes, problems)
    subject = _subject(context, content.subject, problems)
    if problems:
        raise ValidationFailed.of(problems)

    links, skipped = premises, dict[str, str]()
    for relation in ("caused", "influenced"):
        for name in content.caused_by if relation == "caused" else content.influenced_by:
            cause = context.resolve(name)
            if (record := cause.standing) and record.memory_key != key and record.kind != "link":
                links.append(Link(memory_key=record.memory_key, relation=relation, saw=record.record_id))
            else:
                skipped[name] = _why_unusable(key, name, cause)
    unique = list({(link.memory_key, link.relation): link for link in links}.values())
    return References(
        unique, [{"memory_key": name, "reason": why} for name, why in skipped.items()], subject, superseded
    )


def superseded_streams(
    context: CommandContext, key: str, names: tuple[str, ...], problems: list[Problem], is_deliberate: bool = False
) -> list[StreamState]:
    streams: list[StreamState] = []
    for name in names:
        if name == key:
            problems.append(Problem("supersedes", f"{name!r} is the decision itself; leave it out"))
        elif (stream := context.key(name)).decision:
            guard_owner(context.author, name, owner_of(stream), is_deliberate=is_deliberate)
            streams.append(stream)
        else:
            problems.append(Problem("supersedes", f"{name!r} is no known decision; name one that is recorded"))
    return streams


def _premises(context: CommandContext, key: str, names: tuple[str, ...], problems: list[Problem]) -> list[Link]:
    links: list[Link] = []
    for name in names:
        premise = context.resolve(name)
        if (record := premise.standing) and record.memory_key != key:
            relation = "premise" if record.kind == "link" else "caused"
            links.append(Link(memory_key=record.memory_key, relation=relation, saw=record.record_id))
        else:
            why = _why_unusable(key, name, premise)
            problems.append(Problem("premises", f"{name!r} is {why}; name another key or link that exists"))
    return links


def _subject(context: CommandContext, name: str, problems: list[Problem]) -> str:
    if not name:
        return ""
    record = context.resolve(name).standing
    if record and record.kind != "link":
        return record.memory_key
    problems.append(Problem("subject", f"{name!r} is no existing memory or decision"))
    return ""


def _why_unusable(key: str, name: str, stream: StreamState) -> str:
    if (stream.key if stream.latest else keys.decision_key(name)) == key:
        return "the decision itself"
    if stream.latest is None:
        return "unknown"
    return "deleted" if stream.status == "deleted" else "a link, which belongs in premises"
