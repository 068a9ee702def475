"""Many seeds for each of TFLite's operators: against TFLite Micro, in both runtimes, and damaged."""

import pytest

from direct_host import DirectHost
from lite.host import Host
from unit.tflite.cases import CASES, draft_of
from unit.tflite.comparison import compare_generated_code, compare_lite, compare_with_tflite_micro
from unit.tflite.damage import count_refusals


@pytest.mark.parametrize("kind", CASES)
def test_the_host_gives_tflite_micros_bytes(kind):
    for seed in range(1, 20):
        compare_with_tflite_micro(draft_of([kind] * 16, seed), f"seed {seed}")


@pytest.mark.parametrize("instructions", ["plain", "dsp", "helium"])
def test_generated_code_gives_the_hosts_bytes(tmp_path, instructions):
    direct = DirectHost(tmp_path)
    for seed in range(8):
        compare_generated_code(direct, draft_of([*CASES], f"{instructions} {seed}"), instructions)


def test_lite_gives_the_hosts_bytes(tmp_path):
    lite = Host(tmp_path)
    for seed in range(1, 30):
        compare_lite(lite, draft_of([*CASES], seed))


@pytest.mark.parametrize("kind", CASES)
def test_a_damaged_operator_is_imported_or_refused(tmp_path, kind):
    for seed in range(4):
        sample, seeds = draft_of([kind], seed).finish(), range(100 * seed, 100 * (seed + 1))
        assert count_refusals(tmp_path / "net.tflite", sample, seeds)
