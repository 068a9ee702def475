"""Save and load CAPTURE's program, with the operators that the model defines through `torch.library`.

An archive holds only an operator's name. So it also names the model's file, which loading runs to define them again.
"""

import contextlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.frontend.model_source import load_model
from ptekiln.frontend.user_code import blamed_on_model

_STANDARD_NAMESPACES = ("aten", "prims", "quantized_decomposed")
_HOST_KERNELS = ("CPU", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
_NOTE = "ptekiln_operators.json"
_libraries: list[torch.library.Library] = []  # a library's operators last only as long as it does


def own_operators(program: ExportedProgram) -> list[Any]:
    graphs = (module.graph for module in program.graph_module.modules() if isinstance(module, GraphModule))
    targets = {node.target for graph in graphs for node in graph.nodes}
    operators = (target for target in targets if isinstance(target, torch._ops.OpOverload))
    return sorted((operator for operator in operators if operator.namespace not in _STANDARD_NAMESPACES), key=str)


def save_program(program: ExportedProgram, path: Path, source: Path | str, top: Path) -> None:
    """The source is named relative to `top`, where stages run, so that a project can move."""
    model = {"file": files.short_path(source, top)} if isinstance(source, Path) else {"name": source}
    note = {"operators": [str(operator).split(".") for operator in own_operators(program)], **model}
    archive = io.BytesIO()
    with blamed_on_model("torch.export cannot save the model"):
        torch.export.save(program, archive, extra_files={_NOTE: json.dumps(note)} if note["operators"] else None)
    files.write(path, archive.getvalue())


def load_program(path: Path) -> ExportedProgram:
    with zipfile.ZipFile(path) as archive:
        notes = [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(f"/{_NOTE}")]
    for note in notes:
        if not all(hasattr(getattr(torch.ops, namespace), name) for namespace, name, _ in note["operators"]):
            with contextlib.chdir(Path.cwd()):  # the model may change folder
                load_model(Path(note["file"]).absolute() if "file" in note else note["name"])
    program = torch.export.load(path)
    for operator in own_operators(program):
        _provide_out_variant(operator)
    return program


def _provide_out_variant(operator: Any) -> None:
    """ExecuTorch calls the form that writes into planned memory, which `torch.library.custom_op` does not define."""
    schema, packet = operator._schema, operator.overloadpacket
    library: Any = torch.library.Library(operator.namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
    _libraries.append(library)
    variant = _out_variant(packet, schema)
    if variant is None:
        if schema.is_mutable or not schema.returns or any(str(result.type) != "Tensor" for result in schema.returns):
            raise KilnError(
                f"ExecuTorch cannot call the operator {schema}", "return new tensors, and change no argument in place"
            )
        library.define(_out_schema(schema))
        packet._overload_names.append(_out_overload(schema))  # torch listed them once, when it was first called
        variant = getattr(packet, _out_overload(schema))
    if any(torch._C._dispatch_has_kernel_for_dispatch_key(variant.name(), key) for key in _HOST_KERNELS):
        return
    names = [argument.name for argument in variant._schema.arguments if argument.is_out]

    def run(*arguments: Any, **keywords: Any) -> Any:
        outputs = [keywords.pop(name) for name in names]
        results = operator(*arguments, **keywords)
        for output, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            output.copy_(result)
        return tuple(outputs) if len(outputs) > 1 else outputs[0]

    library.impl(variant, run, "CPU")


def _out_variant(packet: Any, schema: Any) -> Any:
    def inputs(of: Any) -> list[tuple[str, str]]:
        return [(argument.name, str(argument.type)) for argument in of.arguments if not argument.is_out]

    schemas = torch._C._jit_get_schemas_for_operator(schema.name)
    overloads = (getattr(packet, other.overload_name or "default") for other in schemas)
    writers = (other for other in overloads if any(argument.is_out for argument in other._schema.arguments))
    return next((other for other in writers if inputs(other._schema) == inputs(schema)), None)


def _out_overload(schema: Any) -> str:
    return f"{schema.overload_name}_out" if schema.overload_name else "out"


def _out_schema(schema: Any) -> str:
    parameters = str(schema).partition("(")[2].rpartition(") -> ")[0]
    types = [f"Tensor({chr(ord('a') + index)}!)" for index in range(len(schema.returns))]
    outputs = [f"{kind} out{index if len(types) > 1 else ''}" for index, kind in enumerate(types)]
    star = [] if any(argument.kwarg_only for argument in schema.arguments) else ["*"]
    results = types[0] if len(types) == 1 else f"({', '.join(types)})"
    name = f"{schema.name.partition('::')[2]}.{_out_overload(schema)}"
    return f"{name}({', '.join(filter(None, [parameters, *star, *outputs]))}) -> {results}"
