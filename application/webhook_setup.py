"""Setting webhooks up, for an operator who has the database. No token can, since a server then calls the URL."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

import httpx2

from ..domain.errors import Problem, Unavailable, ValidationFailed
from ..store.webhooks import Lag, SetAside, Webhook, Webhooks
from .bootstrap import open_database
from .services import Services
from .settings import LedgerSettings
from .webhooks.messages import KINDS, message_for, trial_message
from .webhooks.sending import DeliveryFailed, Sender

__all__ = ["Lag", "Webhook", "add", "open_webhooks", "send_test", "shown_url"]

_URL_LENGTH = 2000


@contextmanager
def open_webhooks(settings: LedgerSettings, announce: Callable[[str], None]) -> Generator[Webhooks]:
    with open_database(settings, announce) as database:
        yield Webhooks(database)


def add(webhooks: Webhooks, url: str, kinds: Sequence[str], org: str | None, namespace: str | None) -> Webhook:
    url = url.strip()
    if not _is_address(url):
        raise ValidationFailed.of([Problem("url", "must be an http:// or https:// address with a host, and no spaces")])
    if not kinds or not set(kinds) <= set(KINDS):
        raise ValidationFailed.of([Problem("on", f"takes {', '.join(KINDS)}")])
    return webhooks.add(url, [kind for kind in KINDS if kind in kinds], org, namespace)


def send_test(webhooks: Webhooks, webhook_id: str) -> None:
    """A receiver that takes it is alive, so what has been waiting for it is due at once."""
    webhook = webhooks.get(webhook_id)
    try:
        with Sender(webhook) as sender:
            sender.send(trial_message(webhook))
    except DeliveryFailed as failure:
        raise Unavailable(str(failure)) from None
    webhooks.end_back_off(webhook_id)


def resend(ledger: Services, webhook_id: str) -> tuple[int, list[SetAside]]:
    """Sends what was set aside. Returns how many the receiver took, and those that it refused again."""
    webhooks = Webhooks(ledger.database)
    webhook, refused = webhooks.get(webhook_id), list[SetAside]()
    waiting = [it for it in webhooks.all_set_aside() if it.webhook_id == webhook_id]
    with Sender(webhook) as sender:
        for it in waiting:
            try:
                if message := message_for(ledger, webhook, it.space, it.position, it.kind):
                    sender.send(message)
                webhooks.mark_resent(it)
            except DeliveryFailed as failure:
                if not failure.status:
                    raise Unavailable(str(failure)) from None
                refused.append(it._replace(error=str(failure)))
    return len(waiting) - len(refused), refused


def shown_url(webhook: Webhook) -> str:
    """A chat's hook has its secret in the path."""
    url = httpx2.URL(webhook.url)
    return f"{url.scheme}://{url.netloc.decode()}" + ("" if url.raw_path == b"/" else "/…")


def _is_address(text: str) -> bool:
    try:
        url = httpx2.URL(text)
        has_host = bool(url.host) and 0 < (80 if url.port is None else url.port) < 1 << 16
    except (httpx2.InvalidURL, ValueError):
        return False
    return has_host and url.scheme in ("http", "https") and len(text) <= _URL_LENGTH and len(text.split()) == 1
