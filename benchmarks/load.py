"""Many clients at once, each sending its next request when the last is answered. It must cost little itself."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)")


def answers_a_second(port: int, op: str, bodies: Iterable[dict[str, Any]], clients: int) -> float:
    head = f"POST /v1/{op} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: ".encode()
    requests = [b"%s%d\r\n\r\n%s" % (head, len(body), body) for body in map(orjson.dumps, bodies)]
    statuses = Counter[bytes]()

    async def client(waiting: Iterator[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            writer.write(request)
            headers = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(headers)
            assert length
            await reader.readexactly(int(length[1]))
            statuses[headers[9:12]] += 1
        writer.close()

    async def everyone() -> None:
        waiting = iter(requests)
        await asyncio.gather(*(client(waiting) for _ in range(clients)))

    started = time.perf_counter()
    uvloop.run(everyone())
    seconds = time.perf_counter() - started
    # With lines in flight side by side, a few supersede a key that has yet to arrive, and are refused.
    if statuses[b"200"] < 0.98 * len(requests):
        raise RuntimeError(f"too many refusals: {statuses}")
    return statuses[b"200"] / seconds
