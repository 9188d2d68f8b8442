"""`decisis token`: making, listing and revoking tokens. They work on the database, never through a server."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from ....application.settings import LedgerSettings
from ....contract import limits
from ....contract.fields import parse_instant
from ....domain.values import NOBODY, ROLES, Role
from ....formats.output.terminal import note, say, say_json
from ..output.columns import aligned
from ..target import DATABASE_FLAGS, JSON_FLAG, note_if_url_is_unused, with_flags

if TYPE_CHECKING:
    from ....application.tokens import Token, Tokens

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _name(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    if not 0 < len(value) <= limits.NAME or value != value.strip() or not value.isprintable():
        raise click.BadParameter(f"use 1 to {limits.NAME} printable characters, with no space at either end")
    if value in ("*", NOBODY):
        raise click.BadParameter(f"{value} is no name; a token that is not given one is not bound to it")
    return value


def _expiry(_: click.Context, __: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    now = datetime.now(UTC)
    try:
        # An M could be months or minutes, so only that letter must be in lower case.
        if duration := re.fullmatch(r"([0-9]+) ?([smhdwSHDW])", value.strip()):
            moment = now + timedelta(**{_UNITS[duration[2].lower()]: int(duration[1])})
        else:
            moment = parse_instant(value)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "give a duration such as 90m, 12h, 30d or 4w, or a time such as 2030-01-31T00:00:00Z"
        ) from None
    if moment <= now:
        raise click.BadParameter("that is not in the future")
    return moment


@contextmanager
def _tokens(flags: dict[str, Any]) -> Generator["Tokens"]:
    from ....application.tokens import open_tokens

    with open_tokens(LedgerSettings(flags["database_url"], flags["data_dir"]), note) as tokens:
        yield tokens


def _state(token: "Token") -> str:
    if token.revoked_at:
        return "revoked"
    return "expired" if token.expires_at and token.expires_at <= datetime.now(UTC) else "active"


def _row(token: "Token") -> dict[str, Any]:
    return {
        name: f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else value
        for name, value in asdict(token).items()
    } | {"state": _state(token)}


@click.group()
def token() -> None:
    """Make, list and revoke tokens. These commands open the database themselves."""


@token.command()
@click.option("--org", required=True, callback=_name, help="The only org that it reaches.")
@click.option("--role", required=True, type=click.Choice(ROLES, case_sensitive=False))
@click.option("--namespace", callback=_name, help="Bind it to one namespace.")
@click.option("--agent", callback=_name, help="Bind it to one agent.")
@click.option("--user-id", callback=_name, help="Bind it to one user.")
@click.option("--name", callback=_name, help="Shown on what it writes. Defaults to its id.")
@click.option("--expires", callback=_expiry, help="A duration such as 30d, or a time. Defaults to never.")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def create(org: str, role: Role, expires: datetime | None, as_json: bool, **flags: Any) -> None:
    """Print a new token, once. The first one ends single-user mode for good."""
    with _tokens(flags) as tokens:
        first = not tokens.required()
        bounds = {name: flags[name] for name in ("name", "namespace", "agent", "user_id")}
        minted = tokens.create(org, role, expires_at=expires, **bounds)
        if as_json:
            say_json({"token": minted.secret} | _row(minted.token))
        else:
            say(minted.secret)
    note(f"Made the {role} token {minted.token.token_id} for the org {org}. It cannot be shown again.")
    note_if_url_is_unused(flags)
    if first:
        note("From now on, every request to a server of this ledger needs a token.")
    if minted.orgs_out_of_reach:
        note(f"Out of reach until each has a token of its own: {', '.join(minted.orgs_out_of_reach)}")


@token.command("list")
@click.option("--org", help="Only this org's.")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def list_(org: str | None, as_json: bool, **flags: Any) -> None:
    """List the tokens, without their secrets."""
    with _tokens(flags) as tokens:
        rows = [_row(token) for token in tokens.all() if org in (None, token.org)]
    if as_json:
        say_json({"tokens": rows})
    elif rows:
        columns = ("token_id", "name", "org", "role", "namespace", "agent", "user_id", "expires_at", "state")
        say(aligned([columns, *([row[name] or "-" for name in columns] for row in rows)]))
    else:
        note("There are no tokens. `decisis token create` makes one.")


@token.command()
@click.argument("token_id", callback=_name)
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def revoke(token_id: str, as_json: bool, **flags: Any) -> None:
    """Revoke a token, given its id or the token itself. Running servers refuse it within seconds."""
    with _tokens(flags) as tokens:
        by_secret = tokens.find(token_id)
        revoked = tokens.revoke(by_secret.token_id if by_secret else token_id)
    if as_json:
        say_json(_row(revoked))
    else:
        say(f"Revoked {revoked.token_id} ({revoked.name}).")
