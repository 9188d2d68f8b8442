import json
from datetime import UTC, datetime
from hashlib import sha256
from types import UnionType
from typing import get_args, get_origin

import pytest
import rfc8785
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from decisis.domain.events import EVENT_TYPES, RunBegun
from decisis.domain.serialization import deserialize, serialize
from decisis.domain.values import Link

FREE_TEXT = {"scenario", "reasoning", "outcome", "alternatives", "realized_outcome", "value", "goal", "note"}
FREE_TEXT |= {"reason", "decision_maker", "tags", "files", "why", "source", "source_resource_id", "receipt"}

TEXTS = st.text('a "\\\n\r\x1f\x7f\u2028é数😀', max_size=5)
PLAIN = {
    str: TEXTS,
    int: st.integers(0, 2**48),
    float: st.floats(0, 1),
    datetime: st.datetimes(timezones=st.just(UTC)),
    Link: st.builds(Link, memory_key=TEXTS, relation=st.just("caused"), saw=TEXTS),
}


def values(annotation):
    if get_origin(annotation) is tuple:
        return st.lists(values(get_args(annotation)[0]), max_size=2).map(tuple)
    if get_origin(annotation) is UnionType:
        return st.one_of(*map(values, get_args(annotation)))
    return PLAIN[annotation] if annotation in PLAIN else st.from_type(annotation)


def events(kind):
    fields = {name: values(field.annotation) for name, field in kind.model_fields.items()}
    return st.builds(kind, **fields | {"redacted": st.just(False)})


@pytest.mark.parametrize("topic", EVENT_TYPES)
@settings(derandomize=True, database=None, deadline=None, max_examples=15, suppress_health_check=HealthCheck)
@given(data=st.data())
def test_an_event_comes_back_whole_or_without_its_free_text(topic, data):
    event = data.draw(events(EVENT_TYPES[topic]))
    stored = serialize(event, "salt")
    assert deserialize(stored) == event

    structure, _, text = stored.partition(b"\n")
    said = {name for name, value in vars(event).items() if name in FREE_TEXT and value}
    assert FREE_TEXT.isdisjoint(json.loads(structure))
    emptied = {name: type(getattr(event, name))() for name in said}
    assert vars(deserialize(structure)) == vars(event) | emptied | {"redacted": bool(said)}
    if said:
        assert text == rfc8785.dumps(json.loads(text))
        assert json.loads(structure)["text_digest"] == sha256(text).hexdigest()


BEGUN = RunBegun(position=1, at=datetime(2026, 1, 1, tzinfo=UTC), org="o", namespace="n", run_id="r", goal="1234")


def test_the_digest_that_stays_cannot_be_matched_without_the_salt():
    one, other = (serialize(BEGUN, salt).partition(b"\n")[0] for salt in ("pepper", "paprika"))
    assert one != other
    assert b"pepper" not in one


@pytest.mark.parametrize(("old", "new"), [(b'"v":1', b'"v":99'), (b"RunBegun", b"RunPaused")])
def test_an_event_from_a_newer_release_is_refused(old, new):
    with pytest.raises(ValueError, match="upgrade"):
        deserialize(serialize(BEGUN, "salt").replace(old, new))
