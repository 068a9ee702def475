"""`runtime=executorch`: the kernels that ExecuTorch has, and the C++ that registers a choice of them."""

import functools
import itertools
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ptekiln.base.errors import KilnError
from ptekiln.base.files import package_folder, read_text
from ptekiln.base.units import count

_TABLES = ("kernels/portable/functions.yaml", "kernels/quantized/quantized.yaml")
_ALWAYS_REGISTERED = ("executorch_prim::", "aten::sym_size")


class Registration(NamedTuple):
    declarations: list[str]
    registrations: list[str]


@functools.cache
def known_kernels() -> dict[str, dict[str, Any]]:
    """Each operator's entry in ExecuTorch's tables."""
    import yaml

    entries = (entry for table in _TABLES for entry in yaml.safe_load(read_text(package_folder("executorch") / table)))
    named = ((str(entry.get("op") or entry["func"]).partition("(")[0], entry) for entry in entries)
    return {name if "::" in name else f"aten::{name}": entry for name, entry in named}


def require_kernels(model: str, operators: Collection[str]) -> list[str]:
    """Returns those that need registering."""
    wanted = [operator for operator in operators if not operator.startswith(_ALWAYS_REGISTERED)]
    if missing := [operator for operator in wanted if operator not in known_kernels()]:
        raise KilnError(
            f"{model} needs {count(len(missing), 'CPU kernel')} that ExecuTorch lacks here: {', '.join(missing)}",
            "rewrite them in the model, or write them for runtime=lite and name the file with kernels=",
        )
    return wanted


def generate_registration(operators: Collection[str]) -> Registration:
    """ExecuTorch's own generator writes the code that unpacks each kernel's arguments."""
    if not operators:
        return Registration([], [])
    import yaml
    from executorch.codegen import gen
    from executorch.codegen.api.types import ExecutorchCppSignature
    from torchgen.context import native_function_manager
    from torchgen.selective_build.selector import SelectiveBuilder

    native, known = package_folder("torchgen") / "packaged/ATen/native", known_kernels()
    selector = SelectiveBuilder.get_nop_selector()
    unbox, found = gen.ComputeCodegenUnboxedKernels(selector, False, False), Registration([], [])
    # The generator confuses operators that differ only in their namespace.
    for _, group in itertools.groupby(sorted(operators), key=lambda operator: operator.partition("::")[0]):
        with tempfile.TemporaryDirectory(prefix="ptekiln-") as folder:
            table = Path(folder, "functions.yaml")
            table.write_text(yaml.safe_dump([known[operator] for operator in group]))
            paths = map(str, [native / "tags.yaml", native / "native_functions.yaml", table])
            parsed, _ = gen.parse_yaml_files(*paths, None, selector, False)
        for function in parsed.native_functions:
            for key, kernel in parsed.kernel_index.get_kernels(function).items():
                with native_function_manager(function):
                    prototype = ExecutorchCppSignature.from_native_function(function).decl(name=kernel.kernel)
                found.declarations.append(f"namespace {kernel.cpp_namespace} {{ {prototype}; }}")
                found.registrations.append(unbox((function, (key, kernel))).strip())
    return found
