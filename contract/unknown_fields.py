"""What becomes of a field that an operation does not have: a request is honoured or refused.

A harmless field is ignored, and named in the answer. The request is refused if ignoring the field would make it
do more, or show more, than its caller asked.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, Literal, cast, get_args, get_origin

from pydantic import BaseModel

from ..domain.errors import Problem
from . import limits
from .base import Request

Effect = Literal["reads", "writes", "removes"]

_REMOVING_VERBS = ("erase", "redact", "delete", "revert")
_MOST_GUESSES = 50  # in one object; further names are matched only by their letters, which costs far less


def _plain(name: str) -> str:
    """`dry_run`, `dryRun` and `Dry-Run` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def _names(words: str) -> frozenset[str]:
    return frozenset(map(_plain, words.split()))


# They say whose data a request touches, or on what condition it runs.
_GUARDS = _names("""
    org namespace agent user_id of_user_id memory_key record_id expected_record_id if_match_sha256 seen reasons
    one_off stage corrects sparse tombstone rules except as_of where filter precondition condition
""")
# They ask for something only when they are switched on, so `pinned: false` is harmless.
_PROTECTIONS = _names("""
    dry_run dry preview simulate validate_only check_only test_mode what_if noop no_write create_only no_overwrite
    idempotency_key etag proposed propose draft require_approval pinned locked immutable read_only protected
    sensitivity sensitive private confidential secret encrypt pii visibility acl
    ttl ttl_seconds expires expires_at expiry on_expire retention valid_to valid_until ephemeral char_limit
""")
_PERMISSIONS = _names("overwrite upsert replace commit persist apply execute")  # protections when switched off
_FILTERS = _names("""
    category subject decision_maker tag status success with_outcome_only trace_id since until valid_since valid_until
    repo files path query scenario outcome confidence grade producer source attributes memory_type type code
    proposed_by recorded_by before after from to start end date threshold
""")
_CONDITION = re.compile(r"(?i:expect(ed)?|if|unless|only|ttl|expires?|dry)(?:[_-]|(?<=[a-z])[A-Z])")
_NARROWING = re.compile(r"(?i:filter|exclude|min|not|with|without)(?:[_-]|(?<=[a-z])[A-Z])|.*_(only|before|after)$")
# Every field of a read narrows it, but for these.
_PRESENTATION = _names("limit top_k token_budget max_hops max_depth rank count counts wait_s")
_SYNONYMS = {
    **dict.fromkeys(_names("user customer customer_id person"), "user_id"),
    **dict.fromkeys(_names("tenant tenant_id org_id organization organisation"), "org"),
    **dict.fromkeys(_names("ns workspace"), "namespace"),
    **dict.fromkeys(_names("key"), "memory_key"),
    **dict.fromkeys(_names("if_match expected_version expected_id"), "expected_record_id"),
}


def effect_of(request_type: type[Request[Any]], body: Mapping[str, Any]) -> Effect:
    """A batch removes if any of its operations does."""
    if request_type.role == "viewer":
        return "reads"
    inner: Any = body.get(request_type.screened_apart)
    asked: list[Any] = [{**body, "op": request_type.op}, *(inner if type(inner) is list else ())]
    objects = [cast(dict[str, Any], it) for it in asked if type(it) is dict]
    removes = (str(it.get("op")).endswith(_REMOVING_VERBS) or it.get("tombstone") for it in objects)
    return "removes" if any(removes) else "writes"


def refusals(request_type: type[Request[Any]], body: Mapping[str, Any]) -> list[Problem]:
    """A problem for each unknown field that may not be ignored, at any depth."""
    if body.keys() <= _known(request_type) and body.keys().isdisjoint(_nested(request_type)):
        return []
    # A line of an import names its operation.
    fields = {name: value for name, value in body.items() if (name, value) != ("op", request_type.op)}
    return list(_refusals_in(request_type, fields, effect_of(request_type, body), ""))


def _refusals_in(model: type[BaseModel], body: Mapping[str, Any], effect: Effect, path: str) -> Iterator[Problem]:
    known = _known(model)
    for problem in refusals_of({name: it for name, it in body.items() if name not in known}, known, effect):
        yield Problem(path + problem.field, problem.message)
    for name, inner in _nested(model).items():
        value: Any = body.get(name)
        items: Any = enumerate(cast(Any, value)) if type(value) is list else [(None, value)]
        for index, item in items:
            if type(item) is dict:
                yield from _refusals_in(
                    inner, cast(dict[str, Any], item), effect, f"{path}{name}.{'' if index is None else f'{index}.'}"
                )


def refusals_of(ignored: Mapping[str, Any], fields: Collection[str], effect: Effect) -> list[Problem]:
    """Judge what would be ignored by an operation that has these fields. A null counts as left out."""
    problems: list[Problem] = []
    known = frozenset(fields)
    for count, (name, value) in enumerate(ignored.items()):
        if value is None or len(problems) >= limits.LIST:
            continue
        name = name[: limits.NAME]
        concept, meant = _meaning(name, known, effect == "reads", count < _MOST_GUESSES)
        if effect == "removes":
            why = "one that removes data takes no unknown field"
        elif _matters(name, concept, value, effect == "reads", is_field=meant is not None and _plain(meant) == concept):
            why = "ignoring it could " + ("show" if effect == "reads" else "do") + " more than you asked"
        else:
            continue
        remedy = f"did you mean {meant}?" if meant else "leave it out"
        problems.append(Problem(name, f"is no field of this operation, and {why}; {remedy}"))
    return problems


def _matters(name: str, concept: str, value: Any, reads: bool, *, is_field: bool) -> bool:
    if concept in _PERMISSIONS:
        return not reads and value in (False, "false")
    if concept in _PROTECTIONS and not (reads and is_field):
        return bool(value)
    if value in ("", [], {}):
        return False
    if concept == "reasons":  # a guard that lists what to clear, where a text is only a remark
        return isinstance(value, list)
    if concept in _GUARDS or _CONDITION.match(name):
        return True
    return reads and concept not in _PRESENTATION and (is_field or concept in _FILTERS or bool(_NARROWING.match(name)))


@lru_cache(maxsize=1024)
def _meaning(name: str, fields: frozenset[str], reads: bool, guess: bool) -> tuple[str, str | None]:
    """The plain name that this one most likely stands for, and the operation's own field for that, if it has one."""
    own = {_plain(field): field for field in fields}
    vocabulary = {*own, *_GUARDS, *_PROTECTIONS, *(_FILTERS if reads else ())}
    concept = _plain(_SYNONYMS.get(_plain(name), name))
    if guess and concept not in vocabulary | _PERMISSIONS:
        concept = next(iter(get_close_matches(concept, vocabulary, 1, 0.8)), concept)
    near = [concept] if concept in own or not guess else get_close_matches(concept, own, 1, 0.75)
    return concept, own.get(near[0]) if near else None


def ignored_fields(request_type: type[Request[Any]], body: Mapping[str, Any]) -> dict[str, Any]:
    """The `ignored_args` and `did_you_mean` of an answer; empty when every field is known."""
    known, reads = _known(request_type), request_type.role == "viewer"
    if not (ignored := sorted(body.keys() - known)):
        return {}
    guesses = {name: _meaning(name[: limits.NAME], known, reads, True)[1] for name in ignored[:_MOST_GUESSES]}
    return {"ignored_args": ignored, "did_you_mean": {name: meant for name, meant in guesses.items() if meant}}


@cache
def _known(model: type[BaseModel]) -> frozenset[str]:
    names = {field.alias or name for name, field in model.model_fields.items()}
    return frozenset(names | {"run_id"} if issubclass(model, Request) else names)


@cache
def _nested(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The fields that hold an object with fields of its own, or a list of such objects."""

    def held_by(annotation: Any) -> Iterator[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
        elif get_origin(cast(Any, annotation)) is not dict:
            for argument in get_args(annotation):
                yield from held_by(argument)

    return {name: inner for name, field in model.model_fields.items() for inner in held_by(field.annotation)}
