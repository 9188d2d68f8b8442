import pytest
from pydantic import ValidationError

from decisis.client.answers import read_answer
from decisis.client.operations import REQUEST_TYPES
from decisis.contract.lookups import GetAnswer
from decisis.contract.rows import DecisionRow


def test_an_unknown_word_in_an_enumeration_comes_through_at_any_depth(api):
    api.record("a")
    api.record("b", premises=["a"])
    sent = api("decision.get", memory_key="b")
    sent["decision"] |= {"status": "archived", "source_class": "dreamt"}
    sent["premises"][0]["kind"] = "policy"

    answer = read_answer(GetAnswer, sent)
    assert isinstance(answer, GetAnswer)
    assert isinstance(answer.decision, DecisionRow)
    assert answer.model_dump(mode="json") == sent
    with pytest.raises(ValidationError):
        read_answer(GetAnswer, sent | {"truncated": "perhaps"})


@pytest.mark.parametrize("op", REQUEST_TYPES)
def test_every_answer_can_be_opened_up(op):
    with pytest.raises(ValidationError, match="warnings"):
        read_answer(REQUEST_TYPES[op].answer_type, {"warnings": 1})
