"""Whether two records belong to one case. Evidence about one person must not show another's."""

from typing import NamedTuple


class Party(NamedTuple):
    """What a record says of whom it concerns. An empty `user_id` or `subject` says nothing."""

    key: str
    kind: str
    agent: str
    category: str
    user_id: str
    subject: str
    one_off: bool


def continues_case(record: Party, case: Party) -> bool:
    """It names the same person or subject and no other, or has the key that a single case was given."""
    shares = any(its and its == ours for its, ours in _names(record, case))
    return not _names_another(record, case) and (shares or (case.one_off and record.key == case.key))


def is_another_case(premise: Party, case: Party, *, user_has_cases: bool) -> bool:
    """A policy also has a `user_id`, its author's, so another name alone does not make a premise a case."""
    if continues_case(premise, case):
        return False
    # Where cases are marked as such, what is not marked is no case.
    is_peer = not case.one_off and (premise.kind, premise.agent, premise.category) == (
        case.kind,
        case.agent,
        case.category,
    )
    is_a_customers = user_has_cases and premise.user_id != case.user_id
    return premise.one_off or is_a_customers or (is_peer and _names_another(premise, case))


def _names(record: Party, case: Party) -> tuple[tuple[str, str], ...]:
    return (record.user_id, case.user_id), (record.subject, case.subject)


def _names_another(record: Party, case: Party) -> bool:
    return any(its and its != ours for its, ours in _names(record, case))
