"""What the manual refers to exists."""

import re

import pytest
from harness import ROOT
from manual_pages import FENCED

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An installation has only these, and its links must work too.
INSTALLED = {ROOT / "README.md", ROOT / "LICENSE", *(ROOT / "docs").iterdir()}


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def test_links_lead_to_pages_and_headings():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if target not in INSTALLED or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_paths_in_the_source_exist():
    path = re.compile(r"`((?:core|plugins|sdk|scripts|tests|cmake|\.ci)/[\w/.-]+)[` ]")
    named = {found for page in PAGES for found in path.findall(prose(page))}
    assert len(named) > 20
    # A word in capitals stands for the reader's own.
    assert [it for it in named if not re.search("/[A-Z]+", it) and not (ROOT / it).exists()] == []


def test_c_names_are_in_the_installed_headers():
    folders = (ROOT / "core/include", ROOT / "sdk/kit/include")
    headers = "".join(path.read_text() for folder in folders for path in folder.rglob("*.h"))
    # The entry of a static plugin has the plugin's id at its end.
    name = re.compile(r"(?<![\w-])(?!tn_plugin_entry_)(?:tn|TN)_\w*[^\W_]\b")
    used = {found for page in PAGES for found in name.findall(page.read_text())}
    assert len(used) > 50
    assert used - set(name.findall(headers)) == set()


@pytest.mark.parametrize(
    ("script", "heading"), [(".ci/run", "CI"), ("scripts/long-tests", "The long suites")]
)
def test_the_stages_are_those_of_the_script(script, heading):
    section = prose(ROOT / "docs/testing.md").split(f"## {heading}\n")[1].split("\n## ")[0]
    stages = re.findall(r"^stage_(\w+)\(", (ROOT / script).read_text(), re.MULTILINE)
    assert set(re.findall(r"^\| `(\w+)` ", section, re.MULTILINE)) == set(stages)
