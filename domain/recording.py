"""Recording a decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import keys
from .commands import Command, CommandContext, guard_expected, guard_new_text, guard_not_older
from .errors import AuthInsufficient, Problem
from .events import DecisionContent, DecisionRecorded
from .ownership import following_on, guard_owner, guard_replacing, may_see, owner_of
from .proposals import Propose
from .references import References, free_key, keys_named, resolve
from .repeats import chooses_the_same, decides_the_same
from .rights import guard_claims, may_change
from .rules import Trial
from .streams import StreamState
from .succession import (
    Kept,
    RecordResult,
    is_anothers,
    kept_when_left_out,
    retires_decided,
    standing_for,
    unwritten,
    warn_of_overturning,
    write_record,
)
from .tags import FILE_TAG


@dataclass(frozen=True, slots=True)
class RecordDecision(Command):
    key: str
    content: DecisionContent
    expected_record_id: str | None = None
    problems: tuple[Problem, ...] = ()  # found already, to be reported with those of its references
    for_cortexdb: bool = False  # its answer has no place for a proposal, and an id again always replaces
    corrects: bool = False  # the key's latest record was a misreading of this same decision
    left_out: tuple[str, ...] = ()
    key_is_derived: bool = False
    trials: tuple[Trial, ...] = ()  # of its rules, in case it becomes a proposal

    def keys_read(self) -> Sequence[str]:
        return keys_named(self.key, self.content)

    def decide(self, context: CommandContext) -> RecordResult:
        if self.key_is_derived and (key := free_key(context, self.key, self.content)) != self.key:
            return replace(self, key=key, key_is_derived=False).decide(context)
        author, stream = context.author, context.key(self.key)
        guard_claims(author, self.content)
        kept = kept_when_left_out(stream, self.left_out, author.user_id)
        if not self.problems and stream.decision and self._repeats(context, stream, stream.decision, kept):
            guard_expected(stream, self.expected_record_id)
            return self._repeat(context, stream, stream.decision)
        references = resolve(context, self.key, self.content, self.problems)
        if cause := self._why_only_proposed(context, stream, references):
            return self._propose(context, cause)
        guard_replacing(author, stream, self.expected_record_id)
        guard_expected(stream, self.expected_record_id)
        guard_new_text(context, stream, self.content, self.expected_record_id)
        return self._write(context, stream, references, kept)

    def _write(self, context: CommandContext, stream: StreamState, references: References, kept: Kept) -> RecordResult:
        affected = [stream, *references.superseded]
        fields = vars(self.content) | following_on(context.author, self.content, affected)
        for_whom = context.author._replace(user_id=fields.get("user_id", context.author.user_id))
        for old in references.superseded:
            guard_owner(for_whom, old.key, owner_of(old))
        references = references._replace(subject=references.subject or str(fields["subject"]))
        if stream.decision and self._is_correction(context, stream, stream.decision):
            fields |= standing_for(stream, stream.decision)
            affected.remove(stream)
        elif stream.status == "active" and self.expected_record_id is None:
            if not self.for_cortexdb:
                guard_not_older(stream, self.content.valid_at, None)
            fields["overturned"] = is_anothers(stream, self.content.decision_maker)
        record, result = write_record(context, self.key, fields, references, kept=kept)
        warn_of_overturning(context, affected, by=record)
        said = self.content
        if abs(len(said.reasoning) - len(said.outcome)) <= 20 and _words(said.reasoning) == _words(said.outcome):
            context.warn("reasoning_repeats_outcome", "the reasoning only repeats the outcome; say why")
        return result

    def _follows_its_file(self, stream: StreamState) -> bool:
        """An import or a sync that names the record which it made of the file. The file is the authority then."""
        have_files = all(it and it.source_resource_id and FILE_TAG in it.tags for it in (stream.decision, self.content))
        return have_files and self.expected_record_id is not None

    def _is_correction(self, context: CommandContext, stream: StreamState, prior: DecisionRecorded) -> bool:
        """A changed outcome is a new decision, whatever the request calls it."""
        if not self.corrects or not may_see(context.author.user_id, prior.user_id):
            return False
        return stream.redacted or chooses_the_same(self.content, prior) or self._follows_its_file(stream)

    def _repeats(self, context: CommandContext, stream: StreamState, prior: DecisionRecorded, kept: Kept) -> bool:
        """A replay of the first request must not undo an amendment."""
        if stream.redacted or self.content.one_off or not may_see(context.author.user_id, prior.user_id):
            return False
        inherited = following_on(context.author, self.content, [stream])
        inherited.pop("user_id", None)
        asked, amended = self.content.model_copy(update=inherited | kept.shown), stream.amended(prior)
        return decides_the_same(asked, amended) or (
            amended is not prior
            and decides_the_same(asked.model_copy(update={it: getattr(prior, it) for it in kept.fields}), prior)
        )

    def _repeat(self, context: CommandContext, stream: StreamState, record: DecisionRecorded) -> RecordResult:
        if stream.status != "active":
            context.warn(
                f"still_{stream.status}",
                f"this repeats a record that was since {stream.status}, and it stays so; "
                "to decide it anew, give the new reasoning",
            )
        linked = {link.memory_key for link in record.links}
        result = unwritten(self.key, record.record_id)
        result["skipped_links"] = [
            {"memory_key": name, "reason": "skipped when it was first recorded"}
            for name in dict.fromkeys(record.caused_by + record.influenced_by)
            if linked.isdisjoint(keys.spellings(name))
        ]
        return result

    def _why_only_proposed(self, context: CommandContext, stream: StreamState, references: References) -> str:
        for affected in (stream, *references.superseded):
            if not may_change(context.author, affected):
                return f"{affected.key} is another's"
            # An import that names another key reports what its source has already done.
            is_history = affected is not stream and self.content.source_class == "imported"
            if retires_decided(self.content, affected) and not (is_history or self._follows_its_file(affected)):
                return f"{affected.key} is decided"
        if context.author.is_proposer and stream.has_rejection:
            return f"a proposal under {self.key} was rejected"
        return ""

    def _propose(self, context: CommandContext, cause: str) -> RecordResult:
        if self.for_cortexdb:
            raise AuthInsufficient(f"{cause}; a proposer sends this to decision.propose, over HTTP or MCP")
        content = self.content.model_copy(update={"stage": "decided"})  # which it is, once someone accepts it
        proposal = Propose(self.key, content, self.expected_record_id, self.left_out, trials=self.trials).decide(
            context
        )
        if proposal["status"] == "open":
            context.warn("became_proposal", f"{cause}, so this is now a proposal, which a writer has to accept")
        result = unwritten(self.key, "")
        result["proposal_id"] = proposal["proposal_id"]
        if "rejected_because" in proposal:
            result["rejected_because"] = proposal["rejected_because"]
        return result


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
