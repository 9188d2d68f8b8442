"""A reverse proxy that ends TLS on loopback, and passes the bytes on to one port there."""

import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def tls_proxy(port, certificate, key):
    """Yields its own port."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as browser,
                socket.create_connection(("127.0.0.1", port)) as server,
            ):
                while True:
                    [source, *_] = select.select([browser, server], [], [])[0]
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is browser else browser).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
