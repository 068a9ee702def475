"""lite on every model, and on many more calls and kinds of damage."""

import pytest

from lite.cases import CASES
from unit.lite import conftest
from unit.lite import test_lite as usual
from unit.lite.test_kernels import compare_with_pytorch, damage, draw_calls

OTHER_MODELS = [
    *("attention_block", "autoencoder", "big_mean", "bilinear_resize", "imu_conv1d", "kws_dscnn", "lstm_forecast"),
    *("mbv3_block", "relu_cat", "sliced_matmul", "softmax_argmax", "stateful_stream", "tiny_resnet", "tiny_unet"),
    *("batch_norms", "channels_last_weights", "integer_inputs", "made_constants"),
    *("many_outputs", "mixed_layouts", "norms", "shared_constants", "view_chain", "audio_frontend", "mask_where"),
    *("ds_cnn", "resnet8", "mobilenet_v1_025", "deep_autoencoder", "lstm", "conv1d"),  # ExecuTorch's examples
]

lite, seeded, fast_lowering = conftest.lite, conftest.seeded, usual.fast_lowering
delegating_program, stateful_program = usual.delegating_program, usual.stateful_program


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_a_model_runs_in_float(lite, name):
    usual.test_a_model_runs_in_float(lite, name)


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_what_the_npu_leaves_has_kernels(name):
    usual.test_what_the_npu_leaves_has_kernels(name)


def test_much_more_damage(lite, delegating_program, stateful_program):
    usual.test_a_damaged_program_never_leaves_its_buffers(lite, delegating_program, stateful_program, rounds=100_000)


@pytest.mark.parametrize("part", range(4))
def test_many_more_calls(lite, subtests, part):
    for operator in list(CASES)[part::4]:
        with subtests.test(operator):
            calls = draw_calls(operator, 100)
            compare_with_pytorch(lite, operator, calls)
            for call in calls[2:7]:
                damage(lite, operator, [call], rounds=600)
