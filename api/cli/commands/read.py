"""precedents, find, chain, show, history and list."""

from functools import partial

import click

from ....contract.lookups import ChainRequest, FindRequest, GetRequest, HistoryRequest, ListRequest, PrecedentsRequest
from ....formats.output.summaries import bracketed, excerpt, gist, moment, result, standing, whole
from ....formats.output.terminal import note, say
from ..flags import all_pages, with_request
from ..output.answers import Json, ask, ask_pages, warn_if_truncated
from ..output.diagrams import as_dot, as_mermaid, as_tree
from ..output.drawing import draw, draw_table
from ..target import Target

_LABEL_WIDTH = 15


@click.command()
@with_request(PrecedentsRequest, "query")
def precedents(target: Target, fields: Json) -> None:
    """Find the decisions most like a situation."""
    shared = {"also": list(target.repository.also)} if target.repository.also else {}
    ask(target, PrecedentsRequest.op, shared | fields, partial(_draw_precedents, bool(shared or "also" in fields)))


def _draw_precedents(with_namespaces: bool, answer: Json) -> None:
    for rank, row in enumerate(answer["precedents"], 1):
        where = f"in {whole(row['namespace'])}, " if with_namespaces and row.get("namespace") else ""
        about = f"{where}{whole(row['category'])}, {row['valid_at'][:10]}, {_likeness(row)}"
        heading = f"{rank}. {whole(row['memory_key'])}{bracketed(standing(row))}  ({about})"
        ground = {"Rests on": row.get("rests_on"), "In doubt": row.get("in_doubt")}
        lines = [f"  {label + ':':<10}{excerpt(', '.join(items), 200)}" for label, items in ground.items() if items]
        say("\n" * (rank > 1) + "\n".join([heading, *gist(row), *lines]))
    if not answer["precedents"]:
        note("No active decision matches.")
    _note_what_is_missing(answer, "decisions")


def _likeness(row: Json) -> str:
    return f"similarity {row['similarity']:.2f}" + ("" if row.get("close", True) else ", weak")


def _note_what_is_missing(answer: Json, what: str) -> None:
    if answer["pending_embeddings"]:
        note(f"{answer['pending_embeddings']:,} {what} are not embedded yet, so only their words find them.")
    warn_if_truncated(answer, "ask for fewer")


@click.command()
@with_request(FindRequest, "query")
def find(target: Target, fields: Json) -> None:
    """Find the facts most like a text, to update one and not repeat it."""
    ask(target, FindRequest.op, fields, _draw_memories)


def _draw_memories(answer: Json) -> None:
    for rank, row in enumerate(answer["memories"], 1):
        say(f"{rank}. {whole(row['memory_key'])}{bracketed(standing(row))}  ({_likeness(row)})")
        say(f"  {excerpt(row['value'], 200)}")
    if not answer["memories"]:
        note("No fact is recorded.")
    _note_what_is_missing(answer, "facts")


@click.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "mermaid", "dot"], case_sensitive=False),
    default="tree",
    help="How to draw it. Default: tree.",
)
@with_request(ChainRequest, "memory_key")
def chain(target: Target, fields: Json, form: str) -> None:
    """Draw what a decision rests on and what follows from it."""
    ask(target, ChainRequest.op, fields, partial(_draw_chain, form))


def _draw_chain(form: str, answer: Json) -> None:
    if form == "tree":
        draw(as_tree(answer))
    else:
        say(as_mermaid(answer) if form == "mermaid" else as_dot(answer))
    if not (answer["nodes"] or answer["seed_decision"]):
        note("It has no links and is not an active decision; check the key and the namespace.")
    warn_if_truncated(answer, "raise --max-hops, or start from a key at the edge")


@click.command()
@with_request(GetRequest, "memory_key")
def show(target: Target, fields: Json) -> None:
    """Show one decision in full, with what it rests on."""
    ask(target, GetRequest.op, fields, _draw_decision)


def _draw_decision(answer: Json) -> None:
    row = answer["decision"]
    say(whole(row["memory_key"]) + bracketed(standing(row)))
    _draw_fields(_fields_of(row) | {"Result": result(row), "Rests on": list(map(_premise, answer["premises"]))})
    warn_if_truncated(answer, "`decisis history` has every link")


def _premise(premise: Json) -> str:
    marks = bracketed(standing(premise) + ["changed since"] * premise["changed"])
    about = excerpt(premise["scenario"] or premise["content"], 70)
    return f"{premise['relation']}: {whole(premise['memory_key'])}{marks}  {about}".rstrip()


def _fields_of(row: Json) -> Json:
    agent, token = row["recorded_by"]["agent"], row["recorded_by"]["token"]
    return {
        "Category": row["category"],
        "Scenario": row["scenario"],
        "Decided": row["outcome"],
        "Because": row["reasoning"],
        "Not chosen": row["alternatives"],
        "Confidence": row["confidence"],
        "Decided by": row["decision_maker"],
        "In effect": moment(row["valid_at"]),
        "Review by": row["review_by"] and moment(row["review_by"]),
        "Recorded": f"{moment(row['made_at'])} by {agent}" + (token and f", with the token {token}"),
        "Record": f"{row['record_id']} (version {row['version']}, position {row['position']})",
        "Run": "" if row["run_id"] == "-" else row["run_id"],
        "Subject": row["subject"],
        "Tags": ", ".join(row["tags"]),
        "Files": row["files"],
        "Repo": row["repo"],
        "Taken from": row["source_resource_id"],
        "Provenance": [f"{name}: {row[name]}" for name in ("producer", "source", "state", "why") if row[name]],
        "Supersedes": row["supersedes"],
        "Superseded by": row["superseded_by"],
        "Deleted since": row["retired_reason"],
    }


def _draw_fields(fields: Json) -> None:
    """Later lines are indented, so that no text can pass for another field."""
    for label, value in fields.items():
        if value:
            text = "\n".join(value if type(value) is list else [str(value)]).strip()  # pyright: ignore[reportUnknownArgumentType]
            say(f"  {label + ':':<{_LABEL_WIDTH}}" + text.replace("\n", "\n  " + " " * _LABEL_WIDTH))


@click.command()
@all_pages
@with_request(HistoryRequest, "memory_key")
def history(target: Target, fields: Json, every: bool) -> None:
    """Show every record under a key, newest first."""
    ask_pages(target, HistoryRequest.op, fields, "records", every, _draw_history)


def _draw_history(answer: Json) -> None:
    for row in answer["records"]:
        say(f"{whole(row['memory_key'])}, version {row['version']}{bracketed(standing(row))}")
        later = {
            "Rests on": [f"{link['relation']}: {link['memory_key']}" for link in row["links"]],
            "Results": [f"{moment(o['at'])} by {o['agent']}, {result(o)}" for o in row["outcomes"]],
            "Reaffirmed": [f"{moment(r['at'])} by {r['agent']}  {r['note']}" for r in row["reaffirmations"]],
        }
        _draw_fields(_fields_of(row) | later)
        say("")
    warn_if_truncated(answer, "`decisis call ledger.events` has every outcome")


@click.command("list")
@all_pages
@with_request(ListRequest)
def list_(target: Target, fields: Json, every: bool) -> None:
    """List decisions, newest first."""
    ask_pages(target, ListRequest.op, fields, "decisions", every, _draw_list)


def _draw_list(answer: Json) -> None:
    rows = [
        (
            whole(row["memory_key"]),
            row["made_at"][:10],
            ", ".join(standing(row)) or "active",
            excerpt(row["category"], 24),
            excerpt(row["scenario"] or row["reasoning"]),
        )
        for row in answer["decisions"]
    ]
    if rows:
        draw_table(("Key", "Recorded", "Standing", "Category", "Scenario"), rows)
    else:
        note("No decision matches.")
    if "total" in answer and rows:
        note(f"{answer['total']:,} in all.")
