"""Follow each operator of the captured graph through lowering.

LOWER does not rerun when only the source's text changes, so what it writes names captured nodes and never lines.
"""

import contextlib
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

from torch.export import ExportedProgram
from torch.fx import Node

from ptekiln.errors import KilnError, summarize
from ptekiln.source_lines import read_source_lines

_MARK = re.compile(r'File "<captured>", line 1, in (\w+)')


def mark(program: ExportedProgram) -> None:
    """Every pass hands a node's stack trace on to what replaces the node."""
    for node in program.graph.nodes:
        if node.op == "call_function":
            node.meta["stack_trace"] = f'File "<captured>", line 1, in {node.name}\n    {node.name}\n'


def origin(node: Node) -> str | None:
    """The name of the captured node that this one comes from."""
    found = _MARK.search(node.meta.get("stack_trace") or "")
    return found[1] if found else None


@contextlib.contextmanager
def blamed_on_operator(what: str, exported: Path) -> Iterator[None]:
    """Reports a failure with the model's line for the node that was being worked on. The traceback goes to the log."""
    try:
        yield
    except (KilnError, OSError):
        raise
    except Exception as error:
        chain: list[BaseException] = [error]
        while cause := chain[-1].__cause__:  # a pass manager wraps the error in a list of the passes that ran
            chain.append(cause)
        message = f"{what}: {summarize(chain[-1])}"
        if line := read_source_lines(exported).get(_last_origin(chain) or ""):
            where = f"{line.place}: {line.text}" if line.place else f"in the layer {line.module}"
            raise KilnError(where, message, "write that step with other operators") from error
        raise KilnError(message) from error


def _last_origin(chain: list[BaseException]) -> str | None:
    frames = [frame for error in chain for frame, _ in traceback.walk_tb(error.__traceback__)]
    nodes = (frame.f_locals.get(name) for frame in reversed(frames) for name in ("node", "n"))
    return next(filter(None, (origin(node) for node in nodes if isinstance(node, Node))), None)
