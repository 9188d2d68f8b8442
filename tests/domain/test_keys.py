import string
import unicodedata
from datetime import UTC, datetime
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.domain import keys
from decisis.domain.errors import MissingIdentityField
from decisis.domain.values import holds_credentials

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
words = st.lists(st.text(string.ascii_lowercase + "éñßжλ数", min_size=1, max_size=6), min_size=1, max_size=5)


@pytest.mark.parametrize(
    ("category", "scenario", "key"),
    [
        ("vendor", "Which queue should checkout use?", "decision:68a66299f7f545c0"),
        ("Café", "Straße wählen", "decision:24fb0760d43448d2"),
        ("db", "选择数据库", "decision:4805401f6d134884"),
    ],
)
def test_keys_are_those_that_loom_derives(category, scenario, key):
    assert keys.derive_key(category, scenario) == key


@pytest.mark.parametrize(
    "pair",
    [
        ("Use C++", "Use C#"),
        ("image 26.5", "image 2.65"),
        ("p99 > 100", "p99 < 100"),
        ("nice -5", "nice 5"),
        ("选择数据库 v2", "删除数据库 v2"),
        ("かき", "がき"),
        ("мой", "мои"),
        ("कल", "काल"),
    ],
)
def test_different_questions_get_different_keys(pair):
    assert len({keys.derive_key("db", scenario) for scenario in pair}) == 2


@pytest.mark.parametrize(
    "pair",
    [
        ("Use `git`?", "use git"),
        ("on 2026-03-01", "on 2026/03/01"),
        ("1, 2", "1.2"),
        ("utf-8", "UTF 8"),
        ("ＦＵＬＬ ﬁt", "full fit"),
        ("İstanbul", "istanbul"),
        ("\ufeffone\r\ntwo", "one two"),
    ],
)
def test_spellings_of_one_question_get_one_key(pair):
    assert len({keys.derive_key("db", scenario) for scenario in pair}) == 1


@pytest.mark.parametrize(("field", "fields"), [("category", ("?!", "why")), ("scenario", ("db", "+ 🙂 #"))])
def test_a_field_with_no_letter_or_digit_is_named(field, fields):
    with pytest.raises(MissingIdentityField, match=field):
        keys.derive_key(*fields)


@seeded
@given(st.text(), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_folding_ignores_the_normal_form(text, form):
    assert keys.fold(unicodedata.normalize(form, text)) == keys.fold(text)


@seeded
@given(words, st.text(" \t\r\n,.;:!?'\"()_/`-—。", max_size=3))
def test_folding_ignores_case_spaces_and_punctuation_between_words(parts, separator):
    assert keys.fold(separator + separator.join(parts).upper() + separator) == keys.fold(" ".join(parts))


@seeded
@given(st.lists(st.lists(st.integers(-99, 99), min_size=1, max_size=3).map(tuple), min_size=2, unique=True))
def test_folding_tells_any_two_lists_of_numbers_apart(lists):
    assert len({keys.fold(" ".join(map(str, numbers))) for numbers in lists}) == len(lists)


@seeded
@given(st.integers(1, 2**48 - 1))
def test_a_record_id_is_a_uuid_that_leads_to_its_position(position):
    record_id = keys.record_id(keys.space_id("o", "n"), datetime(2026, 1, 1, tzinfo=UTC), position)
    assert (str(UUID(record_id)), keys.position_of(record_id)) == (record_id, position)


@pytest.mark.parametrize(
    ("source", "holds"),
    [
        ("postgres://ann:secret@db/app", True),
        ("ann:secret@db", True),
        ("redis://:secret@cache", True),
        ("host=db PASSWORD=x", True),
        ("Server=db;Pwd=x", True),
        ("https://example.org:8443/@ann", False),
        ("git@example.org:team/repo.git", False),
        ("app:1.2@sha256:abc", False),
        ("mailto:ann@example.org", False),
    ],
)
def test_credentials_in_a_source_are_recognised(source, holds):
    assert holds_credentials(source) is holds
