"""The SQL views and the CSV export."""

import csv
import re
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.rows import dict_row

from decisis.application.view_progress import catch_up
from decisis.formats.csv_export import guard, unguard
from tests.audit.support import caller, decisis, live_schema, record, write_history

DOCS = Path(__file__).parents[2] / "docs" / "integrations.md"
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "'quoted", '=HYPERLINK("x","y")']


def connect(ledger, **more):
    return psycopg.connect(ledger.settings.database_url, autocommit=True, row_factory=dict_row, **more)


@pytest.fixture
def reader(ledger):
    """A connection as the role that the documented recipe makes, in a ledger with two orgs."""
    for org in ("acme", "other"):
        write_history(caller(ledger, org=org))
    catch_up(ledger, ["graph"])
    role = "reports_" + uuid4().hex
    [recipe] = (block for block in re.findall(r"```sql\n(.*?)```", DOCS.read_text("utf-8"), re.S) if "ROLE" in block)
    with connect(ledger) as owner:
        owner.execute(recipe.replace("acme_reports", role))
    with connect(ledger) as connection:
        connection.execute(f"SET SESSION AUTHORIZATION {role}")
        yield connection


def test_the_views_agree_with_the_operations(ledger):
    call = caller(ledger, agent="")
    write_history(caller(ledger))
    record(call, "store", outcome="Redis", attributes={"gb": 2})
    call("decision.revert", memory_key="store", reason="Too soon")
    listed = call("decision.list", every_record=True)["decisions"]
    with connect(ledger) as owner:
        rows = owner.execute("SELECT * FROM decisis_sql.decisions ORDER BY position DESC").fetchall()
        outcomes = owner.execute("SELECT record_id, realized_outcome FROM decisis_sql.outcomes").fetchall()
        links = owner.execute("SELECT from_key, relation, to_key FROM decisis_sql.links WHERE active").fetchall()
        documented = DOCS.read_text("utf-8")
        for row in owner.execute(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = 'decisis_sql'"
        ):
            assert f"`{row['column_name']}`" in documented
    for name in ("record_id", "status", "outcome", "attributes", "realized_outcome", "success", "confidence"):
        assert [row[name] or None for row in rows] == [row[name] or None for row in listed]
    assert outcomes == [{"record_id": listed[0]["record_id"], "realized_outcome": "It held"}]
    assert {("decision:store", "caused", "decision:pool"), ("decision:bouncer", "supersedes", "decision:pool")} <= {
        tuple(link.values()) for link in links
    }


def test_a_reader_sees_one_org_and_nothing_else(reader, ledger):
    for view in ("namespaces", "decisions", "outcomes", "links"):
        assert reader.execute(f"SELECT DISTINCT org FROM decisis_sql.{view}").fetchall() == [{"org": "acme"}]
    for statement in (
        "SELECT * FROM decisis.events",
        f"SELECT * FROM {live_schema(ledger, 'graph')}.records",
        "DELETE FROM decisis_sql.namespaces",
        "INSERT INTO decisis.sql_readers VALUES (current_user, 'other')",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(statement)
    seen = []
    reader.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    reader.execute(
        "CREATE FUNCTION pg_temp.peek(text) RETURNS bool COST 0.0001 LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$"
    )
    shown = reader.execute("SELECT FROM decisis_sql.decisions WHERE pg_temp.peek(record_id)").rowcount
    assert len(seen) == shown == 4


def test_grants_and_views_of_your_own_survive_rebuilds_even_under_a_long_query(reader, ledger):
    count = "SELECT count(*) FROM decisis_sql.decisions"
    with connect(ledger) as owner:
        owner.execute(f"CREATE VIEW public.mine AS {count}")
        with reader.transaction():
            reader.execute(count)
            decisis("rebuild", "graph", on=ledger.settings)
            assert reader.execute(count).fetchone() == {"count": 4}
        decisis("rebuild", "graph", on=ledger.settings)
        record(caller(ledger, org="acme"), "later")
        catch_up(ledger, ["graph"])
        assert reader.execute(count).fetchone() == {"count": 5}
        assert owner.execute("TABLE public.mine").fetchone() == {"count": 9}


@given(st.text() | st.text("'=+-@ \t\r\na", max_size=4))
def test_a_guarded_cell_starts_no_formula_and_reads_back(text):
    assert not guard(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unguard(guard(text)) == text


def test_the_csv_export_is_safe_filtered_and_oldest_first(ledger, tmp_path):
    call, out = caller(ledger), tmp_path / "cases.csv"
    for number, text in enumerate(FORMULAS):
        record(call, f"k{number}", outcome=text, reasoning='Two\n"lines", é', attributes={"n": -number}, user_id="ann")
    record(
        call,
        "k0",
        outcome="Overridden",
        user_id="bob",
        expected_record_id=call("decision.get", memory_key="k0")["decision"]["record_id"],
    )

    def exported(*flags):
        decisis("export", "--format", "csv", "--out", out, *flags, on=ledger.settings)
        with out.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    rows = exported("--every-record", "--user-id", "ann")
    assert [unguard(row["outcome"]).strip() for row in rows] == [text.strip() for text in FORMULAS]
    assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for row in rows for cell in row.values())
    assert (rows[0]["status"], rows[1]["attributes"], rows[1]["reasoning"]) == (
        "superseded",
        '{"n":-1}',
        'Two\n"lines", é',
    )
    assert len(exported()) == len(FORMULAS)
    assert len(exported("--where", "n<-6")) == 2
    assert "only --format csv" in decisis("export", "--out", out, "--user-id", "ann", on=ledger.settings, status=2)
