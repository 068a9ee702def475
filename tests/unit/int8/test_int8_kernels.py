"""Every form of every int8 kernel gives TFLite Micro's bits, and stays inside its buffers."""

import collections
import functools
import re

import pytest

from int8.cases import IN_TFLITE
from int8.comparison import compare_with_reference, compare_with_tflite_micro, runs_for
from int8.harness import CORES, SOURCES, Device, Host, Run
from ptekiln.program.int8.specialize import specialize
from unit.int8.test_specialize import convolution, inputs_of

ALL_PACKINGS = ("plain", "dsp", "helium")
BUILDS = [("gcc", "-O2"), ("clang", "-Os")]


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return functools.cache(lambda *build: Device(tmp_path_factory.mktemp("int8"), *build))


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


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("cpu", ["cortex-m3", "cortex-m4", "cortex-m55"])
def test_each_form_on_its_core(device, cpu, compiler, level):
    compare_with_reference(device(cpu, compiler, level), runs_for((CORES[cpu].instructions,)))


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize(("cpu", "most_for_a_product"), [("cortex-m4", 1.1), ("cortex-m55", 0.2)])
def test_the_extension_is_used_and_little_is_linked(device, cpu, most_for_a_product, compiler, level):
    """Plain C would give the same bits, and so pass every other test."""
    layer, machine = convolution(side=8, outputs=32), device(cpu, compiler, level)
    (outcome,) = machine.run([Run(layer, specialize(layer, CORES[cpu].instructions), inputs_of(layer))])
    assert 0 < outcome.instructions < most_for_a_product * 8 * 8 * layer.weights.size
    assert 500 < machine.code_size() < 3500
