"""Which decisions bear on a change, given each kind of evidence alone."""

import pytest

from decisis.checks.bearing.ranking import Probe
from decisis.checks.changes import Change
from decisis.checks.work import Work
from decisis.repository.checker import Checker
from decisis.repository.config import Repository
from decisis.repository.files.reading import read_tree
from decisis.repository.files.stated import rows_of
from tests.cli.test_import_git import git

ADRS = {
    "0001-money": ("Store money as integers", "An amount is a `MinorUnits` value. Floats drift when they are summed."),
    "0002-queue": ("Run jobs from an outbox", "A worker polls the `outbox_rows` table. No broker is installed."),
    "0003-dates": ("Keep times in UTC", "The browser converts a timestamp to the reader's zone."),
    "0004-flags": ("Hide unfinished features", "A toggle is removed within one month of its launch."),
    "0005-pictures": ("Resize pictures on upload", "Thumbnails are made once and served from the bucket."),
}


class Shop:
    def __init__(self, root):
        self.root = root
        self.git("init", "-q")
        for name in ADRS:
            self.decide(name)

    def git(self, *arguments):
        git("-C", self.root, *arguments)

    def commit(self, path, text, message="Work"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        self.git("add", ".")
        self.git("commit", "-qm", message)

    def decide(self, name, front_matter="", more=""):
        title, choice = ADRS[name]
        text = f"{front_matter}# ADR-{name[:4]}: {title}\n\nStatus: Accepted\n\n## Decision\n\n{choice} {more}\n"
        self.commit(f"adr/{name}.md", text)

    def bears_on(self, path, added=""):
        """Each decision's name, with why it was chosen. Without `added`, the file is only read."""
        rows = rows_of(read_tree(Repository(self.root, "shop", "shop", tables={"adr": {"folders": ["adr"]}})))
        file = self.root / path
        before = file.read_text() if file.exists() else ""
        work = Work([Probe(path, "", file.exists())], [Change(path, before, before + added)] * bool(added), [])
        self.found = Checker(self.root).check(rows, work)["bears_on"]
        return {row["source"].removeprefix("adr/").removesuffix(".md"): row["why"] for row in self.found}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.parametrize("spelling", ["MinorUnits", "minor_units", "minor-units", "MINOR_UNITS"])
def test_an_identifier_finds_its_decision_however_it_is_spelt(shop, spelling):
    [(name, why)] = shop.bears_on("cart.py", f"total = {spelling}(amount)\n").items()
    assert name == "0001-money" and spelling in why
    assert "MinorUnits" in shop.found[0]["passage"]


def test_nothing_is_said_when_nothing_is_close(shop):
    shop.commit("storefront/logo.css", "img { width: 2em }\n")
    assert shop.bears_on("storefront/logo.css", "header { color: teal }\n") == {}
    assert shop.bears_on("storefront/logo.css") == {}
    assert shop.bears_on("kernel/sched.c", "spin_lock(&runqueue->lock);\n") == {}


@pytest.mark.parametrize("citation", ["ADR-0002", "adr 2", "ADR_002", "docs/adr/0002-queue.md"])
def test_a_file_that_cites_a_decision_is_tied_to_it(shop, citation):
    shop.commit("mail/send.py", f"# See {citation}.\n")
    assert shop.bears_on("mail/send.py") == {"0002-queue": "mail/send.py cites it"}


def test_so_is_a_file_whose_commits_cite_it(shop):
    shop.commit("mail/send.py", "pass\n", "Send later, as ADR-2 says")
    assert shop.bears_on("mail/send.py") == {"0002-queue": "commits to mail/send.py cite it"}


TWO_TOPICS = "timestamp zone toggle launch\n"


@pytest.mark.parametrize("name", ["0003-dates", "0004-flags"])
@pytest.mark.parametrize(
    "evidence",
    [
        lambda shop, number: shop.commit("admin/other.py", f"# ADR-{number}\n"),
        lambda shop, number: shop.commit("tests/test_banner.py", f"# ADR-{number}\n"),
        lambda shop, number: shop.commit("docs/design.md", f"The admin banner follows ADR-{number}.\n"),
        lambda shop, number: shop.decide("0005-pictures", more=f"This builds on ADR-{number}."),
    ],
    ids=["a neighbour", "its test", "a document", "another decision"],
)
def test_other_citations_choose_between_two_that_the_words_fit(shop, evidence, name):
    shop.commit("admin/banner.py", "pass\n")
    evidence(shop, name[:4])
    assert next(iter(shop.bears_on("admin/banner.py", TWO_TOPICS))) == name


def test_a_narrow_path_beats_a_broad_one_and_three_are_named_at_most(shop):
    patterns = ["**/*.py", "billing/", "billing/tax/rates.py", "billing/tax/", "**"]
    for name, pattern in zip(ADRS, patterns, strict=True):
        shop.decide(name, f"---\nfiles: ['{pattern}']\n---\n")
    assert list(shop.bears_on("billing/tax/rates.py")) == ["0003-dates", "0004-flags", "0002-queue"]


def test_a_new_file_in_the_projects_own_folder_needs_fewer_words(shop):
    shop.commit("storefront/page.py", "pass\n")
    shop.commit("scripts/build.py", "pass\n")
    noise = " ".join(f"alpha{a}{b}" for a in "bcdfg" for b in "bcdfg")
    added = f"{noise}\nthumbnails = bucket\n"
    assert list(shop.bears_on("storefront/new/gallery.py", added)) == ["0005-pictures"]
    assert shop.bears_on("scripts/gallery.py", added) == shop.bears_on("elsewhere/gallery.py", added) == {}
