"""Recording a decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import keys
from .commands import Command, CommandContext, guard_new_text, guard_write
from .errors import AuthInsufficient, Problem
from .events import DecisionContent, DecisionRecorded
from .proposals import Propose
from .references import keys_named, resolve
from .repeats import decides_the_same
from .rights import guard_claims, may_change
from .streams import StreamState
from .succession import RecordResult, is_anothers, standing_for, warn_of_retiring, with_kept, write_record
from .values import NOBODY


@dataclass(frozen=True, slots=True)
class RecordDecision(Command):
    key: str
    content: DecisionContent
    expected_record_id: str | None = None
    problems: tuple[Problem, ...] = ()  # found already, to be reported with those of its references
    may_propose: bool = True  # false where the answer has no place for a proposal
    corrects: bool = False  # the key's latest record was a misreading of this same decision
    left_out: tuple[str, ...] = ()

    def keys_read(self) -> Sequence[str]:
        return keys_named(self.key, self.content)

    def decide(self, context: CommandContext) -> RecordResult:
        stream = context.key(self.key)
        content = with_kept(self.content, stream, self.left_out)
        return (self if content is self.content else replace(self, content=content))._decide(context, stream)

    def _decide(self, context: CommandContext, stream: StreamState) -> RecordResult:
        prior = stream.decision
        guard_claims(context.author, self.content)
        if not self.problems:
            guard_write(stream, self.expected_record_id)
            if prior and self._repeats(stream, prior):
                return self._repeat(context, stream, prior)
            guard_new_text(stream, self.content, self.expected_record_id)

        references = resolve(context, self.key, self.content, self.problems)
        affected = [stream, *references.superseded]
        if theirs := [it.key for it in affected if not may_change(context.author, it)]:
            return self._propose(context, theirs[0])

        fields = dict(vars(self.content))
        if self.corrects and prior:
            fields |= standing_for(stream, prior)
            affected.remove(stream)
        elif stream.status == "active" and self.expected_record_id is None:
            fields["overturned"] = is_anothers(stream, self.content.decision_maker)
        record, result = write_record(context, self.key, fields, references)
        warn_of_retiring(context, affected, by=record)
        decided_again = stream.status == "active" and not (self.corrects or stream.redacted)
        self._warn(context, stream.amended(prior) if prior and decided_again else None)
        return result

    def _repeats(self, stream: StreamState, prior: DecisionRecorded) -> bool:
        """A replay of the first request must not undo an amendment."""
        if stream.redacted or self.content.one_off:
            return False
        amended = stream.amended(prior)
        return decides_the_same(self.content, prior) or (
            amended is not prior and decides_the_same(self.content, amended)
        )

    def _repeat(self, context: CommandContext, stream: StreamState, record: DecisionRecorded) -> RecordResult:
        if stream.status != "active":
            context.warn(
                f"still_{stream.status}",
                f"this repeats a record that was since {stream.status}, and it stays so; "
                "to decide it anew, give the new reasoning",
            )
        if context.author.user_id not in (NOBODY, record.user_id):
            context.warn(
                "repeat_from_another_user",
                "this repeats a record of another user_id, so nothing was written; if it is a case of its own, "
                "send it with one_off: true",
            )
        linked = {link.memory_key for link in record.links}
        result = self._unwritten(record.record_id)
        result["skipped_links"] = [
            {"memory_key": name, "reason": "skipped when it was first recorded"}
            for name in dict.fromkeys(record.caused_by + record.influenced_by)
            if linked.isdisjoint(keys.spellings(name))
        ]
        return result

    def _propose(self, context: CommandContext, theirs: str) -> RecordResult:
        if not self.may_propose:
            raise AuthInsufficient(
                f"this would replace {theirs}, which is another's; a proposer sends that to decision.propose, "
                "over HTTP or MCP"
            )
        proposal = Propose(self.key, self.content, self.expected_record_id).decide(context)
        if proposal["status"] == "open":
            context.warn(
                "became_proposal",
                f"{theirs} is another's and stays as it is; this is now a proposal, which a writer has to accept",
            )
        result = self._unwritten("")
        result["proposal_id"] = proposal["proposal_id"]
        return result

    def _unwritten(self, record_id: str) -> RecordResult:
        return {
            "memory_key": self.key,
            "record_id": record_id,
            "created": False,
            "superseded_prior": False,
            "edges_written": 0,
            "skipped_links": [],
            "replaced": None,
        }

    def _warn(self, context: CommandContext, replaced: DecisionRecorded | None) -> None:
        said = self.content
        if replaced and replaced.valid_at and said.valid_at and said.valid_at < replaced.valid_at:
            context.warn(
                "older_replaces_newer",
                f"a record in effect from {said.valid_at:%Y-%m-%d} has replaced one of {replaced.valid_at:%Y-%m-%d} "
                f"under {self.key}; if the later one should stand, use decision.revert",
            )
        if abs(len(said.reasoning) - len(said.outcome)) <= 20 and _words(said.reasoning) == _words(said.outcome):
            context.warn("reasoning_repeats_outcome", "the reasoning only repeats the outcome; say why")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
