"""A model library in the user's firmware: what it holds, what its C API does, and the checks of their ELF."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from project import ROOT, TWO_LAYER_CNN
from ptekiln.base.errors import KilnError
from ptekiln.base.units import align
from ptekiln.firmware.caller_flags import shared_flags
from ptekiln.firmware.elf_check import check_image
from ptekiln.firmware.image import Image
from ptekiln.firmware.link_map import LinkMap
from ptekiln.hardware.board import read_board
from ptekiln.program import pte
from ptekiln.program.payload import Payload
from variables import parsed

BOARD = read_board(ROOT / "targets/corstone-300.toml", "corstone-300")
DRIVER = ROOT / "runner_src/driver/ethosu_driver.c"
CPU = "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard"
HOSTILE = f"cflags={CPU} -O3 -ffast-math -flto -fPIC -std=c89 -pedantic -Werror -include absent.h"

COUNTER = """
    import torch

    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full((2,), 10.0))

        def forward(self, step):
            self.total.add_(step)
            return self.total * 2, step > 0

    ModelUnderTest, ModelInputs = Counter(), (torch.ones(2),)
"""
MAIN = r"""
    #include <stdio.h>
    #include "cnn.h"

    int main(void) {
        if (!cnn_init()) return 1;
        for (unsigned i = 0; i < CNN_INPUT0_ELEMENTS; ++i) cnn_input0()[i] = (float)(i % 7) - 3;
        if (!cnn_run()) return 2;
        for (unsigned i = 0; i < CNN_OUTPUT0_SIZE; ++i) printf("%02x", ((const uint8_t *)cnn_output0())[i]);
        printf("\n");
        return 0;
    }
"""
API = r"""
    #include <stdio.h>
    #include "cnn.h"
    #include "counter.h"

    static struct {
        uint8_t before[16], scratch[CNN_SCRATCH_SIZE], after[16];
    } exact CNN_SCRATCH_ATTRIBUTES;

    static int count(void) {
        counter_input0()[0] = 1;
        return counter_run() && counter_output1()[0] ? (int)counter_output0()[0] : -1;
    }

    int main(void) {
        printf("early: %d %d", cnn_input0() == NULL, cnn_run());
        printf(" %s\n", cnn_error());
        printf("small: %d", cnn_init_with_scratch(exact.scratch, CNN_SCRATCH_SIZE - 1, NULL, 0) || cnn_run());
        printf(" %s\n", cnn_error());
        printf("askew: %d", cnn_init_with_scratch(exact.scratch + 4, CNN_SCRATCH_SIZE, NULL, 0));
        printf(" %s\n", cnn_error());
        for (int i = 0; i < 16; ++i) exact.before[i] = exact.after[i] = 0x5A;
        int fits = cnn_init_with_scratch(exact.scratch, CNN_SCRATCH_SIZE, NULL, 0) && cnn_run();
        for (int i = 0; i < 16; ++i) fits &= exact.before[i] == 0x5A && exact.after[i] == 0x5A;
        printf("exact: %d '%s'\n", fits, cnn_error());
        counter_init();
        for (int i = 0; i < 3; ++i) {
            if (i == 2) counter_reset_state();
            printf("count: %d\n", count());
        }
        return 0;
    }
"""


@pytest.fixture(scope="module")
def built(tree):
    tree.write("cnn.py", TWO_LAYER_CNN)
    tree.write("main.c", MAIN)
    np.save(tree.folder / "ramp.npy", (np.arange(432, dtype="float32") % 7 - 3).reshape(1, 3, 12, 12))
    return tree.build("model=cnn.py", "library=cnn", "output=out", HOSTILE, "run=1", "input=ramp.npy")


def tool(name, *arguments):
    return subprocess.check_output([f"arm-none-eabi-{name}", *arguments], text=True)


@pytest.mark.parametrize(("runtime", "most"), [("direct", 3072), ("lite", 8192)])
def test_it_is_small_and_needs_little(tree, built, runtime, most):
    library = tree.build("model=cnn.py", "library=cnn", HOSTILE, f"runtime={runtime}").artifact("library")
    rows = [line.split() for line in tool("size", library).splitlines()[1:]]
    assert sum(int(row[0]) for row in rows if row[5] != "cnn_pte.o") <= most
    symbols = [line.split()[-2:] for line in tool("nm", library).splitlines() if " " in line]
    needed = {name for kind, name in symbols if kind == "U"} - {name for kind, name in symbols if kind != "U"}
    driver = {"ethosu_reserve_driver", "ethosu_invoke_v3", "ethosu_release_driver"}
    c_library = {"memcmp", "memcpy", "memmove", "memset", "strlen"}
    assert driver <= {name for name in needed if not name.startswith("__aeabi_")} <= driver | c_library
    assert not re.search(r"init_array|\.ctors|GOT|gnu\.lto", tool("readelf", "-SrW", library))


def test_with_a_vendors_driver_it_gives_the_checked_outputs(tree, built):
    flags = [*CPU.split(), "-fno-strict-volatile-bitfields"]  # so that it reads single bytes, too
    tree.link("vendor", "main.c", Path(__file__).with_name("vendor_driver.c"), "out/libcnn.a", flags=flags)
    result = tree.build("elf=vendor.elf", "map=vendor.map", "run=1")
    assert built.outputs()[0].tobytes().hex() in (tree.folder / result.build["run"]["log"]).read_text()
    assert "warning" not in result.output and result.build["run"]["npu_invocations"] == 1
    assert 200 < result.build["run"]["peak_stack"] < 4000

    binaries = {int(path[-14:-4], 16): (tree.folder / path).read_bytes() for path in result.build["artifacts"]["bin"]}
    (payload,) = map(Payload.unpack, pte.read(built.products()["pte"]).payloads)
    assert binaries.pop(0x70000000) == payload.commands.ljust(align(len(payload.commands), 16), b"\0") + payload.weights
    tool("objcopy", "-O", "binary", "-R", ".models", tree.folder / "vendor.elf", tree.folder / "itcm.bin")
    assert binaries == {0x10000000: (tree.folder / "itcm.bin").read_bytes()}
    assert "<cnn_run>:" in result.artifact("listing").read_text()
    assert result.artifact("hex").read_text().split()[-1] == ":00000001FF"


def test_the_c_api(tree, built):
    tree.write("counter.py", COUNTER)
    tree.write("api.c", API)
    tree.build("model=counter.py", "delegate=0", "quantize=0", "library=counter", "driver=1", "output=out")
    tree.link("api", "api.c", "out/libcnn.a", "out/libcounter.a")
    assert [line.strip() for line in tree.build("elf=api.elf", "check=0", "run=1").output.splitlines()[1:]] == [
        "early: 1 0 the model is not initialized",
        "small: 0 the scratch is too small",
        "askew: 0 the program, arena and scratch must be aligned to 16 bytes",
        "exact: 1 ''",
        "count: 22",
        "count: 24",
        "count: 22",
        "Application exit code: 0.",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"script": ("kiln_model) } > DDR", "kiln_model) } > ITCM")},
            "the model cnn_constants is at 0x1.*in itcm, out of",
        ),
        ({"script": ("kiln_scratch) } > SRAM", "kiln_scratch) } > DTCM")}, "the scratch cnn_scratch is at .*in dtcm"),
        ({"script": ("kiln_scratch) } > SRAM", "kiln_scratch) } > DDR")}, r"in ddr, out of.*\n.*sram"),
        (
            {"script": (".models : {", ".models : SUBALIGN(4) { LONG(0)")},
            "cnn_constants at 0x70000004 is not aligned to 16",
        ),
        ({"script": ("0x70000000", "0x90000000")}, r"\.models .* lies in no one region"),
        ({"script": ("*(.bss* COMMON)", "*(.bss COMMON)")}, r"\.bss\.cnn_context is an orphan section"),
        ({"script": ("__StackTop = .;", "__StackTop = ABSOLUTE(0x30100000);")}, "stack begins at 0x30100000, in no"),
        ({"startup": ("ethosu_irq_handler(&npu);", "")}, "not wired: nothing calls ethosu_irq_handler"),
        ({"startup": ("[16 + NPU_IRQ]", "[16 + 55]")}, "is wired to IRQ 55, and the NPU's is 56"),
        ({"startup": ("= npu_interrupt", "= hard_fault")}, "not wired: nothing calls ethosu_irq_handler"),
    ],
)
def test_faults_of_their_link(tree, built, change, message):
    board = replace(BOARD, regions=tuple(replace(r, npu_ports=r.npu_ports[:1]) for r in BOARD.regions))
    elf = tree.link("bad", "main.c", DRIVER, "out/libcnn.a", "-ffunction-sections", **change)
    with pytest.raises(KilnError, match=message):
        check_image(Image.read(elf), board, LinkMap.read(elf.with_suffix(".map")))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cpu": "cortex-m33"}, "compiled for Armv8.1-M, which a cortex-m33 cannot run"),
        ({"cpu": "cortex-m55+nofp"}, "it uses an FPU"),
        ({"cpu": "cortex-m55+nomve"}, "it uses Helium"),
        ({"float_abi": "softfp"}, "its float ABI is hard, and the board's is softfp"),
        ({"npu_target": "ethos-u55-256"}, "compiled for ethos-u55-128, and the board has an ethos-u55-256"),
    ],
)
def test_an_image_for_another_board(built, change, message):
    with pytest.raises(KilnError, match=message):
        check_image(Image.read(built.artifact("elf")), replace(BOARD, **change), None)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cc -x c - -o odd.elf", "is 64-bit and is for machine 0x"),
        ("arm-none-eabi-gcc -x c - -nostdlib -mbig-endian -emain -o odd.elf", "is big-endian"),
        ("arm-none-eabi-gcc -x c - -c -o odd.elf", "is not a linked program"),
        ("arm-none-eabi-gcc -x c - -nostdlib -mcpu=cortex-a7 -emain -o odd.elf", "which is no Cortex-M"),
        ("tee odd.elf", "is not a whole ELF file"),
    ],
)
def test_files_that_are_no_firmware(tree, command, message):
    subprocess.run(command.split(), cwd=tree.folder, input=b"int main(void) { return 0; }", check=True)
    assert message in tree.refuse("elf=odd.elf").output


def test_what_cannot_be_checked_is_said(tree, built):
    optimized = Image.read(tree.link("lto", "main.c", DRIVER, "out/libcnn.a", "-flto"))
    assert [reason.split(",")[0] for reason in check_image(optimized, BOARD, None)] == [
        "orphan sections",
        "the NPU's interrupt",
    ]
    with pytest.raises(KilnError, match=r"the map is not of .*lto\.elf"):
        check_image(optimized, BOARD, LinkMap.read(built.artifact("map")))


def test_it_overwrites_no_source_of_the_users_and_needs_a_cpu(tree, built):
    tree.write("src/cnn.c", "mine")
    assert "would overwrite your own src/cnn.c" in tree.refuse("model=cnn.py", "sources=cnn", "output=src").output
    assert [path.read_text() for path in (tree.folder / "src").iterdir()] == ["mine"]
    output = tree.refuse("model=cnn.py", "library=cnn", "cc=arm-none-eabi-gcc", "cflags=-O2").output
    assert "would not compile for a Cortex-M" in output and "verdict" not in output


def test_only_the_flags_of_the_cpu_and_the_abi_are_taken():
    flags = "-O3 -mcpu=cortex-m33 -Wall --sysroot /s -flto -fshort-enums -DX -g3 --specs=nano.specs -fPIC -MD"
    assert " ".join(shared_flags(flags.split())) == "-mcpu=cortex-m33 --sysroot /s -fshort-enums -g3 --specs=nano.specs"


def test_sections_by_preset_and_by_name():
    sections = parsed("sections", "CMSIS, model=.qspi").sections(None)
    assert sections == (".qspi", "ethos_arena", "ethos_arena", "ethos_cache")
    assert parsed("sections", {"scratch": ".sram"}).sections(None)[1:3] == (".bss.kiln_arena", ".sram")
    with pytest.raises(KilnError, match="use letters"):
        parsed("sections", 'model=a"\n.byte 0')
