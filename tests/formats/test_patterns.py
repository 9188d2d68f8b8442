from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.domain.errors import ValidationFailed
from decisis.domain.patterns import check_braces, coverage
from decisis.projections.graph.patterns import anchors_of_paths, anchors_of_patterns

SPACE = "0" * 32


def closeness(pattern, path):
    return coverage([path])(pattern).get(path, 0)


def is_indexed(pattern, path):
    return not set(anchors_of_patterns(SPACE, [pattern])).isdisjoint(anchors_of_paths(SPACE, [path]))


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("web/**/*.{ts,tsx}", "web/a/b.ts web/b.tsx", "web/b.js lib/b.ts"),
        ("{api,web/{app,lib}}/", "api/a.py web/lib/b.ts", "web/c.ts"),
        ("{Makefile,*.mk}", "a/Makefile a/b.mk", "a/b.c"),
        ("a/{b,c}/d", "a/{b,c}/d a/c/d", "a/e/d"),
        ("{{cookiecutter.name}}/*.py", "{{cookiecutter.name}}/a.py", "cookiecutter.name/a.py"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx app/d/page.tsx"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("app/[[...slug]]/", "app/[[...slug]]/page.tsx", "app/s]/page.tsx"),
        ("app/[user-id]", "app/[user-id]/page.tsx", "app/u/page.tsx"),
        ("pages/[id].{js,tsx}", "pages/[id].js", "pages/i.js"),
        ("pages/[id].*", "pages/[id].js", "pages/i.js"),
        ("*.[ch]", "src/a.c src/a.h", "src/a.o"),
        ("[Mm]akefile", "Makefile a/makefile", "Rakefile"),
        ("src/[ab].py", "src/a.py", "src/c.py"),
        ("db/[0-9]/[a-z]/[!x]/v[12]", "db/1/b/c/v2/a.sql", "db/1/b/x/v2/a.sql"),
        ("a/" * 20 + "b", "a/" * 20 + "b/c", "a/" * 20 + "c"),
    ],
)
def test_what_a_pattern_covers(pattern, covered, not_covered):
    assert all(closeness(pattern, path) and is_indexed(pattern, path) for path in covered.split())
    assert not any(closeness(pattern, path) for path in not_covered.split())


def plainly_covers(wanted, names):
    if not wanted:
        return True
    if wanted[0] == "**":
        return any(plainly_covers(wanted[1:], names[start:]) for start in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], wanted[0]) and plainly_covers(wanted[1:], names[1:])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "**", "*", "a*", "?", "*.[ch]"]), min_size=2, max_size=5),
    st.lists(st.sampled_from(["a", "b", "ab", "a.c"]), min_size=1, max_size=10),
)
def test_the_index_agrees_with_a_plain_matcher(wanted, names):
    pattern, path = "/".join(wanted), "/".join(names)
    assert bool(closeness(pattern, path)) == plainly_covers(wanted, names)
    assert is_indexed(pattern, path) or not plainly_covers(wanted, names)


def test_a_deep_path_has_few_anchors():
    assert len(anchors_of_paths(SPACE, ["a/" * 2040])) < 12


@pytest.mark.parametrize("pattern", ["{a,b}" * 7, "{" * 1000 + "a,b" + "}" * 1000, "{a,{1..99999999}}"])
def test_braces_that_give_too_much_are_refused_and_stored_ones_are_plain_text(pattern):
    with pytest.raises(ValidationFailed, match="braces"):
        check_braces(["fine/{a,b}", pattern])
    assert closeness(pattern, pattern)
