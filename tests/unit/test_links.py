"""Every link of the manual leads somewhere, and so does every page that the code names."""

import re

import pytest

from project import ROOT

PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md"), ROOT / "examples/README.md"]
)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in found if "://" not in link]


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def target_of(page, link):
    return (page.parent / name).resolve() if (name := link.partition("#")[0]) else page


def is_broken(page, link):
    target, anchor = target_of(page, link), link.partition("#")[2]
    return not target.exists() or (bool(anchor) and anchor not in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if is_broken(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {target_of(ROOT / "README.md", link) for link in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page not in listed] == []


def test_the_pages_that_messages_and_comments_name_exist():
    sources = [*ROOT.glob("site_scons/**/*.py"), *ROOT.glob("rules/*.py"), *ROOT.glob("runner_src/**/*.*")]
    named = {page for file in [*sources, ROOT / "sconsw"] for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []
