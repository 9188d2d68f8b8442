"""The view that docs/views.md shows, run from the page's own text."""

import re
from pathlib import Path

import pytest

from decisis.application.bootstrap import open_ledger
from decisis.domain.errors import ValidationFailed
from tests.conftest import eventually, running
from tests.processes import decisis, flags_of
from tests.views.helpers import copy_of, settled, status_of

PAGE = (Path(__file__).parents[2] / "docs" / "views.md").read_text("utf-8")
[SOURCE] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
FIND_SCHEMA, REMOVE = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)


def setbacks(ledger, api):
    eventually(lambda: not status_of(api, "setbacks")["lag"])
    schema = ledger.database.value(FIND_SCHEMA)
    rows = ledger.database.rows(f"SELECT memory_key, realized_outcome FROM {schema}.setbacks ORDER BY position")
    return [tuple(row.values()) for row in rows]


def test_the_view_in_the_docs_is_run_rebuilt_verified_and_removed(new_settings, tmp_path):
    file = tmp_path / "setbacks.py"
    file.write_text(SOURCE)
    settings = new_settings(views=(file,))
    flags = [*flags_of(settings), "--view", file]
    with running(settings) as (ledger, api):
        for key, success in (("a", False), ("b", True), ("c", False)):
            api.record(key)
            api("decision.outcome", memory_key=key, realized_outcome=f"About {key}", success=success)
        assert setbacks(ledger, api) == [("decision:a", "About a"), ("decision:c", "About c")]
        api("ledger.redact", memory_key="decision:c", reason="It named a customer")
        expected = [("decision:a", "About a"), ("decision:c", "")]
        assert setbacks(ledger, api) == expected
        verified = decisis("verify", *flags)
        assert verified.returncode == 0, verified.stdout + verified.stderr

        old = copy_of(ledger, "setbacks")
        ledger.database.rows(f"UPDATE {old.schema}.setbacks SET memory_key = 'edited' RETURNING 1")
        verified = decisis("verify", *flags)
        assert verified.returncode == 1
        assert "setbacks" in verified.stdout + verified.stderr

        rebuilt = decisis("rebuild", "setbacks", *flags)
        assert rebuilt.returncode == 0, rebuilt.stderr
        assert setbacks(ledger, api) == expected

        with ledger.database.session() as session:
            session.run(REMOVE)
        settled(ledger)
        assert "setbacks" not in [view["name"] for view in api("views.status")["views"]]
        assert not ledger.database.rows("SELECT FROM pg_tables WHERE tablename = 'setbacks'")


def test_a_view_that_raises_stops_alone_and_a_mended_version_replaces_it(new_settings, tmp_path):
    file = tmp_path / "setbacks.py"
    file.write_text(SOURCE.replace("event.model_dump()", "event.no_such_method()"))
    settings = new_settings(views=(file,))
    with running(settings) as (_, api):
        api.record("a")
        api("decision.outcome", memory_key="a", realized_outcome="It broke", success=False)
        error = eventually(lambda: status_of(api, "setbacks")["error"])
        assert error == "the event at position 2 cannot be applied: AttributeError"
        eventually(lambda: not status_of(api, "graph")["lag"])
    file.write_text(SOURCE.replace("version = 1", "version = 2"))
    with running(settings) as (ledger, api):
        settled(ledger)
        assert (status_of(api, "setbacks")["version"], status_of(api, "setbacks")["error"]) == (2, None)
        assert setbacks(ledger, api) == [("decision:a", "It broke")]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def (", "cannot be loaded: SyntaxError"),
        ("x = 1", "defines no subclass"),
        (SOURCE.replace('name = "setbacks"', 'name = "graph"'), "a `name` of its own"),
        (SOURCE.replace("org text,", "org txet,"), 'tables of the view setbacks.*"txet"'),
    ],
    ids=["syntax", "empty", "name", "sql"],
)
def test_a_faulty_view_file_is_refused_with_its_cause(new_settings, tmp_path, source, complaint):
    file = tmp_path / "faulty.py"
    file.write_text(source)
    with pytest.raises(ValidationFailed, match=complaint), open_ledger(new_settings(views=(file,))):
        pass
