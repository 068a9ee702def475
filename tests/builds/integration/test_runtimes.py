"""Generated code: against lite, how little of it is linked, and when a build takes lite."""

import runpy
import subprocess

import pytest

from project import ROOT, TWO_LAYER_CNN
from ptekiln.firmware.image import Image

BENCHMARK = runpy.run_path(ROOT / "benchmarks/library_size.py")
DRIVER = ROOT / "runner_src/driver/ethosu_driver.c"
CALLS = 4
# A change to the linker script, for fast scratch and for large arenas.
ROOMY = (
    "scratch) } > SRAM",
    "scratch .bss.kiln_fast_scratch) } > SRAM .arenas (NOLOAD) : { *(.bss.kiln_arena) } > DDR",
)
SIDE_BY_SIDE = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include "direct.h"
    #include "lite.h"

    static uint8_t scratch[DIRECT_SCRATCH_SIZE] DIRECT_SCRATCH_ATTRIBUTES;
    static uint8_t fast[DIRECT_FAST_SCRATCH_SIZE + 32] DIRECT_FAST_SCRATCH_ATTRIBUTES;

    #define FILL(n) for (unsigned i = 0; i < DIRECT_INPUT##n##_ELEMENTS; ++i) \
        direct_input##n()[i] = lite_input##n()[i] = (direct_input##n##_t)((float)(rand() % 200 - 100) / 40);
    #define COMPARE(n) if (memcmp(direct_output##n(), lite_output##n(), DIRECT_OUTPUT##n##_SIZE)) return 3;

    /* With shared scratch, lite runs there too: between direct's inputs and its run, or its run and its outputs. */
    static int compare(bool shares) {
        if (shares ? !direct_init_with_scratch(scratch, sizeof scratch, fast, sizeof fast) : !direct_init()) return 1;
        if (!lite_init_with_scratch(scratch, sizeof scratch, fast, sizeof fast)) return 1;
        for (int call = 0; call < CALLS; ++call) {
            if (call == CALLS - 1 && !(direct_reset_state() && lite_reset_state())) return 1;
            FILLS
            if (call % 2 ? !(lite_run() && direct_run()) : !direct_start()) return 2;
            while (direct_poll() == KILN_RUNNING) {}
            if (direct_status() != KILN_OK || (call % 2 == 0 && !lite_run())) return 2;
            COMPARISONS
        }
        return 0;
    }

    int main(void) {
        const int status = compare(false);
        return status ? status : 10 * compare(true);
    }
"""


def side_by_side(tree, model, *variables):
    """Returns the build of the library that chose its runtime."""
    common = [f"model={ROOT}/tests/models/{model}.py", "output=out", *variables]
    chosen = tree.build(*common, "library=direct")
    if chosen.build["runtime"] == "direct":
        assert tree.build(*common, "library=lite", "runtime=lite").build["runtime"] == "lite"
        header = (tree.folder / "out/direct.h").read_text()
        inputs, outputs = (range(header.count(f"_t *direct_{side}")) for side in ("input", "output"))
        text = SIDE_BY_SIDE.replace("FILLS", " ".join(f"FILL({n})" for n in inputs))
        tree.write("both.c", text.replace("COMPARISONS", " ".join(f"COMPARE({n})" for n in outputs)))
        tree.link("both", f"-DCALLS={CALLS}", "both.c", DRIVER, "out/libdirect.a", "out/liblite.a", script=ROOMY)
        assert tree.build("elf=both.elf", "check=0", "run=1").build["run"]["npu_invocations"] >= 4 * CALLS
    return chosen.build


@pytest.mark.parametrize(("model", "variables"), [("stateful_stream", []), ("imu_conv1d", ["io=int8"])])
def test_it_gives_lites_bytes_with_its_own_scratch_and_with_shared(tree, model, variables):
    assert side_by_side(tree, model, *variables)["runtime"] == "direct"


def test_a_build_says_why_it_takes_lite(tree):
    model = f"model={ROOT}/tests/models/softmax_argmax.py"
    assert "  runtime   lite, because the CPU runs " in tree.build(model, "library=net").output
    assert "runtime=direct cannot serve this build, because the CPU runs" in tree.refuse(model, "runtime=direct").output
    output = tree.refuse(model, "runtime=direct", "etdump=1").output
    assert "because etdump=1 records" in output and "LOWER" not in output


@pytest.fixture(scope="module")
def lean(tree):
    tree.write("cnn.py", TWO_LAYER_CNN)
    return tree.build("model=cnn.py", "library=net", "io=int8", "layout=nhwc", "output=lean", "run=1", "benchmark=1")


def test_a_minimal_application_links_little(tree, lean):
    sizes = BENCHMARK["linked"](lean.artifact("library"), tree.folder / "lean", tree.folder)
    assert 300 < sizes.code <= 1024 and 0 < sizes.other_ram <= 256
    symbols = subprocess.check_output(["arm-none-eabi-nm", tree.folder / "app.elf"], text=True).split()
    assert "net_run" in symbols and not {"net_shared_arena", "net_poll", "kiln_model_error"} & set(symbols)


def test_the_run_checks_the_code_that_ships(lean):
    functions = Image.read(lean.artifact("elf")).functions
    assert "infer_in_own_scratch" in functions and "kiln_ethosu_delegate" not in functions
    assert lean.build["run"]["benchmark"]["min"] < 2000
