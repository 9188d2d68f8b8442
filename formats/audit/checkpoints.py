"""Checkpoints as C2SP signed notes, and the keys that verify them."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Self
from urllib.parse import quote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from .merkle import HASH_BYTES

KEY_NAME = "decisis"  # the same for every namespace, so that a ledger has one verifier key
UNNAMED_LEDGER = "decisis"  # opens the origins of a ledger that began to sign under the first release
_ED25519 = b"\x01"
_SIGNATURE = re.compile(r"— (\S+) (\S+)")
_SIZE = re.compile(r"0|[1-9][0-9]{0,18}")


def origin_of(org: str, namespace: str, ledger: str = UNNAMED_LEDGER) -> str:
    """It names no key and no host, so it stays the same through a restore."""
    return f"{ledger}/{quote(org, safe='')}/{quote(namespace, safe='')}"


def in_base64(data: bytes) -> str:
    return b64encode(data).decode()


@dataclass(frozen=True, slots=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def of(cls, private: Ed25519PrivateKey) -> Self:
        return cls(KEY_NAME, private.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            name, key_id, encoded = text.strip().split("+", 2)
            material = b64decode(encoded, validate=True)
            key = cls(name, material[1:])
            if material[:1] == _ED25519 and len(key.public) == 32 and key.id.hex() == key_id.lower():
                return key
        except ValueError:
            pass
        raise ValueError("it is not a whole Ed25519 verifier key, which reads <name>+<key id>+<base64>")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{in_base64(_ED25519 + self.public)}"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    signatures: tuple[tuple[str, bytes], ...] = ()  # a key's name; then its id and the signature

    @classmethod
    def parse(cls, note: str) -> Self:
        """Line ends, blank lines and outer spaces may be as an editor left them. Raises ValueError."""
        lines = [line.strip() for line in note.splitlines() if line.strip()]
        signed = [found for line in lines[3:] if (found := _SIGNATURE.fullmatch(line))]
        try:
            if signed and len(signed) == len(lines) - 3 and _SIZE.fullmatch(lines[1]):
                root = b64decode(lines[2], validate=True)
                signatures = tuple((found[1], b64decode(found[2], validate=True)) for found in signed)
                if len(root) == HASH_BYTES:
                    return cls(lines[0], int(lines[1]), root, signatures)
        except ValueError:
            pass
        raise ValueError(
            "it is not a checkpoint, which has an origin, a size and a root on a line each, "
            "then a signature line that opens with an em dash"
        )

    @property
    def ledger(self) -> str:
        return self.origin.partition("/")[0]

    def is_of(self, org: str, namespace: str) -> bool:
        """Whatever the ledger's name, since only the root can tell whether two histories are one."""
        return self.origin == origin_of(org, namespace, self.ledger)

    @property
    def body(self) -> str:
        return f"{self.origin}\n{self.size}\n{in_base64(self.root)}\n"

    def __str__(self) -> str:
        return self.body + "\n" + "".join(f"— {name} {in_base64(mark)}\n" for name, mark in self.signatures)

    def sign(self, private: Ed25519PrivateKey) -> "Checkpoint":
        key = VerifierKey.of(private)
        signature = (key.name, key.id + private.sign(self.body.encode()))
        return Checkpoint(self.origin, self.size, self.root, (*self.signatures, signature))

    def names(self, key: VerifierKey) -> bool:
        """Whether it claims a signature by this key, good or bad."""
        return bool(self._signatures_by(key))

    def is_signed_by(self, key: VerifierKey) -> bool:
        signatures = self._signatures_by(key)
        try:
            for signature in signatures:
                Ed25519PublicKey.from_public_bytes(key.public).verify(signature, self.body.encode())
        except (InvalidSignature, ValueError):
            return False
        return bool(signatures)

    def _signatures_by(self, key: VerifierKey) -> list[bytes]:
        return [mark[4:] for name, mark in self.signatures if (name, mark[:4]) == (key.name, key.id)]
