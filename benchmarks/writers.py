"""The clients of a fault run, and the check of what they were told against what the log holds."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx2

Json = dict[str, Any]

NAMESPACES = ("north", "south")
KEYS = [f"decision:contended-{number}" for number in range(12)]


@dataclass(frozen=True)
class Acknowledged:
    namespace: str
    tag: str  # text that this write alone holds
    record_id: str
    position: int


class Writer(threading.Thread):
    """Sends each write to one server after another, under one Idempotency-Key, until it gets an answer."""

    def __init__(self, number: int, seed: int, urls: list[str], done: threading.Event, pause: float) -> None:
        super().__init__(name=f"writer-{number}", daemon=True)
        self.acknowledged: list[Acknowledged] = []
        self.counts = Counter[str]()
        self.problems: list[str] = []
        self._random = random.Random(f"{seed}/{number}")
        self._urls, self._done, self._pause = urls, done, pause
        self._http = httpx2.Client(timeout=60, verify=False)

    def run(self) -> None:
        with self._http:
            turn = 0
            while not self._done.wait(self._random.uniform(0, 2 * self._pause)):
                turn += 1
                try:
                    self._write(f"{self.name}/{turn}")
                except Exception as error:
                    self.problems.append(f"{self.name}/{turn} failed: {error!r}")

    def _write(self, tag: str) -> None:
        namespace, key = self._random.choice(NAMESPACES), self._random.choice(KEYS)
        target = {"namespace": namespace, "memory_key": key}
        if self._random.random() < 0.5:
            said = {"category": "faults", "scenario": f"What about {key}?", "outcome": "Go on"}
            response = self._send("decision.record", target | said | {"reasoning": tag}, tag)
        else:
            response = self._send("decision.outcome", target | {"realized_outcome": tag}, tag)
        if response.status_code == 404:  # an outcome came before the key's first record
            return
        answer = response.raise_for_status().json()
        self.acknowledged.append(Acknowledged(namespace, tag, answer["record_id"], answer["position"]))
        self.counts["retries answered from a stored reply"] += "x-idempotent-replay" in response.headers
        if self._random.random() < 0.2:
            self._read_back(target, answer)

    def _read_back(self, target: Json, written: Json) -> None:
        answer = self._send("decision.get", target).raise_for_status().json()
        self.counts["reads that said stale" if answer["stale"] else "reads that saw their write"] += 1
        newest = answer["decision"]
        behind = newest["position"] < written["position"] and newest["record_id"] != written["record_id"]
        if not answer["stale"] and (behind or answer["position"] < written["position"]):
            self.problems.append(f"a read missed position {written['position']} and did not say `stale`")

    def _send(self, op: str, body: Json, key: str | None = None) -> httpx2.Response:
        headers = {"Idempotency-Key": key} if key else {}
        for _ in range(2_000):
            try:
                response = self._http.post(f"{self._random.choice(self._urls)}/v1/{op}", json=body, headers=headers)
                if response.status_code != 503:
                    return response
                self.counts["retries after a 503"] += 1
            except httpx2.TransportError:
                self.counts["retries after no answer"] += 1
            time.sleep(0.1)
        raise TimeoutError("no server ever answered")


def read_log(http: httpx2.Client, url: str, namespace: str) -> Iterator[Json]:
    body: Json = {"namespace": namespace, "limit": 1000, "after": 0}
    while (page := http.post(f"{url}/v1/ledger.events", json=body).raise_for_status().json())["events"]:
        yield from page["events"]
        body["after"] = page["next_after"]


def check_log(events: list[Json], acknowledged: list[Acknowledged]) -> Iterator[str]:
    """What is wrong with one namespace's events, given every write to it. Each was retried to an answer."""
    if [event["position"] for event in events] != list(range(1, len(events) + 1)):
        yield "positions have a gap"
    found: dict[str, list[Json]] = defaultdict(list)
    active: dict[str, set[str]] = defaultdict(set)
    for event in events:
        data, key = event["data"], event["memory_key"]
        if tag := data.get("reasoning") or data.get("realized_outcome"):
            found[tag].append(event)
        if event["type"] == "Superseded":
            active[key].discard(data["record_id"])
        elif event["type"] == "DecisionRecorded":
            active[key] = active[key] - {data["previous_record_id"]} | {data["record_id"]}
            if len(active[key]) > 1:
                yield f"{key} has two active records at position {event['position']}"
    for write in acknowledged:
        match found.pop(write.tag, []):
            case []:
                yield f"{write.tag} was lost"
            case [event] if event["data"]["record_id"] != write.record_id:
                yield f"{write.tag} was answered with another record than the log has"
            case [_, _, *_]:
                yield f"{write.tag} was doubled"
            case _:
                pass
    for tag in found:
        yield f"{tag} is in the log, and was never acknowledged"


def check_view(http: httpx2.Client, url: str, namespace: str, key: str) -> Iterator[str]:
    body: Json = {"namespace": namespace, "memory_key": key, "limit": 1000}
    statuses = Counter[str]()
    while (response := http.post(f"{url}/v1/decision.history", json=body)).status_code != 404:
        page = response.raise_for_status().json()
        statuses.update(record["status"] for record in page["records"])
        if not page["next_cursor"]:
            break
        body["cursor"] = page["next_cursor"]
    if statuses and statuses["active"] != 1:
        yield f"{namespace}: the history of {key} shows {statuses['active']} active records"
