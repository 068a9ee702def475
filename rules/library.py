"""`env.ModelLibrary` and `env.ModelSources`: a model for firmware that the user builds."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError
from ptekiln.firmware.sections import DEFAULT_PRESET, PRESETS, parse_sections
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.caller_compiler import CallerCompiler, find_compiler, identify
from ptekiln.rules.firmware import kernel_files, templates
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import Workspace

_TEMPLATES = [f"library/{name}" for name in ("api.h", "api.c", "scratch.c", "pte.c")]
_SUFFIXES = (".h", ".c", "_scratch.c", "_pte.c")
# The C library's headers and archives, which ours would hide.
_TAKEN = re.compile(
    r"kiln.*|ethosu.*|c|g|m|gcc|assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|math|memory|newlib|setjmp"
    r"|signal|std(arg|bool|def|int|io|lib)|strings?|time|unistd|wchar",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModelLibrary(Nodes):
    program: Program
    name: str
    header: File
    include_dir: Dir
    library: File | None  # none if the user's build compiles it
    _published: list[File]

    def main_files(self) -> list[File]:
        return [self.library] if self.library else self._published


@dataclass(frozen=True)
class ModelSources(Nodes):
    program: Program
    name: str
    folder: Dir
    _listing: File

    def main_files(self) -> list[File]:
        return [self._listing]


def declare_library(
    env: Any,
    program: Program,
    *,
    name: str | None = None,
    sections: str | Mapping[str, str] = DEFAULT_PRESET,
    driver: bool | int | str = False,
    kernels: PathLike | Sequence[PathLike] | None = None,
    cc: str | Sequence[str] | None = None,
    cflags: str | Sequence[str] | None = None,
    compile: bool | int | str = True,
) -> ModelLibrary:
    interface = _Interface.of("ModelLibrary", program, name, sections, driver, kernels)
    name, folder, workspace = interface.name, interface.folder("lib"), program.model._workspace
    compiler = find_compiler(env, cc, cflags) if arguments.boolean("compile", compile) else None
    sources = [folder.File(name + suffix) for suffix in _SUFFIXES]
    copies = {folder.File(f"{name}.pte"): program.pte, **{folder.File(file.name): file for file in interface.public}}
    interface.declare(
        "generate_interface", {"originals": list(copies.values())}, {"sources": sources, "copies": list(copies)}
    )
    if not compiler:
        return ModelLibrary(program, name, sources[0], folder, None, [*sources, *copies])
    library = folder.Dir(_variant(compiler)).File(f"lib{name}.a")
    _compile(
        workspace,
        f"{program._subject} {library.name}",
        "build_library",
        compiler,
        inputs={"sources": [*sources, *copies, *interface.kernels], "runtime": _runtime(workspace, compiler)},
        settings={"driver": bool(interface.public)},
        outputs={"library": library},
    )
    headers = [file for file in (*sources, *copies) if file.name.endswith(".h")]
    return ModelLibrary(program, name, sources[0], folder, library, [*headers, library])


def declare_sources(
    env: Any,
    program: Program,
    *,
    name: str | None = None,
    sections: str | Mapping[str, str] = DEFAULT_PRESET,
    driver: bool | int | str = False,
    kernels: PathLike | Sequence[PathLike] | None = None,
) -> ModelSources:
    interface = _Interface.of("ModelSources", program, name, sections, driver, kernels)
    parent = interface.folder("sources-")
    folder, listing = parent.Dir(interface.name), parent.File("sources.json")
    runtime = [file for file in _runtime_sources() if interface.public or file.name != "ethosu_driver.c"]
    inputs = {"runtime": runtime, "public": interface.public}
    interface.declare("generate_folder", inputs, {"listing": listing, "folder": folder})
    return ModelSources(program, interface.name, folder, listing)


@dataclass(frozen=True)
class _Interface:
    """What the two forms have in common."""

    program: Program
    name: str
    sections: object
    kernels: list[File]
    public: list[File]  # the driver's header, if the driver is ours

    @classmethod
    def of(
        cls, builder: str, program: Program, name: str | None, sections: Any, driver: object, kernels: Any
    ) -> "_Interface":
        program = arguments.record(builder, program, Program, "Pte")
        if not program._vela:
            raise KilnError(f"a program for {program.target} runs on the host, and not in firmware", "choose an NPU")
        name = _identifier(program.model.name.replace("-", "_") if name is None else name)
        header = [arguments.shipped("runner_src", "driver", "ethosu_driver.h")] * arguments.boolean("driver", driver)
        own = kernel_files(kernels, [name + suffix for suffix in _SUFFIXES])
        return cls(program, name, parse_sections(sections), own, header)

    def folder(self, kind: str) -> Dir:
        choices = [*[self.sections] * (self.sections != PRESETS[DEFAULT_PRESET]), *self.kernels]
        return self.program.pte.dir.Dir(arguments.variant(kind + self.name, choices + ["driver"] * bool(self.public)))

    def declare(self, function: str, inputs: Mapping[str, object], outputs: Mapping[str, object]) -> None:
        program, vela = self.program, self.program._vela
        assert vela
        generated = stage(
            program.model._workspace,
            "EMBED",
            f"{program._subject} {self.name}.h",
            f"firmware.library_sources:{function}",
            inputs={
                "program": program.pte,
                "needs": program._needs,
                "kernel_sources": self.kernels,
                "templates": templates(*_TEMPLATES),
                **inputs,
            },
            also_reads=templates("tensors.h"),
            settings={
                "prefix": self.name,
                "model": program.model.name,
                "target": program.target,
                "ports": tuple(area.port for area in (vela.weights, vela.scratch, vela.cache or vela.scratch)),
                "sections": self.sections,
            },
            outputs=outputs,
        )
        graph().Requires(generated, program._gates)


def _identifier(name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name)):
        raise KilnError(
            f"a model library cannot be called '{name}', because its functions begin with that",
            "give it a name of letters, digits and underscores that starts with a letter, such as kws",
        )
    if _TAKEN.fullmatch(name):
        raise KilnError(
            f"a model library cannot be called '{name}', which C or the runtime uses", "choose another name"
        )
    return name


def _variant(compiler: CallerCompiler) -> str:
    return arguments.variant(arguments.plain_name(compiler.name), [compiler.command[-1], *compiler.flags])


def _runtime(workspace: Workspace, compiler: CallerCompiler) -> File:
    objects = workspace.root.Dir("runtime").Dir(_variant(compiler)).File("objects.zip")
    inputs, outputs = {"sources": _runtime_sources()}, {"objects": objects}
    _compile(workspace, f"runtime {compiler.name}", "compile_runtime", compiler, inputs, {}, outputs)
    return objects


def _compile(
    workspace: Workspace,
    subject: str,
    function: str,
    compiler: CallerCompiler,
    inputs: Mapping[str, object],
    settings: Mapping[str, object],
    outputs: Mapping[str, object],
) -> None:
    stage(
        workspace,
        "FIRMWARE",
        subject,
        f"firmware.library:{function}",
        inputs=inputs,
        also_reads=[file for file in _runtime_sources() if file.name.endswith(".h")],
        settings={"flags": compiler.flags, **settings},
        untracked={"compiler": compiler.command},
        versions={"the compiler": functools.partial(identify, compiler)},
        outputs=outputs,
    )


@functools.cache
def _runtime_sources() -> list[File]:
    root = arguments.shipped("runner_src", "CMakeLists.txt").dir
    patterns = ("runtime/*.[ch]", "kernels/*.[ch]", "driver/ethosu_driver.[ch]", "driver/ethosu_registers.h")
    paths = (path for pattern in patterns for path in sorted(Path(root.abspath).glob(pattern)))
    return [graph().fs.File(str(path)) for path in paths]
