"""Proposals. One lies in its key's stream, and changes nothing until it is accepted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from . import keys
from .commands import Command, CommandContext, guard_new_text, guard_write
from .errors import AuthInsufficient, NotFound, PreconditionFailed
from .events import DecisionContent, ProposalAccepted, ProposalRejected, ProposalWithdrawn, Proposed
from .references import SkippedLink, keys_named, resolve
from .repeats import says_the_same
from .rights import guard_claims, wrote
from .streams import ProposalState, StreamState
from .succession import RecordResult, with_kept, write_record
from .values import ProposalStatus


class ProposalResult(TypedDict):
    proposal_id: str
    memory_key: str
    status: ProposalStatus


class ProposeResult(ProposalResult):
    created: bool
    skipped_links: list[SkippedLink]


@dataclass(frozen=True, slots=True)
class Propose(Command):
    key: str
    content: DecisionContent
    expected_record_id: str | None = None
    left_out: tuple[str, ...] = ()

    def keys_read(self) -> Sequence[str]:
        return keys_named(self.key, self.content)

    def decide(self, context: CommandContext) -> ProposeResult:
        stream = context.key(self.key)
        return replace(self, content=with_kept(self.content, stream, self.left_out))._decide(context, stream)

    def _decide(self, context: CommandContext, stream: StreamState) -> ProposeResult:
        guard_claims(context.author, self.content)
        guard_write(stream, self.expected_record_id)
        if same := self._repeated(stream):
            if same.status != "open":
                context.warn(f"still_{same.status}", f"this repeats a proposal that was {same.status}, and it stays so")
            return {**_result(same.proposed, same.status), "created": False, "skipped_links": []}
        guard_new_text(stream, self.content, self.expected_record_id)
        references = resolve(context, self.key, self.content)
        identity = {"memory_key": self.key, "record_id": context.next_record_id}
        proposed = context.emit(Proposed, vars(self.content) | identity | {"subject": references.subject})
        return {**_result(proposed, "open"), "created": True, "skipped_links": references.skipped}

    def _repeated(self, stream: StreamState) -> ProposalState | None:
        """A rejection holds. An acceptance does while the key has not moved on, and a withdrawal does not."""
        accepted = stream.decision.proposal_id if stream.decision and stream.status == "active" else ""
        for proposal_id, state in reversed(stream.proposals.items()):
            holds = state.status in ("open", "rejected") or proposal_id == accepted
            if (
                holds
                and state.proposed.position not in stream.redactions
                and says_the_same(self.content, state.proposed, apart_from=("subject",))
                and state.proposed.subject in keys.spellings(self.content.subject)
            ):
                return state
        return None


@dataclass(frozen=True, slots=True)
class _AboutProposal(Command):
    proposal_id: str

    def keys_read(self) -> Sequence[str]:
        return ()

    def _open(self, context: CommandContext) -> tuple[StreamState, Proposed]:
        proposed = context.event_of(self.proposal_id)
        if not isinstance(proposed, Proposed):
            raise NotFound(f"proposal_id {self.proposal_id!r} is not in this namespace; see decision.proposals")
        stream = context.key(proposed.memory_key)
        if (status := stream.proposals[self.proposal_id].status) != "open":
            raise PreconditionFailed(f"this proposal was {status} already; decision.proposals lists the open ones")
        return stream, proposed


@dataclass(frozen=True, slots=True)
class Accept(_AboutProposal):
    copies_text = True

    expected_record_id: str | None = None
    seen: int | None = None
    reason: str = ""

    def decide(self, context: CommandContext) -> RecordResult:
        stream, proposed = self._open(context)
        if proposed.position in stream.redactions:
            raise PreconditionFailed("this proposal was redacted, so nothing is left to record; reject it")
        references = resolve(context, stream.key, proposed)
        self._guard_unmoved(proposed, [stream, *references.superseded])
        origin = {
            "proposal_id": self.proposal_id,
            "proposed_by": proposed.agent,
            "accepted_by": context.author.name,
            "user_id": proposed.user_id,  # it stays that person's case
        }
        _, result = write_record(context, stream.key, vars(proposed.content) | origin, references)
        context.emit(ProposalAccepted, _about(proposed, self.reason))
        result["proposal_id"] = self.proposal_id
        return result

    def _guard_unmoved(self, proposed: Proposed, streams: list[StreamState]) -> None:
        """Of its own key and of those that it supersedes, the caller must have seen each that has moved."""
        latest = {stream.key: stream.latest.record_id for stream in streams if stream.latest}
        if self.expected_record_id not in (None, *latest.values()):
            guard_write(streams[0], self.expected_record_id)
        for stream in streams:
            known = proposed.position if self.seen is None else self.seen
            if stream.moved_at > known and (self.seen is not None or self.expected_record_id != latest[stream.key]):
                raise PreconditionFailed(
                    f"{stream.key} has changed since this was {'proposed' if self.seen is None else 'shown'}; read it, "
                    f"and to accept all the same give expected_record_id {latest[stream.key]}",
                    latest_record_id=latest[stream.key],
                )


@dataclass(frozen=True, slots=True)
class Reject(_AboutProposal):
    reason: str

    def decide(self, context: CommandContext) -> ProposalResult:
        _, proposed = self._open(context)
        return _result(proposed, context.emit(ProposalRejected, _about(proposed, self.reason)).status)


@dataclass(frozen=True, slots=True)
class Withdraw(_AboutProposal):
    reason: str = ""

    def decide(self, context: CommandContext) -> ProposalResult:
        _, proposed = self._open(context)
        if context.author.is_proposer and not wrote(context.author, proposed):
            raise AuthInsufficient("a proposer can withdraw only its own proposals")
        return _result(proposed, context.emit(ProposalWithdrawn, _about(proposed, self.reason)).status)


def _about(proposed: Proposed, reason: str) -> dict[str, str]:
    return {"memory_key": proposed.memory_key, "record_id": proposed.record_id, "reason": reason}


def _result(proposed: Proposed, status: ProposalStatus) -> ProposalResult:
    return {"proposal_id": proposed.record_id, "memory_key": proposed.memory_key, "status": status}
