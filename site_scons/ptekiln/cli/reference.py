"""The table of options as a page. Run as a script, this prints docs/options.md."""

from typing import Any

from ptekiln.options.option import Option
from ptekiln.options.table import OF_THE_COMMAND_LINE, VARIABLES

_INTRODUCTION = """\
# Options

<!-- Made from options/table.py by: python -m ptekiln.cli.reference > docs/options.md -->

This page lists every variable of the command line, and `ptekiln help all` prints the same. Write a variable as
`name=value`. Most are also keywords of [the DSL](dsl.md). The last column has the matching flag of
[ExecuTorch's `run.sh`](run-sh.md), and *key* if the variable can stand in [a JSON configuration](tuning.md).

Paths are relative to where the command was typed, and commas make a list. Booleans take 1/0, yes/no, true/false or
on/off. Names of models, targets and modes ignore letter case. An option that is given where it does not apply warns."""


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for title, rows in groups().items():
        lines += ["", f"## {title}", "| Option | Default | Meaning | Applies | Also as |", "|---|---|---|---|---|"]
        for row in rows:
            cells = [f"`{row.name}`", default_of(row), row.help, conditions_of(row), _other_spellings(row)]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def groups() -> dict[str, list[Option[Any]]]:
    groups: dict[str, list[Option[Any]]] = {record.title: [] for record in OF_THE_COMMAND_LINE}
    for row in VARIABLES.values():
        groups[row.owner.title].append(row)
    return groups


def default_of(row: Option[Any]) -> str:
    if row.shown_default is not None:
        return row.shown_default
    if isinstance(row.default, int | float):
        return f"{row.default:g}"
    return f"`{row.default}`" if row.default else ""


def conditions_of(row: Option[Any]) -> str:
    """A row that several calls share applies if any of them is made."""
    conditions = [*([row.owner.called] if row.owner.called and not row.is_shared else []), *row.applies]
    descriptions = (condition.description for condition in conditions)
    return " and ".join(text for text in descriptions if text and text != f"with `{row.name}`")


def _other_spellings(row: Option[Any]) -> str:
    flags = [f"`{flag.partition('=')[0]}`" for flag in row.run_sh.split()]
    return ", ".join([*flags, "*key*"] if row.is_key else flags)


if __name__ == "__main__":
    print(reference_page())
