"""Recording a decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from . import keys
from .commands import Command, CommandContext, Result, guard_write
from .errors import Problem, ValidationFailed
from .events import DecisionContent, DecisionRecorded, Superseded
from .repeats import decides_the_same
from .streams import StreamState
from .values import Link


@dataclass(frozen=True, slots=True)
class RecordDecision(Command):
    key: str
    content: DecisionContent
    expected_record_id: str | None = None
    problems: tuple[Problem, ...] = ()  # found already, to be reported with those of its references

    def keys_read(self) -> Sequence[str]:
        said = self.content
        references = chain(said.caused_by, said.influenced_by, said.premises, filter(None, [said.subject]))
        return [self.key, *said.supersedes, *chain.from_iterable(map(keys.spellings, references))]

    def decide(self, context: CommandContext) -> Result:
        stream = context.key(self.key)
        prior = stream.decision
        if not self.problems:
            guard_write(stream, self.expected_record_id)
            if prior and not stream.redacted and decides_the_same(self.content, prior):
                return self._repeat(context, stream, prior)

        problems = list(self.problems)
        premises = self._premises(context, problems)
        others = superseded_streams(context, self.key, self.content.supersedes, problems)
        subject = self._subject(context, problems)
        if problems:
            raise ValidationFailed.of(problems)

        links, skipped = self._links(context, premises)
        replaced = prior if stream.status == "active" else None
        overturned = replaced is not None and self._is_anothers(stream) and self.expected_record_id is None
        fields = vars(self.content) | {"subject": subject, "links": links, "overturned": overturned}
        record = context.emit_record(DecisionRecorded, self.key, stream, fields)
        retired = [stream, *others] if replaced else others
        for old in retired:
            supersede(context, old, by=record)
        self._warn(context, [old for old in retired if old.status == "active"])
        return {
            "memory_key": self.key,
            "record_id": record.record_id,
            "created": True,
            "superseded_prior": replaced is not None,
            "edges_written": sum(link.relation != "premise" for link in links),
            "skipped_links": skipped,
            "replaced": replaced and _summary(replaced, redacted=stream.redacted),
        }

    def _repeat(self, context: CommandContext, stream: StreamState, record: DecisionRecorded) -> Result:
        if stream.status != "active":
            context.warn(
                f"still_{stream.status}",
                f"this repeats a record that was since {stream.status}, and it stays so; "
                "to decide it anew, give the new reasoning",
            )
        linked = {link.memory_key for link in record.links}
        asked = dict.fromkeys(record.caused_by + record.influenced_by)
        return {
            "memory_key": self.key,
            "record_id": record.record_id,
            "created": False,
            "superseded_prior": False,
            "edges_written": 0,
            "skipped_links": [
                {"memory_key": name, "reason": "skipped when it was first recorded"}
                for name in asked
                if linked.isdisjoint(keys.spellings(name))
            ],
        }

    def _premises(self, context: CommandContext, problems: list[Problem]) -> list[Link]:
        links: list[Link] = []
        for name in self.content.premises:
            premise = context.resolve(name)
            if (record := premise.standing) and record.memory_key != self.key:
                relation = "premise" if record.kind == "link" else "caused"
                links.append(Link(memory_key=record.memory_key, relation=relation, saw=record.record_id))
            else:
                why = self._why_unusable(name, premise)
                problems.append(Problem("premises", f"{name!r} is {why}; name another key or link that exists"))
        return links

    def _subject(self, context: CommandContext, problems: list[Problem]) -> str:
        if not self.content.subject:
            return ""
        record = context.resolve(self.content.subject).standing
        if record and record.kind != "link":
            return record.memory_key
        problems.append(Problem("subject", f"{self.content.subject!r} is no existing memory or decision"))
        return ""

    def _links(self, context: CommandContext, premises: list[Link]) -> tuple[list[Link], list[dict[str, str]]]:
        links = list(premises)
        skipped: dict[str, str] = {}
        for relation in ("caused", "influenced"):
            for name in self.content.caused_by if relation == "caused" else self.content.influenced_by:
                cause = context.resolve(name)
                if (record := cause.standing) and record.memory_key != self.key and record.kind != "link":
                    links.append(Link(memory_key=record.memory_key, relation=relation, saw=record.record_id))
                else:
                    skipped[name] = self._why_unusable(name, cause)
        unique = {(link.memory_key, link.relation): link for link in links}
        return list(unique.values()), [{"memory_key": key, "reason": why} for key, why in skipped.items()]

    def _why_unusable(self, name: str, stream: StreamState) -> str:
        if (stream.latest.memory_key if stream.latest else keys.decision_key(name)) == self.key:
            return "the decision itself"
        if stream.latest is None:
            return "unknown"
        return "deleted" if stream.status == "deleted" else "a link, which belongs in premises"

    def _is_anothers(self, stream: StreamState) -> bool:
        prior = stream.decision
        return bool(prior and not stream.redacted and prior.decision_maker != self.content.decision_maker)

    def _warn(self, context: CommandContext, retired: list[StreamState]) -> None:
        for stream in retired:
            assert stream.decision
            key = stream.decision.memory_key
            if self.content.stage == "proposed" and stream.decision.stage == "decided":
                context.warn("proposal_replaces_decided", f"a proposal has replaced {key}, which was decided")
            if self._is_anothers(stream):
                context.warn("overturned_other", f"this overturns {key}, which another maker decided")
        reasoning, outcome = self.content.reasoning, self.content.outcome
        if abs(len(reasoning) - len(outcome)) <= 20 and _words(reasoning) == _words(outcome):
            context.warn("reasoning_repeats_outcome", "the reasoning only repeats the outcome; say why")


@dataclass(frozen=True, slots=True)
class SupersedeDecisions(Command):
    """Retires decisions in favour of one that is recorded already."""

    key: str
    supersedes: tuple[str, ...]

    def keys_read(self) -> Sequence[str]:
        return [self.key, *self.supersedes]

    def decide(self, context: CommandContext) -> Result:
        problems: list[Problem] = []
        successor = context.key(self.key).decision
        if successor is None:
            problems.append(Problem("memory_key", f"{self.key!r} is no known decision; record it first"))
        others = superseded_streams(context, self.key, self.supersedes, problems)
        if problems or successor is None:
            raise ValidationFailed.of(problems)
        due = [old for old in others if successor.record_id not in old.superseded_by]
        return {"memory_key": self.key, "superseded": [supersede(context, old, by=successor) for old in due]}


def superseded_streams(
    context: CommandContext, key: str, names: tuple[str, ...], problems: list[Problem]
) -> list[StreamState]:
    streams: list[StreamState] = []
    for name in names:
        if name == key:
            problems.append(Problem("supersedes", f"{name!r} is the decision itself; leave it out"))
        elif (stream := context.key(name)).decision:
            streams.append(stream)
        else:
            problems.append(Problem("supersedes", f"{name!r} is no known decision; name one that is recorded"))
    return streams


def supersede(context: CommandContext, old: StreamState, by: DecisionRecorded) -> str:
    assert old.latest
    return context.emit_about(Superseded, old.latest, by_key=by.memory_key, by_record_id=by.record_id).memory_key


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _summary(record: DecisionRecorded, redacted: bool) -> dict[str, str]:
    text = {} if redacted else {"decision_maker": record.decision_maker, "outcome": record.outcome}
    return {"record_id": record.record_id, **text}
