"""A program's arguments, told apart as options and operands."""

from collections.abc import Sequence
from typing import NamedTuple


class Arguments(NamedTuple):
    options: list[tuple[str, str]]  # each with its value, or with ""
    operands: list[str]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


def read_arguments(words: Sequence[str], valued: str = "", *, in_order: bool = False) -> Arguments:
    """`valued` lists the options that take a value. With `in_order`, the first operand ends the options.

    `getopt` and `argparse` must know every option, and here only those that take a value are known.
    """
    takes_value, rest = valued.split(), iter(words)
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    for word in rest:
        name, equals, value = word.partition("=")
        if word == "--":
            operands += rest
        elif word == "-" or not word.startswith("-"):
            operands += [word, *rest] if in_order else [word]
        elif word.startswith("--") or name in takes_value:
            options.append((name, next(rest, "") if name in takes_value and not equals else value))
        else:
            for end, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes_value:
                    options.append((f"-{letter}", word[end:] or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
    return Arguments(options, operands)
