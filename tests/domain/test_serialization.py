import json
from datetime import UTC, datetime
from hashlib import sha256
from types import UnionType
from typing import get_args, get_origin

import pytest
import rfc8785
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from decisis.domain.events import EVENT_TYPES, RunBegun
from decisis.domain.rules import Rule
from decisis.domain.serialization import deserialize, serialize
from decisis.domain.values import Link, SeenReason

FREE_TEXT = {"scenario", "reasoning", "outcome", "alternatives", "realized_outcome", "value", "goal", "note"}
FREE_TEXT |= {"reason", "decision_maker", "tags", "files", "why", "source", "source_resource_id", "receipt"}
FREE_TEXT |= {"user_id", "session_id", "attributes", "metrics", "trace_id", "state", "rules"}

TEXTS = st.text('a "\\\n\r\x1f\x7f\u2028é数😀', max_size=5)
PLAIN = {
    str: TEXTS,
    int: st.integers(0, 2**48),
    float: st.floats(0, 1),
    datetime: st.datetimes(timezones=st.just(UTC)),
    Rule: st.builds(Rule, text=TEXTS.map("x{}".format), except_=st.just(("a",))),
    SeenReason: st.builds(SeenReason, code=TEXTS, premise=TEXTS),
    Link: st.builds(Link, memory_key=TEXTS, relation=st.just("caused"), saw=TEXTS),
}


def values(annotation):
    if annotation == tuple[int, int]:
        return st.tuples(PLAIN[int], PLAIN[int])
    if get_origin(annotation) is tuple:
        return st.lists(values(get_args(annotation)[0]), max_size=2).map(tuple)
    if get_origin(annotation) is dict:
        return st.dictionaries(TEXTS, st.one_of(TEXTS, st.booleans(), PLAIN[int], st.floats(0, 1)), max_size=2)
    if get_origin(annotation) is UnionType:
        return st.one_of(*map(values, get_args(annotation)))
    return PLAIN[annotation] if annotation in PLAIN else st.from_type(annotation)


def events(kind):
    fields = {name: values(field.annotation) for name, field in kind.model_fields.items()}
    return st.builds(kind, **fields | {"redacted": st.just(False), "signed": st.just(())})


@pytest.mark.parametrize("topic", EVENT_TYPES)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    phases=[Phase.generate],
    suppress_health_check=HealthCheck,
)
@given(data=st.data())
def test_an_event_comes_back_whole_or_without_its_free_text(topic, data):
    event = data.draw(events(EVENT_TYPES[topic]))
    stored = serialize(event, "salt")
    assert deserialize(stored) == event

    structure, _, text = stored.partition(b"\n")
    said = {name for name, value in vars(event).items() if name in FREE_TEXT and value != event.defaults[name]}
    assert FREE_TEXT.isdisjoint(json.loads(structure))
    emptied = {name: event.defaults[name] for name in said}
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


def test_a_field_that_a_newer_release_added_does_not_stop_the_reader():
    assert deserialize(serialize(BEGUN, "salt").replace(b'"v":1', b'"v":1,"colour":"red"')) == BEGUN


def test_a_user_id_that_the_first_release_signed_is_stored_again_byte_for_byte():
    stored = serialize(BEGUN, "salt").replace(b'"run_id"', b'"user_id":"ann","run_id"')
    event = deserialize(stored)
    assert (event.user_id, event.text, serialize(event, "salt")) == ("ann", {"goal": "1234"}, stored)
