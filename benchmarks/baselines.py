"""The plain way to do each job with the eventsourcing library, on the same Postgres."""

import sys
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import orjson
import uvicorn
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.persistence import IntegrityError, StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from fastapi import FastAPI, HTTPException
from psycopg.conninfo import conninfo_to_dict
from pydantic import BaseModel

from decisis.domain.serialization import deserialize


class Decision(Aggregate):
    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields


class Line(BaseModel):
    memory_key: str
    category: str
    scenario: str
    reasoning: str
    outcome: str
    agent: str
    alternatives: list[str] = []
    caused_by: list[str] = []
    influenced_by: list[str] = []


def _connection(url: str) -> dict[str, Any]:
    given = conninfo_to_dict(url)
    return {name: given.get(name, "") for name in ("dbname", "host", "port", "user")} | {"password": "unused"}


def saves_a_second(url: str, lines: Iterable[dict[str, Any]]) -> float:
    """One `save` a decision."""
    settings = {f"POSTGRES_{name.upper()}": str(value) for name, value in _connection(url).items()}
    application = Application[Any](env={"PERSISTENCE_MODULE": "eventsourcing.postgres", **settings})
    lines = list(lines)
    started = time.perf_counter()
    for line in lines:
        application.save(Decision(line))
    seconds = time.perf_counter() - started
    application.close()
    return len(lines) / seconds


def reads_a_second(url: str, most: int) -> float:
    """The library's own recorder reads our log, and each event is decoded."""
    with PostgresDatastore(**_connection(url), schema="decisis") as datastore:
        recorder = PostgresApplicationRecorder(datastore, events_table_name="events")
        count, start, started = 0, 1, time.perf_counter()
        while count < most and (page := recorder.select_notifications(start, 1000)):
            count += len([deserialize(notification.state) for notification in page])
            start = page[-1].id + 1
        return count / (time.perf_counter() - started)


@contextmanager
def stock_recorder(url: str) -> Generator[PostgresApplicationRecorder]:
    with PostgresDatastore(**_connection(url), pool_size=10, connect_timeout=30) as datastore:
        recorder = PostgresApplicationRecorder(datastore)
        recorder.create_table()
        yield recorder


def serve_one_append_a_request(recorder: PostgresApplicationRecorder, port: int) -> None:
    app = FastAPI()

    @app.post("/v1/decision.record")
    def record(line: Line) -> dict[str, str]:
        stream = uuid5(NAMESPACE_URL, line.memory_key)
        version = len(recorder.select_events(stream)) + 1
        try:
            recorder.insert_events([StoredEvent(stream, version, "Recorded", orjson.dumps(line.model_dump()))])
        except IntegrityError:
            raise HTTPException(409) from None
        return {"memory_key": line.memory_key}

    uvicorn.run(app, port=port, log_level="warning")


if __name__ == "__main__":
    with stock_recorder(sys.argv[1]) as stock:
        serve_one_append_a_request(stock, int(sys.argv[2]))
