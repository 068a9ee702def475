"""Every form of every int8 kernel gives TFLite Micro's bits, and stays inside its buffers."""

import collections
import re

import pytest

from int8.cases import IN_TFLITE
from int8.comparison import compare_with_reference, compare_with_tflite_micro, runs_for
from int8.harness import CORES, SOURCES, Device, Host

ALL_PACKINGS = ("plain", "dsp", "helium")


@pytest.mark.parametrize("kind", IN_TFLITE)
def test_the_reference_agrees_with_tflite_micro(kind):
    compare_with_tflite_micro(kind)


def test_the_cases_reach_every_kernel():
    calls = collections.Counter(run.kernel.function for run in runs_for(ALL_PACKINGS))
    declared = re.findall(r"^void (\w+)\(", (SOURCES / "kernels/int8_kernels.h").read_text(), re.MULTILINE)
    assert calls.keys() == set(declared)
    assert min(count for function, count in calls.items() if function.endswith(ALL_PACKINGS)) >= 30


def test_every_packing_in_plain_c_under_sanitizers(tmp_path):
    compare_with_reference(Host(tmp_path), runs_for(ALL_PACKINGS))


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O2"), ("clang", "-Os")])
@pytest.mark.parametrize("cpu", ["cortex-m3", "cortex-m4", "cortex-m55"])
def test_each_form_on_its_core(tmp_path, cpu, compiler, level):
    compare_with_reference(Device(tmp_path, cpu, compiler, level), runs_for((CORES[cpu].instructions,)))
