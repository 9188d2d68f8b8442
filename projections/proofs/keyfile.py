"""The signing key: a file outside the database, whose public half the database pins."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ...domain.errors import PreconditionFailed
from ...formats.audit.checkpoints import VerifierKey
from ...store.database import Session
from ...store.settings import get_setting, pin_setting

KEY_FILE = "signing.key"
PINNED_KEY = "verifier_key"
# Any viewer may see these messages, so they leave out the file's path.
_REMEDY = "so it signs nothing; give --signing-key the file that holds this ledger's key"


def signing_key(session: Session, file: Path) -> Ed25519PrivateKey:
    """The first use of a ledger makes the file, if there is none, and pins its key."""
    pinned = get_setting(session, PINNED_KEY)
    try:
        if pinned is None and not file.exists():
            _create(file)
        private = serialization.load_pem_private_key(file.read_bytes(), password=None)
    except OSError as error:
        raise PreconditionFailed(f"this server cannot use its signing key ({error.strerror}), {_REMEDY}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        raise PreconditionFailed(f"this server's signing key is no Ed25519 key in unencrypted PEM, {_REMEDY}")

    own = str(VerifierKey.of(private))
    if pinned is None:
        pin_setting(session, PINNED_KEY, own)
        pinned = get_setting(session, PINNED_KEY)
    if own != pinned:
        raise PreconditionFailed(f"this server's signing key is not the pinned one, {pinned}, {_REMEDY}")
    return private


def _create(file: Path) -> None:
    """Durable before it is pinned. Of two processes that race, both end with the first one's key."""
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = mkstemp(dir=file.parent, prefix=f".{file.name}.")  # its mode is 600
    try:
        with os.fdopen(descriptor, "wb") as out:
            out.write(pem)
            out.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):
            os.link(draft, file)
    finally:
        Path(draft).unlink()
    if sys.platform != "win32":  # which cannot open a folder
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
