"""Hold the kernels to the NumPy reference, and that to TFLite Micro."""

import functools

import numpy as np

from int8.cases import KINDS, cases_of
from int8.harness import Run
from npu.tflite_graphs import tflite_micro_output
from ptekiln.program.int8 import layers, reference, weighted
from ptekiln.program.int8.specialize import specialize


def compare_with_tflite_micro(kind, seed=0):
    for case in cases_of(kind, seed):
        expected = tflite_micro_output(case.tflite, case.inputs)
        np.testing.assert_array_equal(reference.run(case.layer, case.inputs), expected, str(case.layer), strict=True)


def kernels_for(layer, instruction_sets):
    """Those that the build would choose, and the one that lite runs."""
    kernels = [specialize(layer, instructions) for instructions in instruction_sets]
    if isinstance(layer, layers.Convolution):
        kernels.append(weighted.unpacked("kiln_int8_conv", layer, layer.groups))
    elif isinstance(layer, layers.Depthwise):
        kernels.append(weighted.unpacked("kiln_int8_depthwise", layer))
    elif isinstance(layer, layers.FullyConnected):
        kernels.append(specialize(layer, "plain"))
    return [kernel for index, kernel in enumerate(kernels) if kernel not in kernels[:index]]


@functools.cache
def runs_for(instruction_sets, seed=0):
    return [
        Run(case.layer, kernel, case.inputs, in_place)
        for kind in KINDS
        for case in cases_of(kind, seed)
        for kernel in kernels_for(case.layer, instruction_sets)
        for in_place in (-1, *kernel.in_place)
    ]


def compare_with_reference(machine, runs):
    for run, outcome in zip(runs, machine.run(runs), strict=True):
        context = f"{run.kernel.function}, in place over {run.in_place}: {run.layer}"
        np.testing.assert_array_equal(outcome.output, reference.run(run.layer, run.inputs), context, strict=True)
