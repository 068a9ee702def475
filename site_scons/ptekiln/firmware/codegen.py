"""EMBED and CODEGEN: the sources that vary with the model and the board."""

from pathlib import Path

import jinja2

from ptekiln import files
from ptekiln.firmware import memory_plan
from ptekiln.firmware.board import Board
from ptekiln.firmware.kernels import select_kernels
from ptekiln.program.estimates import peak_layer
from ptekiln.program.needs import ALIGNMENT, Needs
from ptekiln.tensor_spec import ELEMENT_TYPES
from ptekiln.units import count, format_size


def embed(
    *, name: str, target: str, program: Path, needs: Path, templates: list[Path], header: Path, assembly: Path
) -> str:
    _render(
        dict(zip([header, assembly], templates, strict=True)),
        name=name,
        target=target,
        needs=Needs.load(needs),
        digest=files.digest(program),
        alignment=ALIGNMENT,
        element_types=ELEMENT_TYPES,
    )
    return f"{header.name}, {assembly.name}"


def generate_runner(
    *,
    name: str,
    target: str,
    board: Board,
    needs: Path,
    tables: Path,
    templates: list[Path],
    sources: list[Path],
    plan: Path,
) -> str:
    program, peak = Needs.load(needs), peak_layer(tables)
    regions = memory_plan.plan_memory(program, board)
    files.write(plan, memory_plan.describe(regions, peak))
    memory_plan.require_fit(regions, f"{name} does not fit {target} on {board.name}", peak)
    kernels = select_kernels(name, program)
    _render(
        dict(zip(sources, templates, strict=True)),
        name=name,
        board=board,
        needs=program,
        kernels=kernels,
        model_region=board.region_of("model"),
        scratch_region=board.region_of("scratch"),
    )
    arena, scratch = format_size(program.arena_size), format_size(program.scratch_size)
    return f"arena {arena}, scratch {scratch}, {count(len(kernels), 'kernel')}"


def _render(templates: dict[Path, Path], **values: object) -> None:
    jinja = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    for output, template in templates.items():
        files.write(output, jinja.from_string(files.read_text(template)).render(values))
