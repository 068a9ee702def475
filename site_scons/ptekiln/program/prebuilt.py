"""CAPTURE and PTE for a program that another tool compiled: read it, and see that it fits the target."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_size
from ptekiln.hardware.targets import Instructions, Target
from ptekiln.hardware.vela_settings import VelaSettings
from ptekiln.options.weights import Provenance
from ptekiln.program import bundle, pte
from ptekiln.program.assemble import measure
from ptekiln.program.fallback import AT_HOME, COMPILED
from ptekiln.program.findings import CpuOperator, Findings
from ptekiln.program.graph import Backend
from ptekiln.program.requirements import Requirements

_IDENTIFIER = b"ET12"
_CONVERSION = re.compile(r"\w+::(de)?quantize_per_tensor")
_EXPORT_AGAIN = "export it again with ExecuTorch 1.5, or give the PyTorch model"


def capture(
    *, source: Path, copy: Path, provenance: Path, input_names: Path, input_specs: Path, preprocessing: Path
) -> str:
    data = source.read_bytes()
    requirements = _read(data, files.short_path(source))
    if bundle.is_bundle(data) and copy.suffix != ".bpte":
        raise KilnError(f"{files.short_path(source)} is a bundled program", "give it a name that ends in .bpte")
    if copy.suffix == ".bpte" and not requirements.test_cases:
        raise KilnError(f"{files.short_path(source)} has no test case for 'forward'", "give the program as a .pte")
    files.write(copy, data)
    files.write_json(provenance, asdict(Provenance("the program's")))
    files.write_json(input_names, [])
    files.write_json(input_specs, [asdict(spec.as_given) for spec in requirements.inputs])
    files.write(preprocessing, "")
    return f"a compiled program with {count(requirements.partitions, 'partition')}"


def adopt(
    *,
    source: Path,
    target: Target,
    vela: VelaSettings | None,
    instructions: Instructions,
    program: Path,
    requirements: Path,
    findings: Path,
    bundled: Path | None = None,
) -> str:
    data = source.read_bytes()
    plain, measured = bundle.program_in(data), _read(data, source.name, instructions)
    for backend in pte.read(plain).backends:
        for variable, compiled_for, ours in _settings(backend, target, vela):
            if compiled_for.lower() != ours.lower():
                raise KilnError(
                    f"the program was compiled for {compiled_for}, and {variable} is {ours}",
                    f"use {variable}={compiled_for}, or export it again",
                )
    if vela and vela.cache and measured.partitions:  # a payload does not say how much of it Vela used
        if vela.cache_size is None:
            raise KilnError(f"{vela.memory_mode} does not say how large its cache is", "set arena_cache_size in config")
        measured = replace(measured, fast_scratch_size=vela.cache_size)
    files.write(program, plain)
    if bundled:
        files.write(bundled, data)
    measured.save(requirements)
    on_cpu = [
        CpuOperator(use.operator, None, AT_HOME if target.is_core and set(use.dtypes[-1:]) == {"int8"} else COMPILED)
        for use in measured.kernels
        if not _CONVERSION.match(use.operator)
    ]
    inputs = [spec.as_given for spec in measured.inputs]
    Findings(inputs, [None] * len(inputs), False, [], on_cpu).save(findings)
    return f"{format_size(len(data))}, taken as it is"


def _read(data: bytes, name: str, instructions: Instructions = "plain") -> Requirements:
    try:
        if (plain := bundle.program_in(data))[4:8] != _IDENTIFIER:
            raise KilnError(f"{name} is not an ExecuTorch program", _EXPORT_AGAIN)
        requirements = measure(plain, instructions)
        return replace(requirements, size=len(data), test_cases=len(bundle.bundled_inputs(data, requirements.inputs)))
    except KilnError:
        raise
    except Exception as error:  # the readers trust their input, and fail in any way
        raise KilnError(f"{name} is damaged, or keeps data in other files", _EXPORT_AGAIN) from error


def _settings(backend: Backend, target: Target, vela: VelaSettings | None) -> Iterator[tuple[str, str, str]]:
    """Each variable that must agree, its value in the program, and ours."""
    specs = backend.compile_specs
    flags = dict(re.findall(r"--([\w-]+)[= ](\S+)", specs.get("compile_flags", "")))
    targets = {
        "EthosUBackend": flags.get("accelerator-config"),
        "TOSABackend": specs.get("tosa_spec"),
        "VgfBackend": "vgf",
    }
    if backend.name not in targets:
        raise KilnError(f"the program is for {backend.name}, and not for one of Arm's backends", _EXPORT_AGAIN)
    yield "target", targets[backend.name] or target.name, target.name
    if vela:
        yield "memory_mode", flags.get("memory-mode", vela.memory_mode), vela.memory_mode
