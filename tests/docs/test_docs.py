"""The manual's Python runs as it is written, its links lead somewhere, and its reference is new."""

import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [*sorted(DOCS.glob("*.md")), DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md"]


def snippets(page):
    """Those that need a cluster or many minutes follow a comment that says so."""
    found = re.findall(r"(<!-- not run.*\n)?```python\n((?s:.*?))```", page.read_text("utf-8"))
    return [code for skipped, code in found if not skipped]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all pages, so that `quick` is run once."""
    return tmp_path_factory.mktemp("docs")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name
)
def test_the_python_of_a_page_runs(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {}
    for code in snippets(page):
        exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_docstrings_give():
    reference = runpy.run_path(str(DOCS / "write_api.py"))["reference"]()
    assert (DOCS / "api.md").read_text("utf-8") == reference, "Run python docs/write_api.py"
