"""The stack that a library's header states, against the deepest path through lite as GCC compiles it."""

import re

import pytest

from lite.call_graph import CallGraph
from project import ROOT
from ptekiln.firmware.kernels import KERNELS
from ptekiln.firmware.stack import stack_size

SOURCES = ROOT / "runner_src"
GENERATED_FUNCTIONS = 48  # NAME_run, and the one below it
INTERRUPT_FRAME = 108  # with the FPU's registers, and padding
ASSEMBLY_FRAME = 148  # the largest that an int8 kernel's assembly pushes, of which GCC knows nothing
HELIUM = ["-mcpu=cortex-m55", "-mfloat-abi=hard"]


def c_library(function):
    """Allowances. The trigonometric functions may reduce their argument in arrays on the stack."""
    return 576 if function in ("sinf", "cosf", "tanf") else 160 if function.endswith("f") else 64


OTHER_BUILDS = [("-Os", HELIUM), ("-O2", HELIUM), ("-O0", ["-mcpu=cortex-m4"]), ("-O0", ["-mcpu=cortex-m0plus"])]


@pytest.mark.parametrize(
    ("level", "core"), [("-O0", HELIUM), *(pytest.param(*build, marks=pytest.mark.slow) for build in OTHER_BUILDS)]
)
def test_no_kernel_takes_more_than_is_stated(level, core, tmp_path):
    sources = [*SOURCES.glob("runtime/*.c"), *SOURCES.glob("kernels/*.c"), SOURCES / "driver/ethosu_driver.c"]
    graph = CallGraph(sources, [*core, level, f"-I{SOURCES}"], tmp_path)
    graph.frames |= {name: ASSEMBLY_FRAME for name, size in graph.frames.items() if "/int8_" in name and not size}
    callbacks = [name for name in graph.uncalled() if "/kernels/" in name]  # static functions have their file's path

    def deepest(kernel):
        def pointed_to(caller):
            if caller == "kiln_job_start":
                return ["ethosu_invoke_v3"]
            return [kernel] if re.search("run_kernel|run_instruction|kiln_resume", caller) else callbacks

        return GENERATED_FUNCTIONS + graph.depth("kiln_execute", pointed_to, c_library) + INTERRUPT_FRAME

    assert 800 < deepest("kiln_ethosu_delegate") <= stack_size([])
    excess = {kernel.function: deepest(kernel.function) - stack_size([kernel.function]) for kernel in KERNELS.values()}
    assert {function: over for function, over in excess.items() if over > 0} == {}
    called_directly = [name for name in graph.frames if re.fullmatch(r"kiln_int\d+_\w+", name)]
    depth = max(graph.depth(name, lambda caller: [], c_library) for name in called_directly)
    assert 400 < GENERATED_FUNCTIONS + depth + INTERRUPT_FRAME <= stack_size([])
