"""Settings that every server of a database must agree on."""

from .database import Session

TOKENS_REQUIRED = "tokens_required"


def get_setting(session: Session, name: str) -> str | None:
    return session.value("SELECT value FROM decisis.settings WHERE name = %s", [name])


def pin_setting(session: Session, name: str, value: str) -> bool:
    """Set it unless it has a value already. True if this call set it."""
    sql = "INSERT INTO decisis.settings VALUES (%s, %s) ON CONFLICT DO NOTHING"
    return session.run(sql, [name, value]).rowcount == 1


def replace_setting(session: Session, name: str, value: str) -> None:
    sql = "INSERT INTO decisis.settings VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    session.run(sql, [name, value])
