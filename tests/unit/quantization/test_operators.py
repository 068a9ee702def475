"""Operators that ExecuTorch changes, refuses or leaves on the CPU. Each repair is tried with and without."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from ptekiln.frontend.reference.interpreter import Interpreter
from small_models import U55, U85, Built, Net, conv, snr

ROWS, IMAGE, VOLUME = (4, 6), (1, 4, 5, 7), (2, 2, 5, 4, 6)


class Stream(nn.Module):
    """`step` takes the input, two buffers and the layer, and returns their next values. `a` keeps its gradient."""

    def __init__(self, step, layer):
        super().__init__()
        self.step, self.layer = step, layer
        self.register_buffer("a", torch.rand(ROWS))
        self.register_buffer("b", torch.rand(ROWS))

    def forward(self, x):
        a, b = self.step(x, self.a, self.b, self.layer)
        self.a.copy_(a)
        self.b.copy_(b.detach())
        return a + b


class Normalized(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = conv()
        self.register_buffer("std", torch.tensor([0.5, 1, 2, 4]).view(1, 4, 1, 1))

    def forward(self, x):
        return F.avg_pool2d(self.conv((x / 3 - self.std) / self.std), 2).flatten(1)


class Projection(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("basis", torch.randn(16, 11) / 4)

    def forward(self, x):
        return (x @ self.basis).softmax(0)


def case(repair, model, shape=IMAGE, npu=U55, *, on_cpu=(), slow=False):
    """`model` is a function of the input, or one of nothing that makes a module."""
    make = (lambda: Net(model)) if model.__code__.co_argcount else model
    return pytest.param(repair, make, shape, npu, list(on_cpu), marks=[pytest.mark.slow] if slow else [], id=repair)


def bilinear(factor):
    return lambda x: F.interpolate(x, scale_factor=factor, mode="bilinear")


def grouped_transpose():
    norm = nn.BatchNorm2d(4)
    norm.running_var.copy_(torch.arange(1, 5) / 9), norm.running_mean.normal_(), norm.bias.data.normal_()
    return nn.Sequential(nn.ConvTranspose2d(4, 4, 2, 2, groups=4, bias=False), norm).eval()


CASES = [
    case("grouped_batch_norm", grouped_transpose, on_cpu=["convolution"]),
    case("grouped_transpose", lambda: nn.ConvTranspose2d(4, 6, 2, 2, groups=2)),
    case("scaled_operand", lambda x: torch.sub(x, 3, alpha=2)),
    case(
        "scaled_operand",
        lambda: Net(lambda x, fc: torch.addmm(fc.bias, x, fc.weight, beta=-2, alpha=0.5), fc=nn.Linear(6, 6)),
        ROWS,
    ),
    case("adaptive_pool_axes", lambda x: F.adaptive_avg_pool2d(x, 1), (2, 3, 2, 4, 5)),
    case("idle_ceil_mode", lambda x: F.max_pool2d(x, 2, 4, ceil_mode=True), (1, 4, 6, 7), U85),
    case("negative_pad", lambda x: F.pad(x, (2, -1, -1, 3), "reflect"), slow=True),
    case("negative_pad", lambda x: F.pad(x, (-1, 2, 1, -1), "circular"), npu=U85, slow=True),
    case("logical_rank", lambda x: torch.where(torch.logical_or(x > 1, x[0] > 0), x, 0 * x), ROWS, U85),
    case("leading_scalar", lambda: Net(lambda x, layer: 1 - layer(x).sigmoid(), layer=conv())),
    case("negation_scale", lambda x: -torch.cat([x, 4 * x], 1)[:, :2], npu=U85),
    case("rsub_alpha", lambda x: torch.rsub(x, 1.0, alpha=3)),
    case("rsub_alpha", lambda x: torch.rsub(x, x.tanh(), alpha=-2), slow=True),
    case("cosine_axis", lambda x: F.cosine_similarity(x, x.relu(), 0), (6, 6)),
    case("norm_order", lambda x: x.norm(p=3, dim=1), ROWS),
    case("norm_order", lambda x: F.normalize(x, p=torch.inf), ROWS, slow=True),
    case("pool3d", lambda x: F.max_pool3d(x, (3, 2, 2), 2, (1, 0, 0)), VOLUME),
    case("pool3d", lambda x: F.avg_pool3d(x, 2, None, (1, 0, 1), True, False), VOLUME, slow=True),
    case("pool3d", lambda x: F.avg_pool3d(x, 2, ceil_mode=True, divisor_override=3), VOLUME, slow=True),
    case("pool3d", lambda x: F.adaptive_avg_pool3d(x, (1, 2, 3)), VOLUME, slow=True),
    case("pool_axes", lambda x: F.avg_pool2d(x[0], [2])),
    case("pool_divisor", lambda x: F.avg_pool2d(x, 2, 2, ceil_mode=True, divisor_override=3)),
    case("pool_divisor", lambda x: F.avg_pool2d(x, (3, 4), 3, (0, 1), True, False, 5), (1, 4, 7, 9), slow=True),
    case("fractional_resize", bilinear(1.6), (1, 3, 4, 7), U85),
    case("fractional_resize", bilinear(0.5), npu=U85, slow=True),
    case("fractional_resize", bilinear(1.37), npu=U85, on_cpu=["upsample_bilinear2d"], slow=True),
    case("fractional_resize", lambda x: F.interpolate(x, scale_factor=(1.1, 2.1)), npu=U85),
    case("negative_pad", lambda x: F.pad(x, (-1, 2, 0, -2))),
    case("max_with_indices", lambda x: x.max(1).indices * 1.0, ROWS, on_cpu=["argmax", "_to_dim_order_copy", "mul"]),
    case(
        "grid_sample_range",
        lambda x: F.grid_sample(3 * x, x[..., :2] / 9, align_corners=True),
        on_cpu=["grid_sampler_2d"],
    ),
    case("scalar_shape", lambda x: x.var(), ROWS),
    case("scalar_shape", lambda x: torch.stack([x.sum() / 2, x.amax()]), ROWS, slow=True),
    case("idle_detach", lambda x: x / 2 - torch.tensor([1.0, 2, 3, 4])[:, None, None]),
    case("constant_index", lambda x: x[:, [2, 3, 0, -3]]),
    case("constant_index", lambda x: x[:, :, [0, 4], [2, 3]], npu=U85, slow=True),
    case("constant_index", lambda x: x.index_select(-1, torch.tensor([5, 1])), slow=True),
    case("constant_index", lambda x: x[:, [0, 2], :, [1, 6]], slow=True),
    case("operator_alias", lambda x: F.normalize(x), ROWS),
    case("operator_alias", lambda x: x.narrow(1, -2, 2).square().clip(0.1, 2).clamp_max(1), slow=True),
    case("instance_norm", lambda: nn.InstanceNorm2d(4, affine=True)),
    case("instance_norm", lambda: nn.InstanceNorm2d(4, track_running_stats=True).eval(), slow=True),
    case("global_pool", lambda x: F.avg_pool2d(x.relu(), (4, 5))),
    case("recurrent_cell", lambda: Net(lambda x, cell: cell(x, x.tanh()), cell=nn.GRUCell(6, 6)), ROWS),
    case("recurrent_cell", lambda: Net(lambda x, cell: cell(x, -x), cell=nn.RNNCell(6, 6)), ROWS, slow=True),
    case("recurrent_cell", lambda: nn.RNNCell(6, 6, bias=False, nonlinearity="relu"), ROWS, slow=True),
]


def left_on_cpu(built):
    return [call.operator.partition("::")[2].partition(".")[0] for call in built.cpu_operators]


def is_right(built):
    return built.output.shape == built.expected.shape and built.snr > 25


@pytest.mark.parametrize(("repair", "make", "shape", "npu", "on_cpu"), CASES)
def test_a_repair_gives_pytorchs_result_on_the_npu(repair, make, shape, npu, on_cpu):
    model, example = make(), torch.randn(shape)
    built = Built(model, example, npu).compile()
    assert repair in built.repairs and is_right(built) and left_on_cpu(built) == on_cpu
    try:
        without = Built(model, example, npu, skip_repairs=(repair,)).lower()
    except Exception:  # outside of a stage, a failure of ExecuTorch's has no common type
        return
    assert not is_right(without) or len(without.cpu_operators) > len(on_cpu)


VELA_CASES = [
    ("sliced_extreme", lambda: Net(lambda x: x[:, 7:].amax(1, keepdim=True)), (3, 9, 7, 9), U55),
    ("sliced_window", lambda: nn.Conv2d(6, 4, 1, 2, 1, groups=2), (4, 6, 3, 16), U55),
    ("sliced_window", lambda: nn.Conv2d(5, 10, 3, 2, (0, 2), groups=5), (1, 5, 6, 38), U85),
]


@pytest.mark.parametrize(("repair", "make", "shape", "npu"), VELA_CASES, ids=[repair for repair, *_ in VELA_CASES])
def test_a_repair_gives_a_command_stream_that_agrees_with_tosa(repair, make, shape, npu):
    model, example = make(), torch.randn(shape)
    assert repair in Built(model, example, npu).compile().repairs
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        Built(model, example, npu, skip_repairs=(repair,)).compile()


def test_a_cumsum_of_16_bits_stays_on_the_cpu():
    model, example = Net(lambda x: x.cumsum(1)), torch.randn(ROWS)
    built = Built(model, example, quantize="a16w8").lower()
    assert "int16_cumsum" in built.repairs and is_right(built) and left_on_cpu(built) == ["cumsum"]
    with pytest.raises(Exception, match="pass"):
        Built(model, example, quantize="a16w8", skip_repairs=("int16_cumsum",)).lower()


def test_scattered_values_take_the_type_of_their_place():
    model, example = Net(lambda x: x.select_scatter(x[0].long() * 2, 0, -1)), torch.rand(ROWS) < 0.5
    np.testing.assert_array_equal(Built(model, example).lower().output, model(example).numpy(), strict=True)
    assert Built(model, example, skip_repairs=("scatter_type",)).lower().output.dtype != bool


def test_constants_stay_apart_when_tables_are_made_early():
    norm = nn.BatchNorm2d(4, affine=False)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.3, 3)
    built = Built(Net(lambda x, norm: F.avg_pool2d(norm(x), 2), norm=norm), torch.randn(IMAGE)).lower()
    assert "pooled_table" in built.repairs and is_right(built)


def test_a_buffer_keeps_its_sizes_through_the_quantizer():
    assert is_right(Built(Projection(), torch.randn(3, 3, 13, 16)).lower())


def test_constants_follow_the_input_into_its_layout():
    built = Built(Normalized(), torch.randn(IMAGE), layout="nhwc").compile()
    assert "pooled_table" in built.repairs and is_right(built) and not built.cpu_operators


@pytest.mark.parametrize(
    ("repair", "step", "layer"),
    [
        ("recurrent_cell", lambda x, a, b, cell: cell(x, (a, b)), lambda: nn.LSTMCell(6, 6)),
        ("joined_state", lambda x, a, b, fc: (fc(torch.cat([a, b], 1)) + x, -a), lambda: nn.Linear(12, 6)),
    ],
)
def test_state_that_carries_a_gradient_follows_pytorch(repair, step, layer):
    model, example = Stream(step, layer()), torch.randn(ROWS)
    built = Built(model, example).lower()
    assert repair in built.repairs and left_on_cpu(built) == ["copy_", "copy_"]
    program = Interpreter(built.graph)
    for _ in range(3):
        (output,) = program.run([example.numpy()])
        assert snr(output, model(example).detach()) > 25


@pytest.mark.parametrize("pick", [lambda x: x.topk(40, largest=False)[1], lambda x: x.argsort()[:, :40]])
def test_of_equal_elements_every_level_picks_the_first(pick):
    example = torch.randint(3, (2, 200)).float()
    built = Built(Net(pick), example).lower()
    first = np.argsort(example.numpy(), kind="stable")[:, :40]
    np.testing.assert_array_equal(built.output, first)
    np.testing.assert_array_equal(built.ready.answers[0].quantized_outputs[0], first)


def centred_in_place(x, first):
    x -= 0.5
    return first(x)


def scaled_in_part(x, first):
    x[:, :2] *= 3
    return first(x)


@pytest.mark.parametrize("forward", [centred_in_place, scaled_in_part])
@pytest.mark.parametrize("options", [{}, {"quantize": "0", "delegate": False}], ids=["int8", "float"])
def test_an_input_that_is_written_to_is_no_output(forward, options):
    built = Built(Net(forward, first=conv()), torch.randn(1, 4, 6, 8), **options).lower()
    assert len(built.graph.outputs) == 1 and built.snr > 30
