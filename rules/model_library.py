"""`env.ModelLibrary`: a model as a header and a static library, from the user's own compiler."""

import functools
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.base.names import plain_name
from ptekiln.engine.arguments import reads, untracked, writes
from ptekiln.engine.declaration import declare
from ptekiln.engine.workspace import Workspace
from ptekiln.graph.boards import cpu_flags_for
from ptekiln.graph.caller_compiler import CallerCompiler, find_compiler, identify
from ptekiln.graph.interface import PLAN, SUFFIXES, Interface, runtime_sources
from ptekiln.graph.paths import variant
from ptekiln.graph.records import ModelLibrary
from ptekiln.options.conditions import Condition
from ptekiln.options.table import LibraryOptions


def declare_library(env: Any, program: object, options: LibraryOptions) -> ModelLibrary:
    interface = Interface.of("ModelLibrary", program, options, {Condition.COMPILED: options.compile})
    program, name, folder = interface.program, interface.name, interface.folder("lib")
    sources: list[File] = [folder.File(name + suffix) for suffix in SUFFIXES]
    originals = {f"{name}.pte": program.pte, **{file.name: file for file in interface.public}}
    if image := interface.update():
        originals[f"{name}.update"] = image
    copies: list[File] = list(map(folder.File, originals))
    data = folder.File(f"{name}.bin")
    plan, update = folder.File(PLAN), copies[-1] if image else None
    interface.generate(
        stages.GENERATE_INTERFACE(
            **interface.arguments(folder),
            originals=reads(list(originals.values())),
            sources=writes(sources),
            data=writes(data),
            copies=writes(copies),
        )
    )
    if not options.compile:
        return ModelLibrary(program, name, sources[0], folder, None, [*sources, data, *copies], plan, update)

    compiled_with = [data, *(file for file in copies if file.name.endswith(".h"))]
    compiler = find_compiler(env, options.cc, options.cflags, cpu_flags_for(program))
    library = _compile(
        program.workspace,
        f"{program.subject} lib{name}.a",
        compiler,
        stages.BUILD_LIBRARY(
            compiler=untracked(compiler.command),
            flags=compiler.flags,
            sources=reads([*sources, *compiled_with, *interface.kernels]),
            runtime=reads(_runtime(program.workspace, compiler)),
            driver=options.driver,
            library=writes(_folder(folder, compiler).File(f"lib{name}.a")),
        ),
    )
    headers = [file for file in (*sources, *copies) if file.name.endswith(".h")]
    published = [*headers, library, update] if update else [*headers, library]
    return ModelLibrary(program, name, sources[0], folder, library, published, plan, update)


def _folder(parent: Dir, compiler: CallerCompiler) -> Dir:
    return variant(parent, plain_name(compiler.name), [compiler.command[-1], *compiler.flags])


def _runtime(workspace: Workspace, compiler: CallerCompiler) -> File:
    call = stages.COMPILE_RUNTIME(
        compiler=untracked(compiler.command),
        flags=compiler.flags,
        sources=reads(runtime_sources()),
        objects=writes(_folder(workspace.root.Dir("runtime"), compiler).File("objects.zip")),
    )
    return _compile(workspace, f"runtime {compiler.name}", compiler, call)


def _compile(workspace: Workspace, subject: str, compiler: CallerCompiler, call: stages.Call) -> File:
    headers = [file for file in runtime_sources() if file.name.endswith(".h")]
    versions = {"the compiler": functools.partial(identify, compiler)}
    (product,) = declare(workspace, subject, call, also_reads=headers, versions=versions)
    return product
