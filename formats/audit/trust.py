"""What an auditor brings to a check: keys that they trust, and checkpoints that they kept."""

from collections.abc import Collection
from dataclasses import dataclass, field

from .checker import Anchor, Finding
from .checkpoints import VerifierKey, origin_of


@dataclass(frozen=True, slots=True)
class Trust:
    keys: Collection[VerifierKey] = ()
    kept: Collection[Anchor] = ()
    _met: set[str] = field(default_factory=set[str], init=False)

    def weigh(self, own: VerifierKey | None) -> list[str]:
        """Check the signatures, given the ledger's own key. Returns what a pass would leave unproved."""
        notes: list[str] = []
        for checkpoint, called in self.kept:
            signers = [key for key in self.keys or filter(None, [own]) if checkpoint.names(key)]
            if not all(checkpoint.is_signed_by(key) for key in signers):
                raise Finding(f"the signature of {called} does not hold; it was changed")
            if not signers and self.keys:
                raise Finding(f"{called} is not signed by the key that you gave")
            if not signers:
                notes.append(
                    f"Another key signed {called}, as happens after a restore. Its root was compared; "
                    "give that key with --key to check its signature too."
                )
        if self.keys and own not in self.keys:
            whose = f"the ledger signs with {own}" if own else "the ledger has signed nothing"
            if not self.kept:
                raise Finding(f"the key that you gave is not the ledger's: {whose}")
            notes.append(f"Your key vouches only for the events under your checkpoints: {whose}.")
        if not self.keys and not self.kept:
            notes.append(
                "It is only consistent with itself: whoever wrote it could have rewritten it whole. "
                "Give --key or --checkpoint, from a source that you trust, to rule that out."
            )
        return notes

    def anchors(self, org: str, namespace: str) -> list[Anchor]:
        origin = origin_of(org, namespace)
        self._met.add(origin)
        its_own = (anchor for anchor in self.kept if anchor.checkpoint.origin == origin)
        return sorted(its_own, key=lambda anchor: anchor.checkpoint.size)

    def require_all_met(self) -> None:
        for checkpoint, called in self.kept:
            if checkpoint.size and checkpoint.origin not in self._met:
                raise Finding(f"{checkpoint.origin}, position 1: {called} covers a namespace that is not here", 1)
