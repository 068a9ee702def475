"""The manual's tables say what the code's tables say."""

import re

from project import ROOT
from ptekiln.cli import reference_tables

DOCS = ROOT / "docs"


def test_the_generated_tables_are_current():
    assert [page.name for page in reference_tables.stale_pages(DOCS)] == [], f"run: {reference_tables.COMMAND}"


def test_each_table_stands_once_in_the_pages_that_the_command_rewrites():
    pages = reference_tables.DOCS.rglob("*.md")
    marked = [name for page in pages for name in reference_tables.tables_in(page.read_text())]
    assert sorted(marked) == sorted(reference_tables.TABLES)


def test_a_stale_table_is_found_and_only_that_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before.\n<!-- table cores -->\n| cortex-m1000 |\n<!-- end of table -->\nAfter.\n")
    assert reference_tables.stale_pages(tmp_path) == [page]
    page.write_text(text := reference_tables.refreshed(page.read_text()))
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n")
    assert "| `cortex-m4` | DSP |" in text and "cortex-m1000" not in text
    assert reference_tables.stale_pages(tmp_path) == []


def test_the_status_codes_have_the_headers_values():
    """The header does not explain every code, so that table is written by hand."""
    declared = re.findall(r"(KILN_\w+) = (-?\d+)", (ROOT / "runner_src/runtime/status.h").read_text())
    documented = re.findall(r"^\| `(KILN_\w+)` \| (-?\d+) \|", (DOCS / "c-api.md").read_text(), re.MULTILINE)
    assert declared and documented == declared
