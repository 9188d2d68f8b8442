"""Finding a repository's ADR folders and importing one, for `decisis init`."""

import os
from pathlib import Path

from ....application.connection import Connection
from ....formats.adr import read_adrs
from ....formats.adr.discovery import candidate_folders
from .adrs import AdrImport
from .report import Report
from .sender import Sender


def find_adr_folders(root: Path) -> list[Path]:
    """The folders under `root` that hold at least one ADR."""
    root = Path(os.path.realpath(root))
    return [folder for folder in candidate_folders(root) if read_adrs(folder, root=root, repo="").adrs]


def import_adr_folder(connection: Connection, folder: Path, *, repo: str | None = None) -> Report:
    """Notes go to standard error. With `problems` in the report, nothing was written."""
    report = Report()
    adrs = AdrImport(folder, repo, report)
    if not report.problems:
        adrs.send(Sender(connection, adrs.spaces, None), lambda _: None)
        report.tell_the_rest()
    return report
