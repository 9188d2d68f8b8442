"""A ledger in memory, for tests that read: given these commands, when this one, then these events."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from decisis.domain.commands import CommandContext
from decisis.domain.events import DecisionContent, LinkContent, MemoryContent
from decisis.domain.memories import LinkKeys, SetMemory
from decisis.domain.recording import RecordDecision
from decisis.domain.streams import StreamState
from decisis.domain.values import Author

START = datetime(2026, 1, 1, tzinfo=UTC)


class Given:
    """Each command takes one second. `events` and `warnings` are those of the last."""

    def __init__(self, *commands):
        self.log, self._streams, self._now = [], defaultdict(StreamState), START
        for command in commands:
            self.when(command)

    def stream(self, stream_id):
        return self._streams[stream_id]

    def event_at(self, space, position):
        return self.log[position - 1] if position <= len(self.log) else None

    def when(self, command, agent="ann"):
        self._now += timedelta(seconds=1)
        self._turn = context = CommandContext(self, Author("org", "space", agent), self._now, len(self.log))
        result = command.decide(context)
        for event in context.events:
            self._streams[event.stream_id].evolve(event)
        self.log += context.events
        return result

    def refuses(self, command, error):
        with pytest.raises(error) as refusal:
            self.when(command)
        assert self.events == []
        return refusal.value

    @property
    def events(self):
        return self._turn.events

    @property
    def happened(self):
        return [(event.topic, event.memory_key.removeprefix("decision:")) for event in self.events]

    @property
    def warnings(self):
        return [warning["code"] for warning in self._turn.warnings]

    def status(self, key):
        return self._turn.resolve(key).status


def decide(name, expected=None, **fields):
    said = {"category": "db", "scenario": "Which?", "reasoning": "Known", "outcome": "Postgres"}
    content = DecisionContent(**(said | {"decision_maker": "ann"} | fields))
    return RecordDecision(f"decision:{name}", content, expected)


def fact(key, value="true", expected=None, **fields):
    return SetMemory(key, MemoryContent(value=value, **fields), expected)


def link(start, relation, end, edge_id="", tombstone=False, **fields):
    return LinkKeys(LinkContent(from_key=start, to_key=end, relation=relation, **fields), edge_id, tombstone)
