"""lite on the host, under AddressSanitizer and UndefinedBehaviorSanitizer, against PyTorch."""

import os
import subprocess

import numpy as np
import pytest
import torch

from project import ROOT
from ptekiln.arrays import from_memory, to_memory
from ptekiln.frontend.arm_backend import compile_spec, lower_to_tosa
from ptekiln.program import pte
from ptekiln.program.assemble import measure
from ptekiln.program.payload import Payload, Port

quantize = torch.ops.quantized_decomposed.quantize_per_tensor.default
dequantize = torch.ops.quantized_decomposed.dequantize_per_tensor.default


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lite")
    sources = [ROOT / "tests/lite/host_runner.c"]
    sources += [path for part in ("runtime", "kernels") for path in (ROOT / "runner_src" / part).glob("*.c")]
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -O1 -g -ffp-contract=off -fno-sanitize-recover=all"
    compile_ = ["cc", *flags.split(), "-fsanitize=address,undefined,float-cast-overflow", f"-I{ROOT / 'runner_src'}"]
    subprocess.run([*compile_, *sources, "-lm", "-o", folder / "lite"], check=True)

    def run(program, *, arena_short=0, scratch_short=0, rounds=None, stdin=b""):
        needs = measure(program)
        (folder / "program.pte").write_bytes(program)
        sizes = [needs.arena_size - arena_short, needs.scratch_size - scratch_short, *([rounds] if rounds else [])]
        command = [folder / "lite", folder / "program.pte", *map(str, sizes)]
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace, and lite has no heap
        return subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=120)

    return run


def compile_function(function, inputs, family=None):
    return lower_to_tosa(torch.export.export(Function(function), inputs), family and compile_spec(family))


def assert_equals_pytorch(lite, function, *inputs, rtol=0):
    program = compile_function(function, inputs)
    needs = measure(program)
    result = lite(program, stdin=b"".join(to_memory(x.numpy(), s) for x, s in zip(inputs, needs.inputs, strict=True)))
    assert result.returncode == 0, result.stderr.decode()
    data = result.stdout
    for spec, expected in zip(needs.outputs, function(*inputs), strict=True):
        actual, data = from_memory(data[: spec.size], spec), data[spec.size :]
        if rtol:
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-30)
        else:
            np.testing.assert_array_equal(actual, expected)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_softmax(lite):
    def function(x, last, scalar, row):
        along_each = [tensor.softmax(dim) for tensor in (x, last) for dim in (0, 1, 2, -1)]
        return *along_each, scalar.softmax(0), row.softmax(0)

    x = 30 * torch.randn(2, 3, 4, 5)
    inputs = x, x.to(memory_format=torch.channels_last), torch.tensor(3.0), torch.randn(5000) + 1e3
    assert_equals_pytorch(lite, function, *inputs, rtol=2e-6)


def test_add_broadcasts(lite):
    constant = torch.randn(5)

    def function(x, last, column, scalar):
        return x + last, column + x, last + column, x + scalar, column + constant, torch.add(x, column, alpha=-2)

    last = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert_equals_pytorch(lite, function, torch.randn(2, 3, 4, 5), last, torch.randn(3, 1, 1), torch.tensor(0.3))


def test_integers_wrap(lite):
    dtypes = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    inputs = [torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, (50,), dtype=dtype) for dtype in dtypes]
    assert_equals_pytorch(lite, lambda *tensors: [torch.add(x, x, alpha=3) for x in tensors], *inputs)


def test_quantization_gives_the_same_bits(lite):
    def function(x):
        results = []
        for scale, zero_point, dtype in [(0.5, -3, torch.int8), (2 / 255, 128, torch.uint8), (0.0013, 0, torch.int16)]:
            parameters = scale, zero_point, torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype
            results += [levels := quantize(x, *parameters), dequantize(levels, *parameters)]
        return results

    ties = torch.cat([torch.arange(-300, 300) / 4, torch.arange(-300, 300) / 255])
    assert_equals_pytorch(lite, function, torch.cat([ties, 20 * torch.randn(2000), torch.tensor([1e30, -1e30])]))


@pytest.fixture(scope="module")
def mixed_program():
    """Every kind of instruction and of tensor that lite knows."""
    constant, parameters = torch.randn(6), (0.1, 0, -128, 127, torch.int8)

    def function(x):
        levels = quantize((x + constant).softmax(1), *parameters)
        return dequantize(levels.view(6, 4).permute(1, 0).contiguous(), *parameters)

    lowered = compile_function(function, (torch.randn(4, 6),), "ethos-u55")
    port = Port((1, 1, 1, 1, 4, 6), 1, offset=16, region=1)
    payload = Payload(b"COP1" * 8, b"weights", 40, (port,), (port,))
    assert len(pte.read(lowered).payloads) == 1
    return pte.replace_delegates(lowered, [payload.pack()], {})


def test_buffers_must_have_the_planned_size(lite, mixed_program):
    assert lite(mixed_program, stdin=bytes(96)).returncode == 0
    assert lite(mixed_program, stdin=bytes(96), arena_short=1).stderr == b"the arena is too small"
    assert lite(mixed_program, stdin=bytes(96), scratch_short=1).stderr == b"the NPU's scratch is too small"


def test_a_damaged_program_never_leaves_its_buffers(lite, mixed_program):
    result = lite(mixed_program, rounds=100_000)
    assert result.returncode == 0, result.stderr.decode()
    assert 20_000 < int(result.stdout) < 100_000
