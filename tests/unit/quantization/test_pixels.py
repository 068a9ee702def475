"""A camera's bytes reach the NPU as they are, and the result is PyTorch's."""

import logging

import numpy as np
import pytest
import torch
from torch import nn

from ptekiln.frontend.reference.interpreter import Interpreter
from ptekiln.program.graph import DelegateCall
from ptekiln.program.tosa_graph import TosaPartition
from small_models import U55, U85, Built, Net, conv, snr

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
PLANES = (1, 3, 8, 12)


def normalized(x):
    return (x.float() / 255 - MEAN.view(3, 1, 1)) / STD.view(3, 1, 1)


def frame(shape=PLANES, seed=0):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))


MODELS = {
    "padded": (lambda: Net(lambda x, c: c(normalized(x)), c=conv(3)), PLANES),
    "unpadded": (lambda: Net(lambda x, c: c(normalized(x)), c=nn.Conv2d(3, 4, 3)), PLANES),
    "scaled": (lambda: Net(lambda x, c: c(x / 255), c=conv(3)), PLANES),
    "grey": (lambda: Net(lambda x, c: c((x.float() - 128) / 64), c=conv(1)), (1, 1, 7, 9)),
    "interleaved": (
        lambda: Net(lambda x, c: c(((x / 255 - MEAN) / STD).permute(0, 3, 1, 2)), c=conv(3)),
        (1, 8, 12, 3),
    ),
    "moved first": (lambda: Net(lambda x, c: c(normalized(x.permute(2, 0, 1)[None])), c=conv(3)), (8, 12, 3)),
    "read twice": (lambda: Net(lambda x, c: c(normalized(x)) + x / 255, c=conv(3, 3)), PLANES),
    "cropped BGR": (lambda: Net(lambda x, c: c(normalized(x[..., 2:10].flip(1))), c=conv(3)), PLANES),
    "indexed BGR": (lambda: Net(lambda x, c: c(normalized(x[:, [2, 1, 0]])), c=conv(3)), PLANES),
    "batch norm": (lambda: Net(lambda x, c, n: n(c(x / 127.5 - 1)), c=nn.Conv2d(3, 4, 3), n=nn.BatchNorm2d(4)), PLANES),
    "flat": (lambda: Net(lambda x, f: f(x.flatten(1) / 127.5 - 1), f=nn.Linear(288, 64)), PLANES),
}


def run(built, bytes_):
    """On a frame that calibration has not seen."""
    (output,) = Interpreter(built.graph).run([bytes_.numpy()])
    return output


def assert_on_the_npu_at_once(built):
    first = built.graph.calls[0]
    assert isinstance(first, DelegateCall) and first.tensors[0].spec.dtype == "uint8" and len(built.graph.payloads) == 1


@pytest.mark.parametrize(
    ("name", "npu", "options"),
    [
        *((name, U55, {}) for name in MODELS),
        ("padded", U85, {"layout": "nhwc"}),
        ("unpadded", U55, {"layout": "nhwc"}),
        ("padded", U55, {"quantize": "a16w8"}),
    ],
)
def test_a_model_that_takes_bytes(name, npu, options):
    make, shape = MODELS[name]
    model = make()
    built = Built(model, frame(shape), npu, **options).compile()
    assert_on_the_npu_at_once(built)
    assert "byte_input" in built.repairs and built.snr > 33
    calibrated = model(frame(shape, 1)).detach().clamp(built.expected.min(), built.expected.max())
    assert snr(run(built, frame(shape, 1)), calibrated) > 25


def test_normalizing_in_place_or_backwards_takes_no_more_steps():
    layer = nn.Conv2d(3, 4, 3)
    spellings = [lambda x: (x / 255 - 1) * -1, lambda x: x.float().div_(255).sub_(1).mul_(-1), lambda x: 1 - x / 255]
    built = [Built(Net(lambda x, c, f=f: c(f(x)), c=layer), frame()).lower() for f in spellings]
    assert len({len(TosaPartition(one.graph.payloads[0]).operators) for one in built}) == 1
    assert min(one.snr for one in built) > 33


def test_flags_beside_features_keep_their_range():
    def forward(flags, layer):
        return layer(torch.cat([torch.linspace(-1, 1, 8)[None] * flags.sum() / 4, flags.float()], 1))

    flags = torch.tensor([[1, 0, 1, 1, 0, 1]], dtype=torch.uint8)
    assert Built(Net(forward, layer=nn.Linear(14, 16)), flags).quantized_snr > 33


def test_without_the_repair_the_cpu_casts_them():
    built = Built(MODELS["padded"][0](), frame(), skip_repairs=("byte_input",)).lower()
    assert not isinstance(built.graph.calls[0], DelegateCall)


@pytest.mark.parametrize("white", [1, 255])
def test_io_uint8_takes_bytes_for_floats_even_where_calibration_was_dark(white):
    model, dark = Net(lambda x, c: c(normalized(x * (255 / white))), c=conv(3)), frame() // 2
    built = Built(model, dark * (white / 255), io="uint8").ready
    assert (built.methods["input0_scale"], built.methods["input0_zp"]) == (pytest.approx(white / 255), 0)
    levels = built.program.module(check_guards=False)(dark).numpy()
    values = (levels.astype(float) - built.methods["output0_zp"]) * built.methods["output0_scale"]
    assert levels.dtype == np.uint8 and snr(values, model(dark * (white / 255)).detach()) > 33


def test_io_uint8_says_when_an_input_is_no_picture(caplog):
    with caplog.at_level(logging.WARNING):
        built = Built(Net(lambda x, c: c(x), c=conv(3)), torch.randn(PLANES), io="uint8")
    assert "input 0 is not pixels" in caplog.text and 64 < built.ready.methods["input0_zp"] < 192
