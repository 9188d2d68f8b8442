"""Reading an evidence bundle. Each event is proved against the bundle's checkpoint before it is handed on."""

from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

from ...domain.errors import PreconditionFailed, ValidationFailed
from ...domain.serialization import text_digest
from .bundle import FORMAT, VERSION, WITHOUT_TEXT, Positions, Role, left_out_note
from .checker import Finding
from .checkpoints import Checkpoint, VerifierKey
from .leaves import Fields, canonical
from .lines import Lines, typed
from .merkle import EMPTY_ROOT, leaf_hash, proves_consistency, proves_inclusion
from .trust import Trust

SCOPE = (
    "The bundle proves that these events are in the log, unchanged. It does not prove that there were no others: "
    "only a whole export shows that."
)


class Proven(NamedTuple):
    role: Role
    structure: Fields
    text: Fields | None


class BundleReader:
    """Raises a Finding at the first fault. The bundle as a whole is vouched for once `events` has run out."""

    def __init__(self, lines: Lines, trust: Trust | None = None) -> None:
        self._lines, self._trust = lines, trust or Trust()
        self.roles: Counter[str] = Counter()
        self.redacted = self.unvouched = 0  # the latter lie past every kept checkpoint
        self.positions = Positions()
        self._lacking_text, self._named_by_redactions = Positions(), Positions()
        self._read_header(lines.header)
        self.notes = self._trust.weigh(self.key)
        self._unmet = list(self._trust.kept)
        self._vouched = max((anchor.checkpoint.size for anchor in self._unmet), default=0)
        self._meet(self.checkpoint.size, [])
        self._meet(0, [])

    def _read_header(self, line: Fields) -> None:
        if line.get("format") != FORMAT or type(line.get("version")) is not int or line["version"] < 1:
            raise ValidationFailed("the file is no evidence bundle; give one that `decisis audit` wrote")
        if line["version"] > VERSION:
            raise PreconditionFailed(
                f"this bundle has format {line['version']}, written by a newer Decisis; "
                f"this release reads up to format {VERSION}, so upgrade it"
            )
        try:
            self.org, self.namespace, self.filters = typed(line, org=str, namespace=str, filters=dict)
            key, note = typed(line, verifier_key=str, checkpoint=str)
            self.key, self.checkpoint = VerifierKey.parse(key), Checkpoint.parse(note)
        except ValueError as error:
            raise Finding(f"the header was changed: {error}") from None
        if not self.checkpoint.is_of(self.org, self.namespace) or not self.checkpoint.is_signed_by(self.key):
            raise Finding("the bundle's checkpoint is not one that its key signed for its namespace")

    def check(self, on_progress: Callable[[], None] = lambda: None) -> None:
        for count, _ in enumerate(self.events()):
            if not count % 1000:
                on_progress()

    def events(self) -> Iterator[Proven]:
        while True:
            try:
                line = self._lines.next()
                if line is None:
                    raise Finding("the bundle was cut short: its last line, which counts the events, is missing")
                if line.keys() - {"left_out"} == {"events"}:
                    if "left_out" in line:
                        self.notes.append(left_out_note(typed(line, left_out=int)[0]))
                    if line["events"] != self.roles.total() or self._lines.next() is not None:
                        raise Finding("the count on the last line is not that of the events; one was dropped or added")
                    break
                if line.keys() == {"from_size", "proof"}:
                    self._meet(typed(line, from_size=int)[0], _proof_in(line))
                    continue
                proven = self._take(line)
            except (ValueError, RecursionError) as error:
                raise Finding(f"line {self._lines.number} cannot be read: {error}") from None
            yield proven
        self._conclude()

    def _take(self, line: Fields) -> Proven:
        role, structure = typed(line, role=str, event=dict)
        if role not in get_args(Role) or not line.keys() <= {"role", "event", "text", "proof"}:
            raise ValueError("an event's line has a known role, event, text and proof, and no more")
        position, kind = typed(structure, position=int, type=str)
        size, root = self.checkpoint.size, self.checkpoint.root
        if not proves_inclusion(_proof_in(line), leaf_hash(canonical(structure)), position - 1, size, root):
            raise self._finding(position, "the event or its proof was changed: it is not under the checkpoint")
        if (structure.get("org"), structure.get("namespace")) != (self.org, self.namespace):
            raise self._finding(position, "the event belongs to another namespace")
        if position in self.positions:
            raise self._finding(position, "the event is in the bundle twice")
        if "text" in line:
            if text_digest(canonical(*typed(line, text=dict))) != structure.get("text_digest"):
                raise self._finding(position, "the event's text does not match its digest; it was changed")
        elif "text_digest" in structure and kind not in WITHOUT_TEXT:
            self._lacking_text.add(position)
            self.redacted += 1
        if kind == "Redacted":
            for named in typed(structure, positions=list)[0]:
                self._named_by_redactions.add(named if type(named) is int else 0)
        self.positions.add(position)
        self.roles[role] += 1
        self.unvouched += position > self._vouched
        return Proven(role, structure, line.get("text"))

    def _meet(self, size: int, proof: list[bytes]) -> None:
        """Tie the kept checkpoints of this size to the bundle's."""
        own = self.checkpoint
        for anchor in [anchor for anchor in self._unmet if anchor.checkpoint.size == size]:
            kept = anchor.checkpoint
            if not kept.is_of(self.org, self.namespace):
                raise Finding(f"{anchor.called} is of {kept.origin}, and the bundle is of {own.origin}")
            if not (
                proves_consistency(proof, size, kept.root, own.size, own.root) if size else kept.root == EMPTY_ROOT
            ):
                cause = "history was rewritten" if kept.ledger == own.ledger else "it is another ledger's"
                raise Finding(f"the bundle's checkpoint does not extend {anchor.called}: {cause}")
            self._unmet.remove(anchor)

    def _conclude(self) -> None:
        for unmet, called in self._unmet:
            if not unmet.is_of(self.org, self.namespace):
                raise Finding(f"{called} is of {unmet.origin}, and the bundle is of {self.checkpoint.origin}")
            cause = "is later than the bundle's" if unmet.size > self.checkpoint.size else "has no proof in the bundle"
            raise Finding(f"{called} {cause}, so it shows nothing. Make the bundle again, with it as --checkpoint")
        if position := self._lacking_text.first_not_in(self._named_by_redactions):
            raise self._finding(position, "the text is missing, and no redaction names it")
        keys, kept = self._trust.keys, self._trust.kept
        is_known = self.key in keys if keys else any(anchor.checkpoint.is_signed_by(self.key) for anchor in kept)
        if (keys or kept) and self.unvouched and not is_known:
            raise Finding(
                f"past your checkpoints, only a key that you do not know has signed the events: {self.key}. "
                "If the ledger was restored, get both its keys from its owner, and give each with --key"
            )
        if self._trust.kept and self.unvouched:
            self.notes.append(
                f"Your checkpoint ends at position {self._vouched:,}. For the events after it ({self.unvouched:,}), "
                "only the bundle's own signature vouches."
            )

    def _finding(self, position: int, problem: str) -> Finding:
        return Finding(f"{self.org}/{self.namespace}, position {position}: {problem}", position)


def _proof_in(line: Fields) -> list[bytes]:
    hashes: list[Any] = typed(line, proof=list)[0]
    return [b64decode(str(one), validate=True) for one in hashes]
