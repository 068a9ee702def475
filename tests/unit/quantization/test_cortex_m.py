"""Models for a Cortex-M alone, and what an NPU refuses: in int8 throughout, with the quantized graph's results."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from direct_host import DirectHost
from ptekiln.hardware.targets import TARGETS, instructions_of
from ptekiln.program.direct.steps import Computation
from ptekiln.program.direct.translation import steps_of
from ptekiln.program.fallback import AT_HOME, KEPT_IN_FLOAT, NO_INT8_KERNEL
from ptekiln.program.graph import KernelCall
from small_models import U55, Built, Net, conv, snr

M3, M4, M55 = (TARGETS[f"cortex-{name}"] for name in ("m3", "m4", "m55"))
PICTURE, LINE, ROWS = (1, 4, 6, 8), (1, 4, 20), (2, 5, 8)


def after(layer, forward):
    return lambda: Net(lambda x, first: forward(first(x)), first=layer())


def chain(*layers):
    return lambda: nn.Sequential(*(layer() for layer in layers)).eval()


def squeezed(x, c, fc):
    y = c(x)
    return y * F.hardsigmoid(fc(y.mean((2, 3), keepdim=True)))


MODELS = {
    "strided": (chain(lambda: nn.Conv2d(4, 7, (3, 2), 2, (1, 0), dilation=(1, 2)), nn.ReLU6), PICTURE),
    "same padding": (chain(lambda: nn.Conv2d(4, 5, 4, padding="same"), nn.ReLU), PICTURE),
    "groups": (chain(lambda: conv(4, 6, groups=2), lambda: conv(6, 12, groups=6, bias=False)), PICTURE),
    "batch": (chain(lambda: conv(4, 4, groups=4), lambda: nn.BatchNorm2d(4), nn.ReLU), (3, 4, 5, 5)),
    "transposed": (chain(lambda: nn.ConvTranspose2d(4, 3, 3, 2, 1, (1, 0)), nn.ReLU), PICTURE),
    "line": (chain(lambda: nn.Conv1d(4, 6, 5, 2), nn.ReLU, lambda: nn.MaxPool1d(2), lambda: nn.Conv1d(6, 3, 3)), LINE),
    "flattened": (chain(conv, nn.Flatten, lambda: nn.Linear(192, 20), nn.Hardswish), PICTURE),
    "rows": (chain(lambda: nn.Linear(8, 12), nn.GELU, lambda: nn.Linear(12, 6, bias=False)), ROWS),
    "across rows": (lambda: Net(lambda x, f: f(x.transpose(1, 2)).relu(), f=nn.Linear(5, 7)), ROWS),
    "pools": (chain(conv, lambda: nn.AvgPool2d(3, 1, 1), lambda: nn.MaxPool2d(3, 2, 1), nn.LeakyReLU), PICTURE),
    "ceiling": (chain(conv, lambda: nn.AvgPool2d(3, 2, ceil_mode=True)), PICTURE),
    "residual": (lambda: Net(lambda x, c: (c(x) + x).relu() - x, c=conv()), PICTURE),
    "squeezed": (lambda: Net(squeezed, c=conv(), fc=nn.Conv2d(4, 4, 1)), PICTURE),
    "spatial gate": (lambda: Net(lambda x, c: x * c(x).sigmoid(), c=conv(4, 1)), PICTURE),
    "gate by column": (after(conv, lambda y: y * y.mean(2, keepdim=True) + y[:, :1, :, :1]), PICTURE),
    "mask": (after(conv, lambda y: y * (y > 0).float()), PICTURE),
    "numbers": (after(conv, lambda y: (2 - y * 3) / 4), PICTURE),
    "mean of a line": (after(lambda: nn.Conv1d(4, 16, 3), lambda y: y.mean(-1)), LINE),
    "sum of channels": (after(conv, lambda y: y.sum(1, keepdim=True)), PICTURE),
    "softmax of channels": (after(conv, lambda y: (4 * y).softmax(1)), PICTURE),
    "product": (after(lambda: nn.Linear(8, 6), lambda y: y @ y.transpose(1, 2)), ROWS),
    "fixed matrix": (after(conv, lambda y: y @ torch.linspace(-1, 1, 24).view(8, 3)), PICTURE),
    "quotient": (after(conv, lambda y: y / (y[:, :1].sigmoid() + 1)), PICTURE),
    "joined": (lambda: Net(lambda x, a, b: b(torch.cat([a(x).relu(), x[:, 1:]], 1)), a=conv(), b=conv(7)), PICTURE),
    "upsampled": (after(conv, lambda y: F.interpolate(y, scale_factor=(2, 3))), PICTURE),
    "padded": (chain(conv, lambda: nn.ZeroPad2d((0, 1, 2, 0)), lambda: nn.Conv2d(4, 4, 3, 2)), PICTURE),
    "shuffled": (after(conv, lambda y: y.view(1, 2, 2, 6, 8).transpose(1, 2).reshape(PICTURE)[..., ::2, 3]), PICTURE),
    "halves": (after(conv, lambda y: torch.mul(*y.chunk(2, 1))), PICTURE),
    "attention": (after(lambda: nn.Linear(8, 8), lambda y: F.scaled_dot_product_attention(y, y, y)), ROWS),
    "LSTM": (lambda: Net(lambda x, cell: cell(x)[0], cell=nn.LSTM(8, 6, batch_first=True)), (1, 3, 8)),
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return DirectHost(tmp_path_factory.mktemp("direct"))


def assert_as_quantized(built, steps=2):
    """The kernels round twice where the graph rounds once, and a layer passes such a step on."""
    wanted = built.ready.answers[0].quantized_outputs[0]
    assert np.abs(built.output - wanted).max() <= (steps + 0.1) * np.diff(np.unique(wanted)).min()
    assert built.snr > 24


def kernels(built):
    steps = steps_of(built.graph, "helium").steps
    return [step.kernel.function for step in steps if isinstance(step, Computation)]


@pytest.mark.parametrize(("name", "target"), [(name, (M4, M55, M3)[n % 3]) for n, name in enumerate(MODELS)])
def test_it_runs_in_int8_as_generated_code(host, name, target):
    make, shape = MODELS[name]
    built = Built(make(), torch.randn(shape), target).lower()
    assert [call.operator for call in built.cpu_operators if call.reason != AT_HOME] == []
    assert_as_quantized(built)
    (output,) = host.run(built.data, instructions_of(target.name), [[built.example.numpy()]])
    np.testing.assert_array_equal(output, built.output)


def test_pictures_stay_channels_last_from_end_to_end():
    model = nn.Sequential(MODELS["joined"][0](), MODELS["squeezed"][0](), nn.MaxPool2d(2)).eval()
    moves = [kernels(Built(model, torch.randn(PICTURE), M55, layout=layout).lower()) for layout in ("nhwc", "nchw")]
    assert [found.count("kiln_move") for found in moves] == [3, 5]  # a slice and the two parts; and the ends


def test_an_operator_without_a_kernel_stays_in_float():
    built = Built(
        nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 4)).eval(), torch.randn(ROWS), M4
    ).lower()
    in_float = [(call.operator, call.reason) for call in built.cpu_operators if call.reason != AT_HOME]
    assert in_float == [("aten::native_layer_norm.out", NO_INT8_KERNEL)]
    assert_as_quantized(built)


class BiasByRow(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.linspace(-1, 1, 32).view(8, 4))
        self.bias = nn.Parameter(torch.tensor([[-3.0], [-1.0], [1.0], [3.0]]))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weights)


BEYOND_THE_KERNELS = {
    "a bias for each row": (lambda: BiasByRow().eval(), (4, 8)),
    "a long softmax": (after(lambda: nn.Linear(2, 5000), lambda y: y.softmax(1)), (1, 2)),
    "a steep softmax": (after(lambda: nn.Linear(8, 6), lambda y: (y * 1e5).softmax(1)), (2, 8)),
    "the sum of a scalar": (after(lambda: nn.Linear(8, 6), lambda y: y.sum((0, 1)).sum(0)), (2, 8)),
}


@pytest.mark.parametrize("name", BEYOND_THE_KERNELS)
def test_what_a_kernel_would_get_wrong_is_computed_otherwise(name):
    make, shape = BEYOND_THE_KERNELS[name]
    built = Built(make(), torch.randn(shape), M4).lower()
    wanted = built.ready.answers[0].quantized_outputs[0]
    np.testing.assert_allclose(built.output, wanted, atol=0.03 * np.abs(wanted).max())


def test_precision_keeps_a_layer_in_float():
    built = Built(Net(lambda x, a, b: b(a(x)), a=conv(), b=conv()), torch.randn(PICTURE), M4, "b:float").lower()
    in_float = [(call.operator, call.reason) for call in built.cpu_operators if call.reason != AT_HOME]
    assert in_float == [("aten::convolution.out", KEPT_IN_FLOAT)] and built.snr > 30


REFUSED = {
    "a pool": chain(conv, lambda: nn.AvgPool2d(4, 4), conv),
    "a convolution": chain(conv, lambda: nn.Conv2d(4, 4, 5, (5, 4), 1), nn.ReLU, conv),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_npu_refuses_makes_no_trip_through_float(name):
    model, example = REFUSED[name](), torch.randn(1, 4, 16, 16)
    ours, stock = (Built(model, example, U55, skip_repairs=skipped).lower() for skipped in [(), ("integer_kernels",)])

    def conversions(built):
        return sum("quantize_per" in call.operator for call in built.graph.calls if isinstance(call, KernelCall))

    assert conversions(ours) == 2 < conversions(stock) and "integer_kernels" in ours.repairs
    assert snr(ours.output, stock.output) > 35
    assert_as_quantized(ours)
