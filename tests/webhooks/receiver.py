"""A receiver on loopback, which checks each signature with the Standard Webhooks library."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.audit.support import decisis
from tests.conftest import eventually


class Receiver:
    """`respond(handler)` gives a status, or a status and headers. `messages` holds those answered with 200."""

    def __init__(self, settings, *flags, respond=lambda _: 200):
        self.respond, self.tries, self.messages = respond, [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                self.message = Webhook(receiver.secret).verify(body, dict(self.headers))
                self.message |= {"id": self.headers["webhook-id"], "path": self.path}
                receiver.tries.append(self.message)
                answer = receiver.respond(self)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if status == 200:
                    receiver.messages.append(self.message)
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in (headers | {"content-length": "0"}).items():
                        self.send_header(name, value)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/s3cret"
        added = decisis("webhook", "add", self.url, *flags, "--json", on=settings)
        self.id, self.secret = added["webhook_id"], added["secret"]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, count):
        eventually(lambda: len(self.messages) >= count)
        return self.messages

    def positions(self, namespace):
        return [it["data"]["position"] for it in self.messages if it["data"]["namespace"] == namespace]
