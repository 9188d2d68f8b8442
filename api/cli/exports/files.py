"""The files that the audit commands read and write."""

import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp
from typing import BinaryIO

import click

from ....domain.errors import PreconditionFailed
from ....formats.audit.checker import Anchor
from ....formats.audit.checkpoints import Checkpoint, VerifierKey
from ....formats.audit.trust import Trust

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CHECKPOINT_BYTES = 64 << 10


@contextmanager
def replacing(path: Path) -> Generator[BinaryIO]:
    """The file appears whole or not at all, and only its owner may read it."""
    if str(path) == "-":
        raise click.BadParameter("it takes a file's name, and `-` is not standard output here", param_hint="--out")
    try:
        if path.exists() and not path.is_file():
            raise PreconditionFailed(f"{path} is not a regular file; give --out the name of one")
        path = path.resolve()  # through a link, not over it
        descriptor, name = mkstemp(dir=path.parent, prefix=".decisis-")
        try:
            with os.fdopen(descriptor, "w+b") as draft:
                yield draft
                draft.flush()
                os.fsync(descriptor)
            Path(name).replace(path)  # once it is closed, since Windows renames no open file
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise PreconditionFailed(f"{path} cannot be written ({error.strerror}); give another --out") from None


def trust_in(keys: Sequence[str], checkpoints: Sequence[Path]) -> Trust:
    try:
        trusted = [VerifierKey.parse(key) for key in keys]
    except ValueError as error:
        raise click.BadParameter(f"{error}; `decisis checkpoint` shows it", param_hint="--key") from None
    return Trust(trusted, [Anchor(_read_checkpoint(path), f"the checkpoint {path}") for path in checkpoints])


def _read_checkpoint(path: Path) -> Checkpoint:
    with path.open("rb") as file:
        content = file.read(_CHECKPOINT_BYTES + 1)
    try:
        if len(content) > _CHECKPOINT_BYTES:
            raise ValueError("it is far too large for a checkpoint")
        return Checkpoint.parse(content.decode("utf-8-sig"))
    except ValueError as error:
        cause = "it is not in UTF-8" if isinstance(error, UnicodeError) else error
        raise click.BadParameter(
            f"{path}: {cause}. Give a file that `decisis checkpoint --out` wrote", param_hint="--checkpoint"
        ) from None
