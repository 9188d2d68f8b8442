"""What an auditor brings to a check: keys that they trust, and checkpoints that they kept."""

from collections.abc import Collection
from dataclasses import dataclass

from .checker import Anchor, Covered, Finding
from .checkpoints import VerifierKey


@dataclass(frozen=True, slots=True)
class Trust:
    keys: Collection[VerifierKey] = ()
    kept: Collection[Anchor] = ()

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
        its_own = (anchor for anchor in self.kept if anchor.checkpoint.is_of(org, namespace))
        return sorted(its_own, key=lambda anchor: anchor.checkpoint.size)

    def conclude(self, own: VerifierKey | None, covered: Collection[Covered]) -> None:
        """Given all that was read: no kept checkpoint was passed over, and no stranger's signature counted."""
        for checkpoint, called in self.kept:
            if checkpoint.size and not any(checkpoint.is_of(one.org, one.namespace) for one in covered):
                raise Finding(f"{checkpoint.origin}, position 1: {called} covers a namespace that is not here", 1)
        if not self.keys or own in self.keys:
            return
        for one in covered:
            vouched = max((anchor.checkpoint.size for anchor in self.anchors(one.org, one.namespace)), default=0)
            if one.signed_size > vouched:
                raise Finding(
                    f"{one.org}/{one.namespace}, position {vouched + 1}: from here on, only a key that you did not "
                    f"give has signed the events: {own}. If the ledger was restored, get its new key from its "
                    "owner and give that with --key as well",
                    vouched + 1,
                )
