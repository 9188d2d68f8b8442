"""What the commands that write a decision share."""

from ....formats.output.terminal import note, say
from ..target import Target
from .answers import Json


def with_paths_from_root(target: Target, fields: Json) -> Json:
    if "files" not in fields:
        return fields
    return fields | {"files": [path and target.repository.from_root(path) for path in fields["files"]]}


def decision_fields(target: Target, fields: Json) -> Json:
    """A person at a terminal can wait for the model, so the check is on."""
    return {"repo": target.repository.repo, "check": True} | with_paths_from_root(target, fields)


def draw_record(answer: Json) -> None:
    say(answer["memory_key"])
    if not answer["record_id"]:
        note(f"Its proposal is {answer['proposal_id']}.")
    elif not answer["created"] and not answer["proposal_id"]:
        note("It says the same as the latest record, so nothing was written.")
    elif replaced := answer["replaced"]:
        note(f"It replaces the record {replaced['record_id']}, which said: {replaced['outcome']}")
    if answer.get("rejected_because"):
        note(f"It was rejected because: {answer['rejected_because']}")
    draw_cautions(answer)


def draw_cautions(answer: Json) -> None:
    if "file" in answer:
        note(f"It is in {answer['file']}. Commit that file.")
    for link in answer["skipped_links"]:
        note(f"warning: {link['memory_key']} is not linked: {link['reason']}")
    for row in answer.get("goes_against", ()):
        verb = "rejected" if row["kind"] == "rejected" else "says"
        note(f"warning: this goes against {row['memory_key']}, which {verb}: {row['words']}")
