"""A rule: the part of a decision that a machine can check. It is data, and `checks/rules.py` matches it."""

import shlex
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from .values import Value

RuleKind = Literal["code", "text", "command", "package"]
RULE_KINDS: tuple[RuleKind, ...] = ("code", "text", "command", "package")


def _one_or_many(patterns: object) -> object:
    return [patterns] if isinstance(patterns, str) else patterns


def _as_line(words: object) -> object:
    return shlex.join(map(str, cast(list[object], words))) if isinstance(words, list) else words


def _optional(default: Any, description: str, **settings: Any) -> Any:
    """A rule is shown and stored as it was written, without the fields that it does not use."""
    return Field(default=default, description=description, exclude_if=lambda value: not value, **settings)


_Text = Annotated[str, StringConstraints(max_length=4096)]
_Patterns = Annotated[tuple[_Text, ...], Field(max_length=1000), BeforeValidator(_one_or_many)]


class Rule(Value):
    """What a change must not add. Give exactly one of `code`, `text`, `command` and `package`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    code: _Text = _optional("", "An ast-grep pattern, such as `print($$$)`. It needs `language`.")
    language: _Text = _optional("", "The language of `code`, such as `python`.")
    text: _Text = _optional("", "A regular expression.")
    command: Annotated[_Text, BeforeValidator(_as_line)] = _optional(
        "", "Words that one shell command holds, in order, such as `git push --force`."
    )
    package: _Text = _optional("", "The name of a package.")
    files: _Patterns = _optional((), "The paths, folders or globs that it applies to.")
    except_: _Patterns = _optional((), "The paths, folders or globs that it leaves alone.", alias="except")
    message: _Text = _optional("", "What to tell whoever breaks it.")

    @model_validator(mode="after")
    def _has_one_pattern(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in RULE_KINDS) != 1 or not self.pattern.strip():
            raise ValueError("a rule has exactly one of code, text, command and package")
        if self.code and not self.language.strip():
            raise ValueError("a rule with code needs its language, such as python")
        if self.language and not self.code:
            raise ValueError("language goes only with code; to narrow another rule, give files")
        return self

    @property
    def kind(self) -> RuleKind:
        return next(kind for kind in RULE_KINDS if getattr(self, kind))

    @property
    def pattern(self) -> str:
        return getattr(self, self.kind)


class Trial(Value):
    """What a rule did when it was tried in a checkout."""

    lines: int = Field(ge=0, lt=2**53, description="The lines of the tree that it hits.")
    stopped: int = Field(ge=0, lt=2**53, description="The commits that it would have stopped.")
    commits: int = Field(ge=0, lt=2**53, description="The latest commits that it was tried on.")
