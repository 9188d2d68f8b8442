"""`decisis webhook`: being told of doubt, proposals and events. These work on the database, never through a server."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from ....application import webhook_setup
from ....application.bootstrap import open_ledger
from ....application.settings import LedgerSettings
from ....application.webhook_setup import Lag, Webhook, open_webhooks, shown_url
from ....application.webhooks.messages import KINDS
from ....contract import limits
from ....domain.errors import Unavailable
from ....formats.output.terminal import note, say, say_json
from ..output.columns import aligned
from ..target import DATABASE_FLAGS, JSON_FLAG, note_if_url_is_unused, with_flags


def _settings(flags: dict[str, Any]) -> LedgerSettings:
    return LedgerSettings(flags["database_url"], flags["data_dir"])


def _name(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (0 < len(value.strip()) <= limits.NAME and value.isprintable() and value != "*"):
        raise click.BadParameter("give a name, or leave it out for all")
    return value


def _kinds(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str]:
    kinds = [kind.strip().lower() for value in values for kind in value.split(",")]
    if not set(kinds) <= set(KINDS):
        raise click.BadParameter(f"pick from {', '.join(KINDS)}")
    return kinds


def _row(hook: Webhook, lag: Lag | None = None, set_aside: int = 0) -> dict[str, Any]:
    events, error = lag or Lag()
    scope = {"org": hook.org, "namespace": hook.namespace}
    return {
        "webhook_id": hook.webhook_id,
        "url": shown_url(hook),
        "on": hook.kinds,
        **scope,
        "lag": events,
        "set_aside": set_aside,
        "error": error,
    }


@click.group()
def webhook() -> None:
    """Add, list, test and remove webhooks, and resend what they refused. These open the database themselves."""


@webhook.command()
@click.argument("url")
@click.option(
    "--on", "kinds", required=True, multiple=True, metavar="|".join(KINDS), callback=_kinds, help="May be repeated."
)
@click.option("--org", callback=_name, help="Only this org. Defaults to all.")
@click.option("--namespace", callback=_name, help="Only this namespace. Defaults to all.")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def add(url: str, kinds: list[str], org: str | None, namespace: str | None, as_json: bool, **flags: Any) -> None:
    """Have servers post to URL from now on, and print the secret that signs the messages, once."""
    with open_webhooks(_settings(flags), note) as webhooks:
        hook = webhook_setup.add(webhooks, url, kinds, org, namespace)
    if as_json:
        say_json({"secret": hook.secret} | _row(hook))
    else:
        say(hook.secret)
    scope = f"{'the namespace ' + namespace if namespace else 'every namespace'} of {org or 'every org'}"
    note(f"Added {hook.webhook_id}, for {scope}. A running server delivers its messages.")
    note_if_url_is_unused(flags)


@webhook.command("list")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def list_(as_json: bool, **flags: Any) -> None:
    """List the webhooks, each with how many events it is behind and why."""
    with open_webhooks(_settings(flags), note) as webhooks:
        lags, set_aside = webhooks.lags(), Counter(it.webhook_id for it in webhooks.all_set_aside())
        rows = [_row(hook, lags.get(hook.webhook_id), set_aside[hook.webhook_id]) for hook in webhooks.all()]
    if as_json:
        say_json({"webhooks": rows})
    elif rows:
        cells = (
            row | {"on": ",".join(row["on"]), "lag": f"{row['lag']:,}", "set_aside": f"{row['set_aside']:,}"}
            for row in rows
        )
        say(aligned([tuple(rows[0]), *([cell or "-" for cell in row.values()] for row in cells)]))
    else:
        note("There are no webhooks. `decisis webhook add` makes one.")


@webhook.command()
@click.argument("webhook_id")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def remove(webhook_id: str, as_json: bool, **flags: Any) -> None:
    """Remove a webhook. What it has not been told yet is not sent."""
    with open_webhooks(_settings(flags), note) as webhooks:
        hook = webhooks.remove(webhook_id)
    if as_json:
        say_json(_row(hook))
    else:
        say(f"Removed {hook.webhook_id} ({shown_url(hook)}).")


@webhook.command()
@click.argument("webhook_id")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def test(webhook_id: str, as_json: bool, **flags: Any) -> None:
    """Send a signed test message from this machine. Exits 1 unless the receiver takes it."""
    with open_webhooks(_settings(flags), note) as webhooks:
        webhook_setup.send_test(webhooks, webhook_id)
    if as_json:
        say_json({"webhook_id": webhook_id, "delivered": True})
    else:
        say("The receiver took the test message.")


@webhook.command()
@click.argument("webhook_id")
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def resend(webhook_id: str, as_json: bool, **flags: Any) -> None:
    """Send the messages that were set aside again, from this machine. Exits 1 if the receiver refuses any."""
    with open_ledger(_settings(flags), announce=note) as ledger:
        sent, refused = webhook_setup.resend(ledger, webhook_id)
    if as_json:
        say_json({"webhook_id": webhook_id, "sent": sent, "set_aside": len(refused)})
    else:
        say(f"The receiver took {sent:,} of {sent + len(refused):,} messages.")
    if refused:
        raise Unavailable(f"{len(refused):,} stay, such as position {refused[0].position}: {refused[0].error}")
