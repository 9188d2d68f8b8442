"""A person's verdict on whether two decisions go against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from .commands import Command, CommandContext, guard_seen
from .errors import AuthInsufficient, NotFound, PreconditionFailed, Problem, ValidationFailed
from .events import ConflictSettled, DecisionRecorded, Proposed
from .outcomes import known_decision
from .ownership import first_person, guard_owner, owner_of

Verdict = Literal["confirmed", "dismissed"]


class SettleResult(TypedDict):
    memory_key: str
    other: str
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class SettleConflict(Command):
    """The other side is a decision's key, or else a rejected proposal. No model need have raised the pair."""

    key: str
    other: str
    proposal_id: str
    verdict: Verdict
    reason: str
    seen: int | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key, self.other] if self.other else [self.key]

    def decide(self, context: CommandContext) -> SettleResult:
        if context.author.is_proposer:
            raise AuthInsufficient("a proposer cannot settle a conflict; ask someone with the role writer")
        if self.other == self.key:
            raise ValidationFailed.of([Problem("other", "is the decision itself; name the one that it goes against")])
        guard_seen(context, self.seen)
        own = self._in_force(context, self.key)
        other = self._in_force(context, self.other) if self.other else self._rejected(context)
        if self.seen is not None and context.key(self.key).settled_at.get(other.memory_key, 0) > self.seen:
            raise PreconditionFailed("someone has settled this conflict since; read it in decision.conflicts")

        self._emit(context, own, other)
        if isinstance(other, DecisionRecorded):
            self._emit(context, other, own)
        return {"memory_key": self.key, "other": other.memory_key, "verdict": self.verdict}

    def _in_force(self, context: CommandContext, key: str) -> DecisionRecorded:
        stream = context.key(key)
        record = known_decision(key, stream)
        guard_owner(context.author, key, owner_of(stream))
        if stream.status != "active":
            raise PreconditionFailed(f"{key} is {stream.status}, so it conflicts with nothing; see decision.history")
        if record.one_off or stream.redacted:
            what = "was redacted" if stream.redacted else "is a one-off case"
            raise PreconditionFailed(f"{key} {what}, so it conflicts with nothing")
        if self.seen is not None and stream.moved_at > self.seen:
            raise PreconditionFailed(
                f"{key} has a newer record than at position {self.seen}; read it, then settle the conflict",
                latest_record_id=record.record_id,
            )
        return record

    def _rejected(self, context: CommandContext) -> Proposed:
        proposed = context.event_of(self.proposal_id)
        if not isinstance(proposed, Proposed) or proposed.one_off:
            raise NotFound(f"proposal_id {self.proposal_id!r} proposes no standing decision in this namespace")
        if (status := context.key(proposed.memory_key).proposals[self.proposal_id].status) != "rejected":
            raise PreconditionFailed(f"this proposal is {status}, and only a rejected one can be in a conflict")
        return proposed

    def _emit(self, context: CommandContext, record: DecisionRecorded, other: DecisionRecorded | Proposed) -> None:
        """A verdict on a person's record is that person's, on both sides, so that their erasure takes its reason."""
        context.emit_about(
            ConflictSettled,
            record,
            user_id=first_person(record.user_id, other.user_id, context.author.user_id),
            other_key=other.memory_key,
            other_record_id=other.record_id,
            other_origin=(isinstance(other, DecisionRecorded) and other.origin) or other.position,
            confirmed=self.verdict == "confirmed",
            reason=self.reason,
        )
