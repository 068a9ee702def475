"""Count the int8 kernels' instructions under QEMU, for each layer of the four MLPerf Tiny models.

    python benchmarks/int8_layers.py [--cpu cortex-m55] [--compiler clang] [--level=-Os] [--layers] [--lite]

The baseline in int8_baseline.csv is CMSIS-NN at dbf45dbf, the commit that ExecuTorch pins. It was built with GCC 12.2,
at -O3 for the Cortex-M55 and -O2 for the others, and counted on QEMU 7.2. Like the figures here, each model's is the
sum of its layers, with no interpreter, pad or softmax. These are instructions, not cycles.
"""

import argparse
import csv
import itertools
import math
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / folder) for folder in ("site_scons", "tests")]

from int8.harness import CORES, Device, Run  # noqa: E402
from ptekiln.program.int8 import layers, reference, weighted  # noqa: E402
from ptekiln.program.int8.layers import Axis, Levels, Scale, Window  # noqa: E402
from ptekiln.program.int8.specialize import specialize  # noqa: E402

MEASURED_CORES = ("cortex-m55", "cortex-m4", "cortex-m3")
# For this core only the models' sums were recorded.
CORTEX_M3 = {"ds_cnn": 10_520_400, "resnet8": 41_839_000, "mobilenet_v1_025": 31_950_440, "deep_autoencoder": 952_280}
RANDOM = np.random.default_rng(0)


def levels(*shape):
    return RANDOM.integers(-127, 128, shape, np.int8)


def layer_of(row):
    (height, width, channels), kernel, padding = (
        tuple(map(int, row[name].split("x"))) for name in ("input", "kernel", "padding")
    )
    stride, outputs, result = int(row["stride"]), int(row["outputs"]), Levels(-5)
    rows, columns = (
        Axis(size, (size + 2 * pad - taps) // stride + 1, taps, stride, 1, pad)
        for size, taps, pad in zip((height, width), kernel, padding, strict=True)
    )
    window, biases = Window(1, rows, columns, channels), RANDOM.integers(-5000, 5000, outputs, np.int32)
    scales = tuple(Scale(int(multiplier), -9) for multiplier in RANDOM.integers(1 << 30, 1 << 31, outputs))
    match row["layer"]:
        case "conv":
            return layers.Convolution(window, levels(outputs, *kernel, channels), biases, -128, scales, result)
        case "depthwise":
            return layers.Depthwise(window, levels(*kernel, outputs), biases, -128, scales, result)
        case "fully connected":
            return layers.FullyConnected(1, levels(outputs, channels), biases, -128, scales[:1], result)
        case "add":
            operands = (Scale(1 << 30, 0), Scale(scales[0].multiplier, -1))
            return layers.Add((window.input_shape,) * 2, (-128, 4), operands, Scale(scales[1].multiplier, -19), result)
    return layers.Pool("average", window)


def as_lite_runs(layer, instructions):
    if isinstance(layer, layers.Filter):
        return weighted.unpacked(
            "kiln_int8_depthwise" if isinstance(layer, layers.Depthwise) else "kiln_int8_conv", layer
        )
    return specialize(layer, instructions)


def size_in_pte(layer):
    """The weights, and the words that go with each channel."""
    if isinstance(layer, layers.Filter):
        return layer.weights.size + 12 * len(layer.scales)
    return layer.weights.size + layer.biases.nbytes if isinstance(layer, layers.FullyConnected) else 0


def measure_model(device, cpu, model, rows, arguments):
    """Prints its line, and gives how many times fewer instructions it takes than the baseline."""
    choose = as_lite_runs if arguments.lite else specialize
    runs = [
        Run(layer, choose(layer, CORES[cpu].instructions), [levels(*shape) for shape in layer.input_shapes])
        for layer in map(layer_of, rows)
    ]
    instructions = baseline = constants = in_pte = 0
    for row, run, outcome in zip(rows, runs, device.run(runs), strict=True):
        np.testing.assert_array_equal(outcome.output, reference.run(run.layer, run.inputs))
        times, theirs = int(row["times"]), int(row.get(cpu, 0))
        instructions += times * outcome.instructions
        baseline += times * theirs
        constants += times * sum(len(constant.data) for constant in run.kernel.constants)
        in_pte += times * size_in_pte(run.layer)
        if arguments.layers:
            name = f"{times} x {row['layer']} {row['kernel']}/{row['stride']} {row['input']} to {row['outputs']}"
            each = outcome.instructions / math.prod(run.layer.output_shape)
            print(f"    {name:40}{outcome.instructions:10,}{theirs / outcome.instructions:7.2f}{each:9.1f} per output")
    ratio, work = (baseline or CORTEX_M3[model]) / instructions, max(run.kernel.work_size for run in runs)
    print(f"  {model:20}{instructions:13,}{ratio:13.2f}{device.code_size():8,}{constants:11,}{in_pte:11,}{work:8,}")
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", nargs="+", choices=MEASURED_CORES, default=MEASURED_CORES)
    parser.add_argument("--compiler", nargs="+", default=["gcc", "clang"])
    parser.add_argument("--level", default="-O2")
    parser.add_argument("--layers", action="store_true", help="print each layer too")
    parser.add_argument("--lite", action="store_true", help="measure the kernels that lite runs")
    arguments = parser.parse_args()
    table = list(csv.DictReader((HERE / "int8_baseline.csv").read_text().splitlines()))
    for cpu, compiler in itertools.product(arguments.cpu, arguments.compiler):
        title = f"{cpu} {compiler} {arguments.level}"
        print(
            f"{title:22}{'instructions':>13}{'times fewer':>13}{'code':>8}{'constants':>11}{'in .pte':>11}{'work':>8}"
        )
        with tempfile.TemporaryDirectory() as folder:
            device = Device(Path(folder), cpu, compiler, arguments.level)
            models = itertools.groupby(table, lambda row: row["model"])
            ratios = [measure_model(device, cpu, model, list(rows), arguments) for model, rows in models]
        print(f"  {'geometric mean':33}{statistics.geometric_mean(ratios):13.2f}")


if __name__ == "__main__":
    main()
