"""A model's C interface: what a library and a folder of sources have in common."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from SCons.Node.FS import Dir, File

from ptekiln.base.errors import KilnError, concerning
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare, installed_file
from ptekiln.graph.boards import sections_for
from ptekiln.graph.c_sources import kernel_files, model_templates, status_header
from ptekiln.graph.paths import path_of, shipped, variant
from ptekiln.graph.records import Program, require_record
from ptekiln.graph.updates import update_image
from ptekiln.options import runtimes
from ptekiln.options.conditions import Condition
from ptekiln.options.reserve import LaterModels
from ptekiln.options.runtimes import RuntimeRequest
from ptekiln.options.sections import PLAIN, Sections
from ptekiln.options.table import InterfaceOptions
from ptekiln.stages import Call

if TYPE_CHECKING:
    from ptekiln.firmware.model_code import InterfaceArguments

SUFFIXES = (".h", ".c", "_scratch.c", "_pte.c")
PLAN = "plan.json"

# The C library's headers and archives, which ours would hide.
_TAKEN = re.compile(
    r"kiln.*|ethosu.*|c|g|m|gcc|assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|math|memory|newlib|setjmp"
    r"|signal|std(arg|bool|def|int|io|lib)|strings?|time|unistd|wchar",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Interface:
    program: Program
    name: str
    sections: Sections
    kernels: list[File]
    public: list[File]  # the driver's header, if the driver is ours
    driver_has_fast_scratch: bool
    cache_maintenance: bool
    runtime: RuntimeRequest
    later_models: LaterModels | None

    @classmethod
    def of(
        cls, call: str, given: object, options: InterfaceOptions, conditions: Mapping[Condition, object]
    ) -> "Interface":
        program = require_record(call, given, Program, "Pte")
        if not program.compiled_for.runs_on_board:
            problem = f"a program for {program.target} runs on the host, and not in firmware"
            raise KilnError(problem, "choose an NPU or a Cortex-M", option="target")
        is_placed = options.pte_placement is not None
        if not is_placed:  # a library that holds its model has no use for other kernels
            options.only(InterfaceOptions.select_ops_list).skip(Condition.PLACED)
            options = options.without(InterfaceOptions.select_ops_list)
        options.use({**conditions, Condition.PLACED: is_placed})
        name = _identifier(program.model.name.replace("-", "_") if options.name is None else options.name)
        kernels = kernel_files(options.kernels, [name + suffix for suffix in SUFFIXES])
        public = [shipped("runner_src", "driver", "ethosu_driver.h")] if options.driver else []
        driver_has_fast_scratch = options.fast_scratch == "driver"
        sections = sections_for(program, options.sections)
        runtime, later = _runtime(call, options), _later_models(options)
        return cls(
            program, name, sections, kernels, public, driver_has_fast_scratch, options.cache_maintenance, runtime, later
        )

    def update(self) -> File | None:
        if not self.later_models:
            return None
        return self.program.update or update_image(self.program, self.program.runnable.dir)

    def folder(self, kind: str) -> Dir:
        sections = self.sections != PLAIN and self.sections
        differences = [
            sections,
            *self.kernels,
            bool(self.public) and "driver",
            self.driver_has_fast_scratch and "fast_scratch=driver",
            not self.cache_maintenance and "cache_maintenance=0",
            self.runtime.asked and f"runtime={self.runtime.asked}",
            self.later_models,
        ]
        return variant(self.program.pte.dir, kind + self.name, differences)

    def arguments(self, folder: Dir) -> "InterfaceArguments":
        program = self.program
        return {
            "program": reads(program.pte),
            "requirements": reads(program.requirements),
            "kernel_sources": reads(self.kernels),
            "templates": reads(model_templates()),
            "prefix": self.name,
            "model": program.model.name,
            "target": program.target,
            "ports": program.ports,
            "sections": self.sections,
            "driver_has_fast_scratch": self.driver_has_fast_scratch,
            "cache_maintenance": self.cache_maintenance,
            "status_header": reads(status_header()),
            "runtime": self.runtime,
            "later_models": self.later_models,
            "plan": writes(folder.File(PLAN)),
        }

    def generate(self, call: Call) -> None:
        program, subject = self.program, f"{self.program.subject} {self.name}.h"
        declare(program.workspace, subject, call, after=program.gates)


@functools.cache
def runtime_sources() -> list[File]:
    root = path_of(shipped("runner_src", "CMakeLists.txt")).parent
    patterns = ("runtime/*.[ch]", "kernels/*.[ch]", "driver/ethosu_driver.[ch]", "driver/ethosu_registers.h")
    return [installed_file(path) for pattern in patterns for path in sorted(root.glob(pattern))]


def _runtime(call: str, options: InterfaceOptions) -> RuntimeRequest:
    if options.runtime == runtimes.EXECUTORCH:
        raise KilnError(f"{call}() is built on direct or lite", "leave runtime out", option="runtime")
    obstacles = {runtimes.LOADED_LATER: options.pte_placement is not None, runtimes.OWN_KERNELS: options.kernels}
    return runtimes.request(options.runtime, obstacles)


def _later_models(options: InterfaceOptions) -> LaterModels | None:
    if options.pte_placement is None:
        return None
    if options.pte_placement >= 2**32:
        problem = f"pte_placement {options.pte_placement:#x} lies beyond a Cortex-M's 4 GiB"
        raise KilnError(problem, "give an address of at most 8 hex digits", option="pte_placement")
    return LaterModels(options.pte_placement, options.reserve, tuple(sorted(set(options.select_ops_list) - {""})))


@concerning("name")
def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise KilnError(
            f"a model library cannot be called '{name}', because its functions begin with that",
            "give it a name of letters, digits and underscores that starts with a letter, such as kws",
        )
    if _TAKEN.fullmatch(name):
        raise KilnError(
            f"a model library cannot be called '{name}', which C or the runtime uses", "choose another name"
        )
    return name
