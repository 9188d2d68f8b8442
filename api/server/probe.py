"""A container's health check: `python -m decisis.api.server.probe` exits 0 if the server beside it is ready."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection


def is_ready() -> bool:
    port = int(os.environ.get("DECISIS_PORT") or 8470)
    if os.environ.get("DECISIS_TLS_CERT"):
        # The certificate names the server's public host, and this sends nothing that needs protecting.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection("127.0.0.1", port, timeout=9, context=context)
    else:
        connection = HTTPConnection("127.0.0.1", port, timeout=9)
    try:
        connection.request("GET", "/readyz")
        response = connection.getresponse()
        print(response.read().decode())
    except (OSError, HTTPException) as error:
        print(error)
        return False
    return response.status == 200


if __name__ == "__main__":
    sys.exit(not is_ready())
