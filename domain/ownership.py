"""Whose record it is. Writes, reads, evidence, erasure and tokens all go by this module.

A record with a `user_id` is that person's. A record with none is everyone's. Who acted plays no part.
"""

import re
from typing import NamedTuple

from .errors import PreconditionFailed
from .events import DecisionContent, Event, Linked
from .streams import StreamState
from .values import NOBODY, Author

_FAMILY = re.compile(r".*[:/]|.*?(?=\d)")


def may_see(reader: str, owner: str | None) -> bool:
    """A reader who names nobody sees everything."""
    return reader == NOBODY or owner in (None, "", NOBODY, reader)


def may_see_sql(alias: str) -> str:
    """`may_see` for a view's row, with the reader in the parameter `person`."""
    return f"(%(person)s::text = '{NOBODY}' OR coalesce({alias}.user_id, %(person)s) = %(person)s)"


def owner_of(stream: StreamState) -> str:
    return stream.latest.user_id if stream.latest and not stream.redacted else NOBODY


def first_person(*user_ids: str) -> str:
    """Whose an event is that concerns several records, each of which may be everyone's."""
    return next((it for it in user_ids if it != NOBODY), NOBODY)


def is_out_of_reach(author: Author, owner: str) -> bool:
    """A token that is bound to a user cannot name another person's record in any way."""
    return author.user_is_bound and not may_see(author.user_id, owner)


def guard_owner(author: Author, key: str, owner: str, *, is_deliberate: bool = False) -> None:
    """Refuses a write for one person that would touch a record for another."""
    if is_out_of_reach(author, owner) or not (is_deliberate or may_see(author.user_id, owner)):
        raise _not_theirs(f"{key} holds a record for another person")


def guard_replacing(author: Author, stream: StreamState, expected_record_id: str | None) -> None:
    """A person's record in the place of everyone's would hide that from everyone else, so it is refused too."""
    owner, is_deliberate = owner_of(stream), expected_record_id is not None
    guard_owner(author, stream.key, owner, is_deliberate=is_deliberate)
    is_everyones = owner == NOBODY and stream.standing and not stream.redacted
    if is_everyones and author.user_id != NOBODY and (author.user_is_bound or not is_deliberate):
        raise _not_theirs(f"{stream.key} holds a record for everyone, and this write has a user_id")


def _not_theirs(cause: str) -> PreconditionFailed:
    return PreconditionFailed(
        f"{cause}. For a case of its own, send one_off: true or use another key. To replace that record on purpose, "
        "give expected_record_id, with a token that is bound to no user"
    )


def following_on(author: Author, content: DecisionContent, replaced: list[StreamState]) -> dict[str, object]:
    """The fields that keep an override or a correction with the person whose case it replaces.

    `replaced` begins with the record's own key. If that holds a person's case, the others have no say.
    """
    replaced = replaced[:1] if owner_of(replaced[0]) != NOBODY else replaced
    cases = [it.decision for it in replaced if it.decision]
    owners = {owner_of(it) for it in replaced if it.decision}
    if len(owners) != 1 or NOBODY in owners or author.user_id not in (NOBODY, *owners):
        return {}
    return {
        "user_id": owners.pop(),
        "one_off": content.one_off or any(case.one_off for case in cases),
        "subject": content.subject or cases[0].subject,
    }


def belongs_to(event: Event, user_id: str | None, subject: str) -> bool:
    """Whether erasing this person, or else this subject, takes the event's text."""
    if user_id:
        return event.user_id == user_id
    if isinstance(event, DecisionContent) and event.subject == subject:
        return True
    return event.memory_key == subject or (isinstance(event, Linked) and subject in (event.from_key, event.to_key))


class Party(NamedTuple):
    """What a record says of whom it concerns. An empty `user_id` or `subject` says nothing."""

    key: str
    user_id: str
    subject: str  # for a memory that decisions are about, its own key
    one_off: bool


def continues_case(record: Party, case: Party) -> bool:
    """It names the same person or subject and no other, or has the key that a single case was given."""
    names = (record.user_id, case.user_id), (record.subject, case.subject)
    if any(its and its != ours for its, ours in names):
        return False
    return any(its for its, _ in names) or (case.one_off and record.key == case.key)


def is_anothers_premise(premise: Party, case: Party) -> bool:
    """Evidence for the case leaves such a premise out."""
    if premise.user_id:
        return premise.user_id != case.user_id
    if continues_case(premise, case):
        return False
    # `customer:2` is another customer than `customer:1`, while `product:7` is no customer at all.
    peers = (name for name in (premise.subject, premise.key) if name and name != case.subject)
    return premise.one_off or bool(case.subject and any(_family(it) == _family(case.subject) for it in peers))


def _family(key: str) -> str:
    found = _FAMILY.match(key)
    return found[0] if found else ""
