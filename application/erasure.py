"""Erasing a person or a subject. It reads the log itself, a page at a time, so no view's lag can hide an event."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, cast

import orjson

from ..contract.redaction import EraseAnswer, ErasedRow, EraseRequest, RemainingRow
from ..domain.errors import LedgerError
from ..domain.events import Amended, DecisionRecorded, Event, Redacted, Reverted
from ..domain.ownership import belongs_to
from ..domain.redaction import Erase
from ..domain.values import NOBODY, Value
from ..store.mapper import Entry, to_event
from ..store.submissions import CommandEnvelope, Submission
from .registry import RequestContext

_PAGE = 500
_COMMAND_BYTES = 1_000
_NOT_OF_A_PERSON = {"org", "namespace", "at", "position", "record_id", "previous_record_id", "signed"}


class Erasure:
    def __init__(self, context: RequestContext, request: EraseRequest, subject: str, head: int) -> None:
        self._context, self._request, self._subject, self._head = context, request, subject, head
        self.last_erased = 0  # the position of the latest event that lost its text, or would
        self._identifier = request.of_user_id or subject
        # The id counts only as a whole, or user-1 would be found in user-10.
        whole_id = rf"(?<![^\W_]){re.escape(self._identifier.casefold())}(?![^\W_])"
        self._mention = re.compile("|".join([whole_id, *(re.escape(it.casefold()) for it in request.mentioning)]))
        self._clues = [_as_stored(it) for it in (self._identifier, *request.mentioning)]
        self._going: set[int] = set()  # positions that lose their text, and that the scan has yet to pass
        self._case_streams: set[str] = set()
        self._amended: dict[str, list[dict[str, Any]]] = {}  # the texts of their amendments, by stream
        self._erased: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._removable: list[RemainingRow] = []
        self._signed: list[RemainingRow] = []
        self._answer = EraseAnswer(
            dry_run=request.dry_run,
            position=head,
            redacted=0,
            erased=[],
            remaining=0,
            remains=[],
            signed_identity=0,
            truncated=False,
        )

    def run(self) -> EraseAnswer:
        for page in self._pages():
            matter = map(to_event, filter(self._may_matter, page))  # lazily, since one event decides on the next
            events = [(event, self._is_theirs(event)) for event in matter]
            self._erase([event for event, is_theirs in events if is_theirs])
            for event, _ in events:
                self._note_what_remains(event)
            self._going = {position for position in self._going if position > page[-1].position}
        answer = self._answer
        answer.erased = [ErasedRow(memory_key=key, run_id=run, positions=at) for (key, run), at in self._erased.items()]
        answer.remains = [*self._removable, *self._signed][: self._request.limit]
        answer.truncated |= len(answer.remains) < answer.remaining
        return answer

    def _pages(self) -> Iterator[list[Entry]]:
        ledger, after = self._context.ledger, 0
        while after < self._head:
            with ledger.database.session() as session:
                page = ledger.log.space_page(session, self._context.space, after, min(_PAGE, self._head - after))
            yield page
            after = page[-1].position

    def _is_theirs(self, event: Event) -> bool:
        """Earlier releases stored an override or a correction of a person's case with no user_id."""
        is_theirs = belongs_to(event, self._request.of_user_id, self._subject)
        if is_theirs and isinstance(event, Amended):
            self._amended.setdefault(event.stream_id, []).append(event.text)
        if isinstance(event, DecisionRecorded):
            is_theirs |= event.user_id == NOBODY and event.stream_id in self._case_streams
            if is_theirs and event.one_off:
                self._case_streams.add(event.stream_id)
            elif not is_theirs:
                self._case_streams.discard(event.stream_id)
        return is_theirs

    def _may_matter(self, entry: Entry) -> bool:
        if entry.originator_id in self._case_streams or entry.originator_id in self._amended:
            return True
        stored = entry.state.decode().casefold()
        return any(clue in stored for clue in self._clues)

    def _erase(self, events: Sequence[Event]) -> None:
        by_stream: dict[tuple[str, str], list[int]] = defaultdict(list)
        for event in events:
            if event.has_text and event.position not in self._going:
                run_id = "" if event.memory_key else getattr(event, "run_id", "")
                by_stream[event.memory_key, run_id].append(event.position)
        if not by_stream:
            return
        author, request = self._context.author, self._request
        if author.user_id == request.of_user_id:
            author = author._replace(user_id=NOBODY)
        commands = [Erase(request.reason, key, run, tuple(at), request.dry_run) for (key, run), at in by_stream.items()]
        envelopes = [CommandEnvelope(command, author, _COMMAND_BYTES + len(request.reason)) for command in commands]
        done = self._context.ledger.submit(Submission(envelopes, None, is_batch=True)).result()
        for stream, result in zip(by_stream, done.results, strict=True):
            if isinstance(result, LedgerError):
                raise result
            self._answer.position = max(self._answer.position, result["position"])
            self._note_erased(stream, [at for at in result["positions"] if at not in self._going])

    def _note_erased(self, stream: tuple[str, str], positions: list[int]) -> None:
        self._going.update(positions)
        self.last_erased = max([self.last_erased, *positions])
        self._answer.redacted += len(positions)
        if stream in self._erased or len(self._erased) < self._request.limit:
            self._erased[stream] += positions
        else:
            self._answer.truncated = True

    def _note_what_remains(self, event: Event) -> None:
        text = event.text
        fields = {name: it for name, it in vars(event).items() if name not in _NOT_OF_A_PERSON and self._mentions(it)}
        if isinstance(event, Reverted):  # release 0.1 copied amendments into the record that it restored
            theirs = self._amended.get(event.stream_id, ())
            fields |= {name: it for name, it in text.items() if any(it == said.get(name) for said in theirs)}
        removable = [] if event.position in self._going else sorted(fields.keys() & text.keys())
        signed = sorted(fields.keys() - text.keys())
        if isinstance(event, Redacted):  # no redaction takes another's reason
            removable, signed = [], sorted(fields)
        if not (removable or signed):
            return
        self._answer.remaining += 1
        self._answer.signed_identity += "user_id" in event.signed and "user_id" in signed
        rows = self._removable if removable else self._signed
        if len(rows) < self._request.limit:
            own = {"type": event.topic, "text_fields": removable, "signed_fields": signed}
            rows.append(RemainingRow.model_validate(vars(event) | own))

    def _mentions(self, value: object) -> bool:
        return any(self._mention.search(text.casefold()) for text in _texts_in(value))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):  # attributes, in which a number may be someone's id
        yield from map(str, chain.from_iterable(cast(dict[str, Any], value).items()))
    elif isinstance(value, (tuple, Value)):  # a Value iterates as pairs of name and value
        for item in cast(Iterable[Any], value):
            yield from _texts_in(item[1] if isinstance(value, Value) else item)


def _as_stored(text: str) -> str:
    """As it stands in stored JSON, in one letter case."""
    return orjson.dumps(text).decode()[1:-1].casefold()
