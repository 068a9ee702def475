"""Faster ways through torch and ExecuTorch that leave every result as it was.

docs/internals/lowering.md argues each one.
"""

import contextlib
import importlib
import importlib.metadata
import logging
import os
from collections.abc import Iterator

log = logging.getLogger(__name__)

# The shortcuts replace private code, so they hold for the releases that they were compared with and no others.
VERIFIED_WITH = {"executorch": "1.5.1", "torch": "2.13.0", "torchao": "0.18.0"}

# Each is a module with a context manager `applied`. They are imported late: under other releases that may fail.
SHORTCUTS = (
    "lazy_code",
    "provenance",
    "known_shapes",
    "retrace",
    "decomposition",
    "delegate_outputs",
    "signature_index",
    "quantizer",
    "histogram",
    "memos",
    "collector",
)

# What torch and ExecuTorch import in the middle of exporting and lowering.
_IMPORTED_LATE = (
    "executorch.extension.flat_tensor.serialize.serialize",
    "ml_dtypes",
    "torch._export.db.logging",
    "torch._export.passes._node_metadata_hook",
    "torch._export.passes.replace_autocast_with_hop_pass",
    "torch._export.passes.replace_set_grad_with_hop_pass",
    "torch._functorch._aot_autograd.subclass_parametrization",
    "torch._inductor.compiler_bisector",
    "torch._inductor.fx_passes.dedupe_symint_uses",
    "torch._subclasses.schema_check_mode",
    "torch.export._trace",
    "torch.fx.experimental.validator",
    "torch.utils.serialization",
)


def enabled() -> bool:
    return os.environ.get("PTEKILN_STOCK_LOWERING") != "1" and _installed() == VERIFIED_WITH


def warn_of_other_releases() -> None:
    others = [
        f"{name} is {version}, not {VERIFIED_WITH[name]}"
        for name, version in _installed().items()
        if version != VERIFIED_WITH[name]
    ]
    if others:
        log.warning("the shortcuts are off, so lowering takes several times as long: %s", "; ".join(others))


@contextlib.contextmanager
def applied() -> Iterator[None]:
    """Patches the whole process, so no other thread may use torch meanwhile."""
    with contextlib.ExitStack() as stack:
        for name in SHORTCUTS if enabled() else ():
            stack.enter_context(importlib.import_module(f"{__name__}.{name}").applied())
        yield


def warm_up() -> None:
    """For a process that forks to lower: import now what each child would. No operator runs and nothing is patched."""
    if enabled():
        for name in (*_IMPORTED_LATE, *(f"{__name__}.{shortcut}" for shortcut in SHORTCUTS)):
            importlib.import_module(name)
        importlib.import_module("torch._export.utils")._materialize_cpp_cia_ops()  # which only looks operators up


def _installed() -> dict[str, str]:
    """Without the local part, as in 2.13.0+cpu."""
    return {name: importlib.metadata.version(name).partition("+")[0] for name in VERIFIED_WITH}
