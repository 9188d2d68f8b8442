"""Reading an export. Every line goes through the checker, so there is no unchecked way to read one."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import orjson

from ...domain.errors import PreconditionFailed, ValidationFailed
from ...domain.serialization import SEPARATOR
from . import bundle
from .checker import Anchor, Covered, Finding, LogChecker
from .checkpoints import UNNAMED_LEDGER, Checkpoint, VerifierKey
from .export import FORMAT, VERSION, Header
from .leaves import Fields, canonical
from .lines import Lines, typed
from .trust import Trust

_EVENT_FIELDS = {"event", "text", "leaf_hash"}


class Exported(NamedTuple):
    structure: Fields
    text: bytes | None

    @property
    def state(self) -> bytes:
        """As the log stores it."""
        return orjson.dumps(self.structure) + (SEPARATOR + self.text if self.text else b"")


class ExportReader:
    """Raises a Finding at the first fault. An event is vouched for only once `events` has run out."""

    def __init__(self, file: BinaryIO | Lines, trust: Trust | None = None) -> None:
        self.covered: list[Covered] = []
        self.ledger_name = UNNAMED_LEDGER  # as the checkpoints read so far give it
        self._trust = trust or Trust()
        self._lines = file if isinstance(file, Lines) else Lines(file)
        self.header, self.key = self._read_header()
        self.notes = self._trust.weigh(self.key)

    def check(self, on_progress: Callable[[], None] = lambda: None) -> None:
        for count, _ in enumerate(self.events()):
            if not count % 1000:
                on_progress()

    def events(self) -> Iterator[Exported]:
        checker: LogChecker | None = None
        signed_size = 0
        seen: set[tuple[str, str]] = set()
        while True:
            try:
                line = self._lines.next()
                if line is None:
                    break
                if "checkpoint" in line:
                    if checker:
                        self.covered.append(checker.finish())
                        checker = None  # a fault in this line is not that namespace's
                    checker, signed_size = self._begin_namespace(line, seen)
                    continue
                if checker is None:
                    raise ValueError("a namespace's checkpoint must come before its events")
                exported, known_hash = _event_in(line)
            except (ValueError, RecursionError) as error:
                problem = f"line {self._lines.number} cannot be read: {error}"
                raise (checker.finding(problem) if checker else Finding(problem)) from None
            if checker.size == signed_size:
                raise checker.finding("the event was added: the export's checkpoint ends before it")
            checker.take(*exported, known_hash)
            yield exported
        if checker:
            self.covered.append(checker.finish())
        if len(seen) != self.header.namespaces:
            raise Finding(f"the header counts {self.header.namespaces} namespaces, and the file has {len(seen)}")
        self._trust.conclude(self.key, self.covered)

    def _read_header(self) -> tuple[Header, VerifierKey]:
        line = self._lines.header
        if line.get("format") == bundle.FORMAT:
            raise ValidationFailed("this is an evidence bundle, which is only part of a log; give a whole export")
        if line.get("format") != FORMAT or type(line.get("version")) is not int or line["version"] < 1:
            raise ValidationFailed(
                "the file has no export header; give one that `decisis export` wrote, or a bundle of `decisis audit`, "
                "still in UTF-8. A page or a CSV file holds no proofs"
            )
        if line["version"] > VERSION:
            raise PreconditionFailed(
                f"this export has format {line['version']}, written by a newer Decisis; "
                f"this release reads up to format {VERSION}, so upgrade it"
            )
        try:
            header = Header(*typed(line, verifier_key=str, tokens_required=bool, namespaces=int))
            if header.namespaces < 1:  # else a header alone, which nothing signs, would pass with any --key
                raise ValueError("it counts no namespace, and even an empty ledger's export has one")
            return header, VerifierKey.parse(header.verifier_key)
        except ValueError as error:
            raise Finding(f"the header was changed: {error}") from None

    def _begin_namespace(self, line: Fields, seen: set[tuple[str, str]]) -> tuple[LogChecker, int]:
        org, namespace, note = typed(line, org=str, namespace=str, checkpoint=str)
        if len(line) != 3:
            raise ValueError("a checkpoint's line has org, namespace and checkpoint, and no more")
        if (org, namespace) in seen:
            raise Finding(f"{org}/{namespace} is in the file twice")
        seen.add((org, namespace))
        checkpoint = Checkpoint.parse(note)
        if not checkpoint.is_signed_by(self.key):
            raise Finding(f"{org}/{namespace}: the export's checkpoint is not signed by the export's key")
        self.ledger_name = checkpoint.ledger
        anchors = self._trust.anchors(org, namespace), [Anchor(checkpoint, "the export's checkpoint")]
        return LogChecker(org, namespace, *anchors, hashes_from="the export"), checkpoint.size


def _event_in(line: Fields) -> tuple[Exported, bytes]:
    structure, hashed = typed(line, event=dict, leaf_hash=str)
    if not line.keys() <= _EVENT_FIELDS:
        raise ValueError("an event's line has event, text and leaf_hash, and no more")
    text = canonical(line["text"]) if "text" in line else None
    return Exported(structure, text), b64decode(hashed, validate=True)
