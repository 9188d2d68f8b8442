"""Sealing the events of one commit."""

from datetime import UTC, datetime

import orjson

from decisis.domain.events import MemorySet
from decisis.domain.serialization import SEPARATOR, deserialize
from decisis.store.mapper import to_entries


def test_each_event_of_a_commit_gets_a_whole_salt_of_its_own():
    same = {"org": "o", "namespace": "n", "at": datetime.now(UTC), "memory_key": "k", "value": "The same text"}
    events = [MemorySet(**same, position=n, version=n) for n in range(1, 51)]
    entries = to_entries([(event, event.version) for event in events])
    salts = {orjson.loads(entry.state.partition(SEPARATOR)[2])["salt"] for entry in entries}
    assert [len(bytes.fromhex(salt)) for salt in salts] == [16] * 50
    assert [(deserialize(entry.state), entry.originator_version) for entry in entries] == [
        (it, it.version) for it in events
    ]
