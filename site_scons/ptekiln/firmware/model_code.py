"""The C of one model: a header and three sources, for either runtime."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict

from ptekiln.base import files, typed_json
from ptekiln.base.units import align, format_size
from ptekiln.firmware.direct_code import DirectCode
from ptekiln.firmware.footprint import LibraryPlan, program_footprint
from ptekiln.firmware.kernel_table import KernelTable, choose_kernels
from ptekiln.firmware.memory_plan import CACHE_LINE, NPU_POOLS, POOLS, buffer_size
from ptekiln.firmware.slot import Slot
from ptekiln.firmware.stack import stack_size
from ptekiln.firmware.templates import render
from ptekiln.firmware.update_image import Contract, needed_room
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.options.reserve import LaterModels
from ptekiln.options.runtimes import DIRECT, RuntimeRequest
from ptekiln.options.sections import PLAIN, Sections
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.spec import ELEMENT_TYPES

RUNNERS_PREFIX = "kiln_net"

_ROUTES = {"axi0": 0, "axi1": 2}  # ETHOSU_PORT_AXI0 and ETHOSU_PORT_AXI1
_BYTES_IN_A_ROW = 24


class InterfaceArguments(TypedDict):
    prefix: str
    model: str
    target: str
    runtime: RuntimeRequest
    ports: Sequence[str]  # of the weights, scratch and fast scratch
    sections: Sections
    driver_has_fast_scratch: bool
    cache_maintenance: bool
    later_models: LaterModels | None  # if the library is to hold none
    status_header: Path
    program: Path
    requirements: Path
    kernel_sources: Sequence[Path]
    templates: Sequence[Path]
    plan: Path


class ModelCode(NamedTuple):
    texts: list[str]
    data: bytes  # for the assembler to include
    note: str


def generate_code(interface: InterfaceArguments, *, included: str | None) -> ModelCode:
    """The assembler takes the model's bytes from the file `included`. Without one, they are written as an array."""
    program, later = interface["program"], interface["later_models"]
    needs = replace(Requirements.load(interface["requirements"]), size=program.stat().st_size)  # and not its bundle's
    runtime = interface["runtime"].settle(needs.obstacle_to_direct)
    table = choose_kernels(interface["model"], needs, later.operators if later else (), interface["kernel_sources"])
    slot = _slot(interface, later, needs, table) if later else None
    if slot:
        arena, scratch, fast_scratch = (slot.room[pool] for pool in POOLS)
        needs = replace(needs, arena_size=arena, scratch_size=scratch, fast_scratch_size=fast_scratch)
    direct = DirectCode.of(interface["prefix"], program, needs.instructions) if runtime.name == DIRECT else None
    needs = needs.on(runtime.name)
    typed_json.save(interface["plan"], LibraryPlan(runtime, program_footprint(needs)))

    data = b"" if slot else bytes(direct.constants) if direct else program.read_bytes()
    ours = ["scratch"] if interface["driver_has_fast_scratch"] else NPU_POOLS
    values = {
        **interface,
        **_common_values(needs, program, interface["status_header"], ours),
        "ports": [_ROUTES[port] for port in interface["ports"]],
        "direct": direct,
        "slot": slot,
        "kernels": table.kernels,
        "own_kernels": table.own,
        "stack_size": stack_size(() if direct else (kernel.function for kernel in table.kernels)),
        "included": included,
        "rows": () if included else _rows(data),
    }
    texts = [_render(interface["templates"], name, values) for name in _templates_for(direct)]
    return ModelCode(texts, data, _describe(runtime.name, needs, interface["driver_has_fast_scratch"]))


def generate_for_runner(
    model: str, target: str, needs: Requirements, program: Path, status_header: Path, templates: Sequence[Path]
) -> tuple[str, bytes]:
    """The code that a library would have, in one file, and the constants that it includes."""
    direct = DirectCode.of(RUNNERS_PREFIX, program, needs.instructions)
    values = {
        **_common_values(needs, program, status_header, NPU_POOLS),
        "prefix": RUNNERS_PREFIX,
        "model": model,
        "target": target,
        "ports": (),
        "sections": PLAIN._replace(model="network_model_sec"),
        "cache_maintenance": True,
        "direct": direct,
        "parts": _templates_for(direct),
        "slot": None,
        "stack_size": stack_size(()),
        "included": f"{RUNNERS_PREFIX}.bin",
        "is_runner": True,
    }
    return _render(templates, "runner.c", values), bytes(direct.constants)


def _templates_for(direct: DirectCode | None) -> tuple[str, ...]:
    has_two_plans = direct and direct.program.partitions
    return "api.h", "direct.c" if direct else "lite.c", "direct_scratch.c" if has_two_plans else "scratch.c", "pte.c"


def _common_values(needs: Requirements, program: Path, status_header: Path, ours: Sequence[str]) -> dict[str, object]:
    sizes = {"scratch": needs.scratch_size, "fast_scratch": needs.fast_scratch_size}
    return {
        "requirements": needs,
        "digest": f"{files.digest(program)} for {needs.instructions}",
        "alignment": CACHE_LINE,
        "buffer_sizes": {pool: buffer_size(pool, size) for pool, size in sizes.items()},
        "own_buffers": [pool for pool in ours if sizes[pool]],
        "status_codes": files.read_text(status_header),
        "element_types": ELEMENT_TYPES,
        "is_runner": False,
    }


def _slot(interface: InterfaceArguments, later: LaterModels, needs: Requirements, table: KernelTable) -> Slot:
    needed = needed_room(needs, interface["program"])
    room = {pool: align(later.reserve.size_of(pool, needed[pool]), ALIGNMENT) for pool in POOLS}
    if "image" in dict(later.reserve.sizes):
        room["image"] = later.reserve.size_of("image", needed["image"])
    operators = tuple(f"{kernel.name}.{kernel.overload}".rstrip(".") for kernel in table.kernels)
    return Slot(interface["prefix"], Contract.of(interface["target"], interface["ports"], needs), room, operators)


def _rows(data: bytes) -> list[str]:
    return [",".join(map(str, data[at : at + _BYTES_IN_A_ROW])) for at in range(0, len(data), _BYTES_IN_A_ROW)]


def _render(templates: Sequence[Path], name: str, values: dict[str, object]) -> str:
    return render(next(path for path in templates if path.stem == name), **values)


def _describe(runtime: str, needs: Requirements, driver_has_fast_scratch: bool) -> str:
    fast_scratch = "the driver's fast scratch" if driver_has_fast_scratch else "fast scratch"
    sizes = {"arena": needs.arena_size, "scratch": needs.scratch_size, fast_scratch: needs.fast_scratch_size}
    return ", ".join([runtime, *(f"{pool} {format_size(size)}" for pool, size in sizes.items() if size)])
