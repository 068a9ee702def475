"""The int8 kernels on more cases, and for every core, compiler and level of optimization."""

import pytest

from int8.cases import IN_TFLITE
from int8.comparison import compare_with_reference, compare_with_tflite_micro, runs_for
from int8.harness import CORES, Device, Host

ALL_PACKINGS = ("plain", "dsp", "helium")
LEVELS = ("-O0", "-Os", "-O2", "-O3 -fno-omit-frame-pointer")


@pytest.mark.parametrize("seed", range(1, 6))
def test_more_cases_on_the_host(tmp_path, seed):
    for kind in IN_TFLITE:
        compare_with_tflite_micro(kind, seed)
    compare_with_reference(Host(tmp_path), runs_for(ALL_PACKINGS, seed))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cpu", CORES)
def test_every_build(tmp_path, cpu, compiler, level):
    runs = runs_for((CORES[cpu].instructions,), seed=1 + LEVELS.index(level))
    compare_with_reference(Device(tmp_path, cpu, compiler, level), runs)


@pytest.mark.parametrize(
    ("cpu", "flags"),
    [
        ("cortex-m0plus", ""),
        ("cortex-m4", "-mno-unaligned-access"),
        ("cortex-m55", ""),
        ("cortex-m55", "-DKILN_NO_HELIUM"),
    ],
)
def test_every_packing_on_a_core_that_it_is_not_for(tmp_path, cpu, flags):
    compare_with_reference(Device(tmp_path, cpu, "gcc", f"-O2 {flags}"), runs_for(ALL_PACKINGS))
