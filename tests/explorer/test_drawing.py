"""The explorer's pure parts: addresses, diffs and the graph's layout."""

from itertools import combinations
from urllib.parse import urljoin

from hypothesis import given, settings
from hypothesis import strategies as st

from decisis.api.explorer.addresses import address, own_page, segments_of
from decisis.api.explorer.chain import Node, draw
from decisis.api.explorer.changes import word_diff
from decisis.api.explorer.labels import after_headline, headline
from decisis.api.explorer.layout import HEIGHT, WIDTH, lay_out
from decisis.contract.lookups import ChainAnswer

seeded = settings(derandomize=True, deadline=None, max_examples=150)


@seeded
@given(st.lists(st.text("./~%?# a\n\\é", min_size=1, max_size=5), min_size=1, max_size=4))
def test_an_address_comes_back_as_it_went(names):
    url = address(*names)
    assert urljoin("/", url) == url == own_page(url)
    assert segments_of(url.encode()) == names


def sides(pieces):
    return ["".join(text for kind, text in pieces if kind != other) for other in ("added", "removed")]


@seeded
@given(st.text("ab .\n选", max_size=40), st.text("ab .\n选", max_size=40))
def test_a_diff_holds_both_texts(old, new):
    assert sides(word_diff(old, new)) == [old, new]


def test_a_diff_of_long_texts_falls_back_to_sentences_and_then_to_the_whole():
    old = "".join(f"Sentence {n} has a few words. " for n in range(200))
    new = old.replace("Sentence 1 ", "Phrase 1 ").replace("Sentence 198 ", "Phrase 198 ")
    added = [text for kind, text in word_diff(old, new) if kind == "added"]
    assert added == ["Phrase 1 has a few words. ", "Phrase"]
    old, new = "a b " * 25_000, "b a " * 25_000
    assert [kind for kind, _ in word_diff(old, new)] == ["removed", "added", "same"]
    assert sides(word_diff(old, new)) == [old, new]


def test_a_headline_and_its_rest_lose_nothing():
    rest = "This proposal runs on. " * 10 + "End."
    title = "Tabs vs. Spaces: Rationale: How to indent, e.g. In files."
    assert (headline(f"{title} {rest}"), after_headline(f"{title} {rest}")) == (title, rest)
    assert (headline("Title\n\nContext"), after_headline("Title\n\nContext")) == ("Title", "Context")
    assert (headline("Short: whole"), after_headline("Short: whole")) == ("Short: whole", "")
    unbroken = "word " * 60 + "end"
    assert headline(unbroken).endswith("word…")
    assert after_headline(unbroken) == unbroken


def test_crossed_edges_are_untangled():
    layout = lay_out({"a": 0, "b": 0, "c": 0, "z": 1, "y": 1, "x": 1}, [("a", "x"), ("b", "y"), ("c", "z")])
    assert layout.crossings == 0
    assert [layout.corners[key][1] for key in "abc"] == [layout.corners[key][1] for key in "xyz"]


def chain_of(links, hops):
    """What decision.chain answers for the seed `0`."""
    nodes, plain = {}, {"decision": None, "status": "active", "grade": "", "source": "", "content": ""}
    frontiers = {"upstream": {"0"}, "downstream": {"0"}}
    for hop in range(1, hops + 1):
        for way, frontier in frontiers.items():
            steps = [(head, tail) if way == "upstream" else (tail, head) for tail, head in links]
            found = {key: via for via, key in steps if via in frontier and key != "0" and key not in nodes}
            for key, via in found.items():
                nodes[key] = plain | {"memory_key": key, "hop": hop, "direction": way, "via": via}
            frontiers[way] = set(found)
    rows = [node | {"relation": "caused"} for node in nodes.values()]
    edges = [{"upstream": a, "downstream": b, "relation": "caused"} for a, b in links if {a, b} <= {"0", *nodes}]
    return ChainAnswer(seed="0", seed_decision=None, nodes=rows, edges=edges, truncated=False)


keys = st.integers(0, 11).map(str)


@seeded
@given(st.lists(st.tuples(keys, keys).filter(lambda pair: pair[0] != pair[1]), unique=True), st.integers(1, 3))
def test_any_graph_is_drawn_left_to_right_with_no_overlap_and_no_link_lost(links, hops):
    drawing = draw(Node("0", "", "active", ""), chain_of(links, hops + 1), [], hops, rows=3)
    corners = drawing.layout.corners
    assert all(corners[edge.tail][0] + WIDTH < corners[edge.head][0] for edge in drawing.edges)
    for (x, y), (other_x, other_y) in combinations(corners.values(), 2):
        assert abs(x - other_x) >= WIDTH or abs(y - other_y) >= HEIGHT
    for x, y in corners.values():
        assert 0 <= x <= drawing.layout.width - WIDTH
        assert 0 <= y <= drawing.layout.height - HEIGHT
    between = {link for link in links if set(link) <= corners.keys()}
    assert {(edge.tail, edge.head) for edge in drawing.edges + drawing.undrawn} == between
    assert drawing.beyond["0", 1] == sum(tail == "0" and head not in corners for tail, head in links)
