"""The docs' examples run, and their links lead somewhere."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from decisis.api.reference.text import anchor
from tests.processes import ServerProcess, environment, flags_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def examples_of(page):
    fences = (token for token in tokens_of(page) if token.type == "fence" and "run" in token.info.split())
    return [[it.info.split()[0], f"{page.name}:{it.map[0] + 1}", it.content] for it in fences]


def run_examples(page, folder, **variables):
    examples = examples_of(page)
    assert {language for language, *_ in examples} <= {"python", "sh"}, "only python and sh blocks can run"
    (folder / "examples.json").write_text(json.dumps(examples))
    (folder / ".curlrc").write_text("fail-with-body\n")  # or an example that is refused would pass
    (folder / "cwd").mkdir()
    variables |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CURL_HOME": str(folder),
        "DECISIS_DATA_DIR": str(folder / "data"),  # never the developer's own ledger
        "NO_PROXY": "127.0.0.1,localhost",
    }
    return subprocess.run(
        [sys.executable, ROOT / "tests" / "run_blocks.py", folder / "examples.json"],
        cwd=folder / "cwd",
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def broken_links(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    targets = (it.attrs.get("href") or it.attrs["src"] for it in inline if it.type in ("link_open", "image"))
    return [target for target in targets if not _resolves(page, urlsplit(target))]


def _resolves(page, target):
    if target.scheme or target.netloc:
        return True
    file = page.parent / unquote(target.path) if target.path else page
    if not (file.is_file() and file.suffix == ".md" and target.fragment):
        return file.exists()
    tokens = tokens_of(file)
    headings = (tokens[index + 1].content for index, it in enumerate(tokens) if it.type == "heading_open")
    return unquote(target.fragment) in map(anchor, headings)


@pytest.fixture(scope="module")
def server(new_settings):
    with ServerProcess(*flags_of(new_settings()), grpc=True) as process:
        yield {"DECISIS_URL": process.url, "DECISIS_GRPC": process.grpc}


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, server, tmp_path):
    ran = run_examples(page, tmp_path, DECISIS_NAMESPACE=f"docs-{page.stem.lower()}", **server)
    assert ran.returncode == 0, ran.stdout[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    assert broken_links(page) == []


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "false | cat\ntrue"),
        ("sh", 'curl -s "$DECISIS_URL/nowhere"'),
        ("python", "import os\nassert os.environ['KEY'] != 'kept' or first != 1"),
    ],
)
def test_a_broken_example_fails_and_is_named(language, code, server, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh run\nKEY=kept\n```\n```python run\nfirst = 1\n```\n```{language} run\n{code}\n```")
    ran = run_examples(page, tmp_path, **server)
    assert ran.returncode == 1
    assert "page.md:7" in ran.stdout.partition("--- page.md:7")[2]
    assert language == "sh" or "AssertionError" in ran.stdout


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`\n[1](#a-b) [2](page.md#c) [3](gone.md) ![4](gone.png) [5](https://example.com)")
    assert broken_links(page) == ["page.md#c", "gone.md", "gone.png"]
