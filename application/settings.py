"""How to open a ledger. Each field has a flag and a DECISIS_ variable."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class LedgerSettings:
    database_url: str | None = None  # wins over data_dir
    data_dir: Path | None = None  # the embedded Postgres and the signing key; defaults to the user's own
    embedding_model: str | None = None  # given, it replaces the database's; else that one stays
    signing_key: Path | None = None
    views: tuple[Path, ...] = ()  # files that define views of your own
    read_wait: float | None = None  # seconds that a read gives a lagging view; the default depends on the process
    replica_urls: tuple[str, ...] = ()  # streaming replicas, to which a server sends reads
    rate_limit: float | None = None  # requests a second, for each token
    conflict_model: str | None = None  # a name, a folder or `off`; None is the default model
