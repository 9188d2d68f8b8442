"""Checking the log in the database: against its hashes, its checkpoints and its own index columns."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from ...domain import keys
from ...domain.serialization import SEPARATOR
from ...formats.audit.checker import Anchor, Covered, Finding, LogChecker
from ...formats.audit.checkpoints import VerifierKey
from ...formats.audit.leaves import parse_object
from ...formats.audit.trust import Trust
from ...projections.engine.positions import positions_of
from ...projections.proofs.keyfile import PINNED_KEY
from ...projections.proofs.signing import genuine
from ...projections.proofs.tree import Tree
from ...projections.proofs.view import ProofsView
from ...store.database import Row, Session
from ...store.mapper import Entry, UnreadableEvent, to_event
from ...store.settings import get_setting
from .snapshot import Snapshot

_PAGE = 1000
_BEFORE_ALL = -(2**63)  # a row that was put in by hand may have any position

_SPACES = """
SELECT space, h.org, h.namespace, h.position, h.at, h.notification_id
FROM (SELECT space FROM decisis.heads UNION SELECT space FROM decisis.events
      UNION SELECT space FROM decisis.checkpoints {more}) known LEFT JOIN decisis.heads h USING (space)
ORDER BY h.org, h.namespace, space
"""

# Postgres does the counting, since a count for each stream would not fit in memory here.
_FIRST_OUT_OF_ORDER = """
SELECT min(position) FROM (
    SELECT position, originator_version <> row_number() OVER (PARTITION BY originator_id ORDER BY position)
                     OR notification_id < lag(notification_id) OVER (ORDER BY position) AS wrong
    FROM decisis.events WHERE space = %s
) numbered WHERE wrong
"""


def pinned_key(session: Session) -> VerifierKey | None:
    pinned = get_setting(session, PINNED_KEY)
    try:
        return None if pinned is None else VerifierKey.parse(pinned)
    except ValueError as error:
        raise Finding(f"the pinned key was changed: {error}") from None


def check_log(snapshot: Snapshot, trust: Trust, advance: Callable[[int], None]) -> list[Covered]:
    proofs = snapshot.instances.get(ProofsView.name)
    if proofs and "tree" not in snapshot.tables_in(proofs.schema):
        proofs = None  # comparing the views reports it
    more = f"UNION SELECT space FROM {proofs.schema}.tree" if proofs else ""
    hashed = positions_of(snapshot.session, proofs) if proofs else {}
    covered: list[Covered] = []
    for head in snapshot.session.rows(_SPACES.format(more=more)):
        tree = proofs and Tree(snapshot.session, proofs.schema, head["space"])
        check = _NamespaceCheck(snapshot, head, trust, tree, hashed.get(head["space"], 0))
        covered.append(check.run(advance))
    trust.conclude(pinned_key(snapshot.session), covered)
    return covered


class _NamespaceCheck:
    def __init__(self, snapshot: Snapshot, head: Row, trust: Trust, tree: Tree | None, hashed_to: int) -> None:
        self._log, self._session, self._space = snapshot.log, snapshot.session, head["space"]
        self._head, self._tree, self._hashed_to = head, tree, hashed_to
        self._names = self._find_names()
        anchors = self._stored_checkpoints(), trust.anchors(*self._names)
        self._checker = LogChecker(*self._names, *anchors, hashes_from="the table tree of the view proofs")
        self._out_of_order = self._session.value(_FIRST_OUT_OF_ORDER, [self._space])

    def _find_names(self) -> tuple[str, str]:
        org, namespace = self._head["org"], self._head["namespace"]
        if org is not None and keys.space_id(org, namespace) == self._space:
            return org, namespace
        for entry in self._log.space_page(self._session, self._space, _BEFORE_ALL, 1):
            with suppress(UnreadableEvent):
                event = to_event(entry)
                problem = "its row of decisis.heads is missing or was changed, or the event was moved"
                where = f"{event.org}/{event.namespace}, position {event.position}"
                raise Finding(f"{where}: {problem}", event.position)
        raise Finding(f"the namespace with id {self._space}, position 1: its name and its events are gone", 1)

    def _stored_checkpoints(self) -> Iterator[Anchor]:
        key, size = pinned_key(self._session), _BEFORE_ALL
        query = "SELECT size, note FROM decisis.checkpoints WHERE space = %s AND size > %s::bigint ORDER BY size"
        while rows := self._session.rows(f"{query} LIMIT {_PAGE}", [self._space, size]):
            for row in rows:
                size = row["size"]
                called = f"the stored checkpoint of size {size}"
                checkpoint = key and genuine(row["note"], *self._names, size, key)
                if not checkpoint:
                    raise Finding(f"{'/'.join(self._names)}: {called} is not one that the pinned key signed")
                yield Anchor(checkpoint, called)

    def run(self, advance: Callable[[int], None]) -> Covered:
        last: Entry | None = None
        while page := self._log.space_page(self._session, self._space, last.position if last else _BEFORE_ALL, _PAGE):
            first = self._checker.size + 1
            hashes = self._tree.leaf_hashes(first, first + len(page)) if self._tree else {}
            for last in page:
                self._take(last, hashes.get(self._checker.size + 1))
            advance(len(page))
        self._check_end(last)
        return self._checker.finish()

    def _take(self, entry: Entry, known_hash: bytes | None) -> None:
        checker = self._checker
        structure, separator, text = entry.state.partition(SEPARATOR)
        try:
            fields = parse_object(structure)
        except ValueError as error:
            raise checker.finding(f"the event cannot be read: {error}") from None
        checker.take(fields, text if separator else None, known_hash)
        if problem := self._fault_in_row(entry, known_hash):
            raise checker.finding(problem, checker.size)

    def _fault_in_row(self, entry: Entry, known_hash: bytes | None) -> str | None:
        if known_hash is None and self._checker.size <= self._hashed_to:
            return "the table tree of the view proofs has no row for the event: it was added, or the row removed"
        if self._checker.size > self._head["position"]:
            return f"the event was added: decisis.heads ends at position {self._head['position']}"
        try:
            event = to_event(entry)
        except UnreadableEvent as error:
            return str(error)
        for column, stored, stated in (
            ("position", entry.position, event.position),
            ("originator_id", entry.originator_id, event.stream_id),
            ("topic", entry.topic, event.topic),
            ("at", entry.at, event.at),
        ):
            if stored != stated:
                return f"the column {column} of decisis.events does not match the event"
        if entry.position == self._out_of_order:
            return "the column originator_version or notification_id of decisis.events is out of order"
        return None

    def _check_end(self, last: Entry | None) -> None:
        checker, head = self._checker, self._head
        hashed = self._tree.size() if self._tree else 0
        for witness, size in (
            ("decisis.heads", head["position"]),
            ("the table tree of the view proofs", hashed),
        ):
            if size > checker.size:
                raise checker.finding(f"the event is missing; {witness} goes up to position {size}")
        if last is None or (head["at"], head["notification_id"]) != (last.at, last.id):
            raise checker.finding("the namespace's row of decisis.heads does not match this event", checker.size)
