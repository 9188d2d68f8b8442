"""Proposals. One lies in its key's stream, and changes nothing until it is accepted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from . import keys
from .commands import Command, CommandContext, Quotation, guard_expected, guard_new_text, guard_seen
from .errors import AuthInsufficient, NotFound, PreconditionFailed
from .events import DecisionContent, ProposalAccepted, ProposalRejected, ProposalWithdrawn, Proposed
from .outcomes import known_decision
from .ownership import following_on, guard_owner, is_out_of_reach, may_see, owner_of
from .references import SkippedLink, as_seen_at, free_key, keys_named, resolve
from .repeats import fingerprint, says_the_same
from .revisions import Amend
from .rights import guard_claims, wrote
from .rules import Trial
from .streams import ProposalState, StreamState
from .succession import RecordResult, kept_when_left_out, retires_decided, unwritten, write_record
from .values import NOBODY, Author, ProposalStatus


class ProposalResult(TypedDict):
    proposal_id: str
    memory_key: str
    status: ProposalStatus


class ProposeResult(ProposalResult):
    created: bool
    skipped_links: list[SkippedLink]
    rejected_because: NotRequired[str]


@dataclass(frozen=True, slots=True)
class Propose(Command):
    key: str
    content: DecisionContent
    expected_record_id: str | None = None
    left_out: tuple[str, ...] = ()
    key_is_derived: bool = False
    amends: tuple[str, ...] = ()
    trials: tuple[Trial, ...] = ()

    def keys_read(self) -> Sequence[str]:
        return keys_named(self.key, self.content)

    def decide(self, context: CommandContext) -> ProposeResult:
        key = free_key(context, self.key, self.content) if self.key_is_derived else self.key
        author, stream = context.author, context.key(key)
        guard_claims(author, self.content)
        guard_owner(author, key, owner_of(stream), is_deliberate=self.expected_record_id is not None)
        guard_expected(stream, self.expected_record_id)
        if self.amends:
            known_decision(key, stream)
        kept = kept_when_left_out(stream, () if self.amends else self.left_out, author.user_id)
        content = self.content.model_copy(update=kept.fields)
        if same := _repeated(author, stream, content):
            return _repeat(context, same)
        guard_new_text(context, stream, content, self.expected_record_id)
        references = resolve(context, key, content)
        own = {"memory_key": key, "record_id": context.next_record_id, "keeps": tuple(kept.fields)}
        own |= {"amends": self.amends, "trials": self.trials}
        inherited = following_on(author, content, [stream, *references.superseded])
        subject = {"subject": references.subject} if references.subject else {}
        proposed = context.emit(Proposed, vars(content) | own | inherited | subject)
        return {**_result(proposed, "open"), "created": True, "skipped_links": references.skipped}


def _repeated(author: Author, stream: StreamState, content: DecisionContent) -> ProposalState | None:
    """A rejection holds. An acceptance does while the key has not moved on, and a withdrawal does not."""
    accepted = stream.decision.proposal_id if stream.decision and stream.status == "active" else ""
    content = content.model_copy(update=following_on(author, content, [stream]))
    for state in reversed(stream.proposals_saying.get(fingerprint(content), ())):
        proposed = state.proposed
        if (
            (state.status in ("open", "rejected") or proposed.record_id == accepted)
            and not proposed.redacted
            and may_see(author.user_id, proposed.user_id)
            and says_the_same(content, proposed, apart_from=("subject", "user_id"))
            and proposed.subject in keys.spellings(content.subject)
        ):
            return state
    return None


def _repeat(context: CommandContext, same: ProposalState) -> ProposeResult:
    result: ProposeResult = {**_result(same.proposed, same.status), "created": False, "skipped_links": []}
    if same.status != "open":
        context.warn(f"still_{same.status}", f"this repeats a proposal that was {same.status}, and it stays so")
    if same.status == "rejected" and same.closed_by:
        context.quotation = Quotation(same.proposed.record_id, {"rejected_because": ""})
        result["rejected_because"] = same.closed_by.reason
    return result


@dataclass(frozen=True, slots=True)
class _AboutProposal(Command):
    proposal_id: str

    def keys_read(self) -> Sequence[str]:
        return ()

    def _open(self, context: CommandContext) -> tuple[StreamState, Proposed]:
        proposed = context.event_of(self.proposal_id)
        if not isinstance(proposed, Proposed) or is_out_of_reach(context.author, proposed.user_id):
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
        guard_seen(context, self.seen)
        references = as_seen_at(context, resolve(context, stream.key, proposed), proposed.position)
        affected = [stream, *references.superseded]
        self._guard_unmoved(proposed, affected)
        if proposed.amends:
            return self._amend(context, stream, proposed)
        for_whom = context.author._replace(user_id=proposed.user_id)
        for it in affected:
            guard_owner(for_whom, it.key, owner_of(it), is_deliberate=self.expected_record_id is not None)
        # A case stays that person's, and a decision for everyone stays everyone's, whoever asked for the change.
        is_everyones = stream.standing and not stream.redacted and owner_of(stream) == NOBODY and not proposed.one_off
        origin = {
            "proposal_id": self.proposal_id,
            "proposed_by": proposed.agent,
            "accepted_by": context.author.name,
            "user_id": NOBODY if is_everyones else proposed.user_id,
            "session_id": NOBODY,
            "stage": "decided" if any(retires_decided(proposed, it) for it in affected) else proposed.stage,
        }
        kept = kept_when_left_out(stream, proposed.keeps, proposed.user_id)
        _, result = write_record(context, stream.key, vars(proposed.content) | origin, references, kept=kept)
        context.emit(ProposalAccepted, _about(proposed, self.reason))
        result["proposal_id"] = self.proposal_id
        return result

    def _amend(self, context: CommandContext, stream: StreamState, proposed: Proposed) -> RecordResult:
        amended = Amend(stream.key, {name: getattr(proposed, name) for name in proposed.amends}).decide(context)
        context.emit(ProposalAccepted, _about(proposed, self.reason))
        return {**unwritten(stream.key, amended["record_id"]), "proposal_id": self.proposal_id}

    def _guard_unmoved(self, proposed: Proposed, streams: list[StreamState]) -> None:
        """Of its own key and of those that it supersedes, the caller must have seen each that has moved."""
        latest = {stream.key: stream.latest.record_id for stream in streams if stream.latest}
        if self.expected_record_id not in (None, *latest.values()):
            guard_expected(streams[0], self.expected_record_id)
        for stream in streams:
            known = proposed.position if self.seen is None else self.seen
            if stream.moved_at > known and (self.seen is not None or self.expected_record_id != latest[stream.key]):
                raise PreconditionFailed(
                    f"{stream.key} has changed since this was {'proposed' if self.seen is None else 'shown'}; read it, "
                    f"and to accept all the same give expected_record_id {latest[stream.key]}",
                    latest_record_id=latest[stream.key],
                )
            # An amendment leaves the record's id as it was, so only a position shows that someone has read it.
            if stream.amended_at > max(known, stream.moved_at):
                raise PreconditionFailed(
                    f"{stream.key} was amended at position {stream.amended_at}, and accepting could undo that; "
                    "read it, and to accept all the same give that position as seen",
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
