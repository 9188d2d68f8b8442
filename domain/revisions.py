"""Changing a decision without deciding it again: going back to an earlier record, and amending one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from .commands import Command, CommandContext, guard_expected, guard_write
from .errors import NotFound, PreconditionFailed
from .events import AMENDABLE, Amended, DecisionRecorded, Reverted, RevertExplained
from .outcomes import known_decision
from .ownership import guard_owner, owner_of
from .references import References
from .rights import guard_change, made, not_yours
from .streams import StreamState
from .succession import RecordResult, kept_from, standing_for, write_record
from .tags import own_tags
from .values import NOBODY


class RevertResult(RecordResult):
    restores: str


@dataclass(frozen=True, slots=True)
class Revert(Command):
    copies_text = True

    key: str
    reason: str
    expected_record_id: str | None = None
    record_id: str | None = None  # the record to bring back

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> RevertResult:
        author, stream = context.author, context.key(self.key)
        latest = known_decision(self.key, stream)
        guard_change(author, stream, "revert")
        earlier = self._wanted(context, stream, latest)
        for owner in (owner_of(stream), earlier.user_id):
            guard_owner(author, self.key, owner, is_deliberate=self.expected_record_id is not None)
        guard_expected(stream, self.expected_record_id)
        if earlier.position in stream.redactions:
            raise PreconditionFailed(f"the record {earlier.record_id} was redacted, so it cannot stand again")
        if author.is_proposer and not made(author, earlier):
            raise not_yours("bring back the earlier record of", self.key)
        cut = stream.records[earlier.record_id].cut_links
        links = [link for link in earlier.links if (link.memory_key, link.relation) not in cut]
        same = {name: getattr(earlier, name) for name in ("user_id", "proposal_id", "proposed_by", "accepted_by")}
        # One person's words inside a record that is not theirs would outlive their erasure.
        is_apart = author.user_id not in (NOBODY, earlier.user_id)
        own = {"session_id": NOBODY} if is_apart else {"reason": self.reason}
        dated = {"valid_at": earlier.valid_at or earlier.at}
        fields = vars(earlier.content) | same | own | dated | standing_for(stream, earlier)
        kept, references = kept_from(stream, earlier, AMENDABLE), References(links, [], earlier.subject, [])
        record, result = write_record(context, self.key, fields, references, Reverted, kept)
        if is_apart:
            context.emit_about(RevertExplained, record, reason=self.reason)
        self._warn(context, stream, latest)
        return {**result, "restores": earlier.record_id}

    def _wanted(self, context: CommandContext, stream: StreamState, latest: DecisionRecorded) -> DecisionRecorded:
        is_active = stream.status == "active"
        if self.record_id and self.record_id not in stream.records:
            raise NotFound(f"{self.key} has no record {self.record_id}; see decision.history")
        if is_active and self.record_id == latest.record_id:
            raise PreconditionFailed(f"the record {self.record_id} stands already")
        earlier = context.event_of(self.record_id or (latest.previous_record_id if is_active else latest.record_id))
        if not isinstance(earlier, DecisionRecorded):
            raise PreconditionFailed(f"{self.key} has no earlier record to go back to; memory.delete retires it")
        return earlier

    def _warn(self, context: CommandContext, stream: StreamState, latest: DecisionRecorded) -> None:
        """A revert touches one key, which may leave others to be looked at."""
        successors = (context.event_of(record_id) for record_id in sorted(stream.superseded_by))
        for key in dict.fromkeys(successor.memory_key for successor in successors if successor):
            if context.key(key).status == "active":
                context.warn("successor_stands", f"{key} had superseded it, and is still in force")
        for key in latest.supersedes if stream.status == "active" else ():
            if latest.record_id in context.key(key).superseded_by:
                context.warn("still_superseded", f"the undone record superseded {key}; revert that to bring it back")


class AmendResult(TypedDict):
    memory_key: str
    record_id: str
    changed: list[str]


@dataclass(frozen=True, slots=True)
class Amend(Command):
    key: str
    changes: Mapping[str, Any]  # by the fields of Amended
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> AmendResult:
        stream = context.key(self.key)
        record = stream.amended(known_decision(self.key, stream))
        guard_change(context.author, stream, "amend")
        if stream.redacted or stream.status == "deleted":
            raise PreconditionFailed(f"{self.key} is {'redacted' if stream.redacted else 'deleted'}; decide it again")
        guard_write(context, stream, self.expected_record_id)
        wanted = dict(self.changes)
        if "tags" in wanted:
            wanted["tags"] = own_tags(wanted["tags"], record.category)
        changes = {name: value for name, value in wanted.items() if value != getattr(record, name)}
        if changes:
            context.emit_about(Amended, record, changed=sorted(changes), **changes)
        return {"memory_key": self.key, "record_id": record.record_id, "changed": sorted(changes)}
