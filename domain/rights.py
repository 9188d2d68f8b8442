"""What a proposer may do: settle new questions and change its own work, and propose the rest."""

from .errors import AuthInsufficient
from .events import DecisionContent, DecisionRecorded, Event
from .streams import StreamState
from .values import NOBODY, Author, Provenance


def wrote(author: Author, event: Event) -> bool:
    """A token that is bound to no agent can claim any name, so it owns only what it wrote itself."""
    if event.agent != author.agent or (author.agent == NOBODY and not author.token_id):
        return False
    return author.agent_is_bound or event.token_id == author.token_id


def made(author: Author, record: Event) -> bool:
    if isinstance(record, DecisionRecorded) and (record.proposal_id or record.decision_maker != author.agent):
        return False
    return wrote(author, record) and not (isinstance(record, Provenance) and record.producer == "human")


def may_change(author: Author, stream: StreamState) -> bool:
    """Bringing back what another has retired, or undoing their amendment, is a change of their work too."""
    if not author.is_proposer or stream.latest is None:
        return True
    if stream.redacted:  # who decided went with the text, and only an erasure leaves the key open
        return stream.lost_records[stream.latest.record_id] is not None
    amendments = [it for _, it in stream.amendments_of(stream.decision)] if stream.decision else []
    later = filter(None, [stream.retired_by, *amendments])
    return made(author, stream.latest) and all(wrote(author, it) for it in later)


def guard_overwrite(author: Author, stream: StreamState) -> None:
    """Proposers keep facts up to date among themselves, but replace nobody else's."""
    written = [it for it in (stream.latest, stream.retired_by) if it]
    if not all(it.by_proposer for it in written):
        guard_change(author, stream, "overwrite")


def guard_change(author: Author, stream: StreamState, verb: str) -> None:
    if not may_change(author, stream):
        raise not_yours(verb, stream.key)


def not_yours(verb: str, key: str) -> AuthInsufficient:
    return AuthInsufficient(
        f"a proposer cannot {verb} {key}, which is another's; use decision.propose, or ask someone with the role writer"
    )


def guard_claims(author: Author, content: Provenance) -> None:
    if not author.is_proposer:
        return
    claims = {
        "producer": content.producer == "human",
        "grade": content.grade == "verified",
        "decision_maker": isinstance(content, DecisionContent) and content.decision_maker != author.agent,
    }
    if claimed := [name for name, is_claimed in claims.items() if is_claimed]:
        raise AuthInsufficient(
            f"a proposer cannot say that someone else decided or verified this; leave {' and '.join(claimed)} out"
        )
