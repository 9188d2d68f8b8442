"""Directories that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Generator[Path]:
    """Give a directory to fill, then rename it to `target`. The caller holds a lock on `target`.

    The rename fails if `target` has any content, so nothing can be overwritten.
    """
    prefix = f".{target.name}.unfinished-"
    for abandoned in target.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A fresh name each time: the child of a killed attempt may still be writing to the old one.
    staging = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
    try:
        yield staging
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    parent = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
