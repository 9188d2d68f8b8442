"""Taking the ports and checking the certificate, before anything slow is started."""

import errno
import socket
import ssl

from ...domain.errors import PreconditionFailed, ValidationFailed
from ..settings import ServerSettings, address


def listen(host: str, port: int, flag: str) -> socket.socket:
    """Never with SO_REUSEPORT, so a port is refused even if its holder is willing to share it."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ValidationFailed(
            f"--host {host!r} is no address or known name; give one such as 127.0.0.1 or 0.0.0.0"
        ) from None
    family, *_, where = min(found, key=lambda it: it[0] != socket.AF_INET)
    try:
        return socket.create_server(where, family=family, backlog=2048, dualstack_ipv6=where[0] == "::")
    except OSError as error:
        remedy = {
            errno.EADDRINUSE: f"it is in use; stop the program that holds it, or choose another {flag}",
            errno.EACCES: f"this user may not open it; choose a {flag} above 1023",
            errno.EADDRNOTAVAIL: "this machine has no such address; choose another --host",
        }.get(error.errno or 0, error.strerror)
        raise PreconditionFailed(f"cannot listen on {address(host, port)}: {remedy}") from None


def check_certificate(settings: ServerSettings) -> None:
    if not (settings.tls_cert and settings.tls_key):
        return
    try:
        # With no password given, an encrypted key would wait at a prompt.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, "")
    except OSError as error:
        raise ValidationFailed(
            f"--tls-cert and --tls-key cannot be used ({error}); give a PEM certificate chain "
            "and its own PEM key, with no passphrase"
        ) from None
