"""Matching rules and reading shell commands, with no ledger."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.checks.changes import Change
from decisis.checks.rules import Matcher, check_rules
from decisis.checks.shell import parse
from decisis.domain.errors import ValidationFailed
from decisis.domain.rules import Rule

seeded = settings(derandomize=True, deadline=None, max_examples=100)
PRINT = Rule(code="print($$$)", language="python")
sources = st.lists(st.sampled_from(["print(1)", "print(x)", "x = 1", "# print(2)", "y = 'print(3)'", ""]), max_size=8)


def lines_hit(rule, before, after, path="src/a.py"):
    return sorted(hit.line for hit in Matcher([Change(path, before, after)]).hits(rule))


@seeded
@given(sources, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_a_new_file_is_hit_at_each_call_however_it_is_saved(lines, line_end, mark):
    calls = [number for number, line in enumerate(lines, 1) if line.startswith("print")]
    assert lines_hit(PRINT, "", mark + line_end.join(lines)) == calls


@seeded
@given(sources, st.randoms(use_true_random=False))
def test_moving_or_deleting_lines_adds_nothing(lines, random):
    after = random.sample(lines, random.randint(0, len(lines)))
    for rule in (PRINT, Rule(text=r"print\(\w\)")):
        assert lines_hit(rule, "\n".join(lines), "\n".join(after)) == []


def test_files_and_except_narrow_a_rule():
    rule = Rule.model_validate({"text": "TODO", "files": "src/", "except": "src/old/"})
    assert [lines_hit(rule, "", "TODO", path) for path in ("src/a", "src/old/a", "b")] == [[1], [], []]


@pytest.mark.parametrize(
    "rule",
    [{"text": "("}, {"text": r"(a)\1"}, {"text": "x*"}, {"code": "f()", "language": "klingon"}, {"package": "a>=1"}],
    ids=str,
)
def test_a_rule_that_does_not_compile_is_refused(rule):
    with pytest.raises(ValidationFailed, match="does not compile"):
        check_rules([Rule(**rule)])


@pytest.mark.parametrize(
    ("line", "is_hit"),
    [
        ("git push origin main --force", True),
        ("cd a && sudo /usr/bin/git push --force", True),
        ("bash -c 'git push --force'", True),
        ("git push; rm --force a", False),
        ("git commit -m 'never git push --force'", False),
        ("echo git push --force", False),
    ],
)
def test_a_command_rule_needs_its_words_in_one_command(line, is_hit):
    assert any(Matcher([], parse(line).commands).hits(Rule(command="git push --force"))) is is_hit


@seeded
@given(st.lists(st.text("ab ;&|>$`'\"\\\n()#*é", min_size=1, max_size=12), max_size=4))
def test_quoted_words_are_arguments_and_never_commands_or_redirects(words):
    script = parse(shlex.join(["tool", *words]))
    assert ([command.words for command in script.commands], script.writes) == ([("tool", *words)], [])


@pytest.mark.parametrize("line", ["echo b >> f", "echo b | tee -a f", "printf 'a\\nb\\n' > f", "sed -i 's/a/a\\nb/' f"])
def test_a_redirect_tee_and_sed_are_edits(line):
    [write] = parse(line).writes
    assert (write.path, write.applied_to("a\n")) == ("f", "a\nb\n")


@pytest.mark.parametrize("rule", [Rule(package="tenacity"), Rule(command="pip install tenacity")], ids=str)
def test_a_command_that_is_continued_over_lines_is_read_whole(rule):
    before = "FROM python\nRUN true \\\n  && pip install \\\n    flask\n"
    after = before.replace("    flask", "    tenacity \\\n    flask")
    assert lines_hit(rule, before, after, "Dockerfile") == [4]
    assert lines_hit(rule, after, after.replace("flask", "django"), "Dockerfile") == []
