"""`-h`, which fits a screen, and `help TOPIC` for the rest."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ptekiln.base.console import console
from ptekiln.base.errors import KilnError, choose
from ptekiln.cli.reference import conditions_of, default_of, groups
from ptekiln.hardware.targets import DEFAULT_TARGET
from ptekiln.options import table
from ptekiln.options.option import Option

WIDTH = 80

_NAME_WIDTH = 16
_LINK = re.compile(r"\[([^]]+)\]\(([^)]+)\)")
_TOPICS = {
    "model": table.ModelOptions.title,
    "program": table.ProgramOptions.title,
    "accuracy": table.EvaluationOptions.title,
    "products": table.ProductOptions.title,
    "firmware": table.FirmwareOptions.title,
    "run": table.RunOptions.title,
    "library": table.LibraryOptions.title,
    "reports": table.ProfileOptions.title,
    "budgets": table.BudgetOptions.title,
    "tune": table.SearchOptions.title,
    "build": table.WorkspaceOptions.title,
}
_OVERVIEW = f"""\
Build a PyTorch or TFLite model into Cortex-M and Ethos-U firmware.

  ptekiln init demo                            write a small project to try
  ptekiln model=net.py run=1                   build, simulate and check a model
  ptekiln model=net.py library=net output=out  make net.h and libnet.a

  model=FILE         a .py, .pt, .pt2, .pte or .tflite file
  weights=FILE       its state dict or checkpoint
  calibration=FILE   sample inputs, from which quantization takes its ranges
  dataset=FILE       samples to measure accuracy on; labels=FILE their classes
  target=NAME        an NPU, or a CPU: cortex-m4 (default: {DEFAULT_TARGET})
  board=NAME         a chip such as alif-e7, or a file with your memory map
  run=1              run the firmware on QEMU, and check its outputs
  library=NAME       make a C library of the model, for your own firmware
  output=FOLDER      copy the results there
  report=1           write an HTML page on accuracy, time and memory
  watch=1            build and run again whenever you save

More: ptekiln help NAME, for a variable, for all, or for one of these groups:
{" ".join(_TOPICS)}
The flags of ExecuTorch's run.sh work too. -H lists SCons's own, such as -j."""


def show_help(topics: Sequence[str]) -> int:
    """Returns the exit status."""
    try:
        print("\n\n".join(map(help_text, topics)) or _OVERVIEW)
    except KilnError as error:
        console.error(error)
        return 2
    return 0


def help_text(topic: str) -> str:
    name = choose("topic", topic, ["all", *_TOPICS, *table.VARIABLES], listed_by="ptekiln help all")
    if name != "all" and name not in _TOPICS:
        return "\n".join(_described(table.VARIABLES[name]))
    shown = {title: rows for title, rows in groups().items() if name == "all" or title == _TOPICS[name]}
    lines = [line for title, rows in shown.items() for line in ("", f"{title}:", *_described(*rows))]
    if name in table.VARIABLES and table.VARIABLES[name].owner.title not in shown:
        lines = ["", *_described(table.VARIABLES[name]), *lines]
    return "\n".join(lines[1:])


def _described(*rows: Option[Any]) -> Iterator[str]:
    indent = " " * (_NAME_WIDTH + 3)
    for row in rows:
        sentences = [row.help]
        if default := default_of(row):
            sentences.append(f"Default: {default}")
        if conditions := conditions_of(row):
            sentences.append(f"Applies {conditions}")
        if link := _LINK.search(row.help):
            sentences.append(f"See docs/{link[2].partition('#')[0]} in ptekiln's repository")
        text, heading = _LINK.sub(r"\1", ". ".join(sentences)).replace("`", "'"), f"  {row.name:<{_NAME_WIDTH}} "
        if len(row.name) > _NAME_WIDTH:
            yield heading.rstrip()
            heading = indent
        yield from textwrap.wrap(text, WIDTH, initial_indent=heading, subsequent_indent=indent, break_on_hyphens=False)
