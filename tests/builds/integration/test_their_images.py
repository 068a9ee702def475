"""Firmware that is not ours, on QEMU with the simulated NPU."""

from dataclasses import replace
from pathlib import Path

import pytest

from npu.streams import POOL, ROW_COPY, assemble
from project import ROOT, TWO_LAYER_CNN, Project
from ptekiln.base.errors import KilnError
from ptekiln.firmware.elf_check import check_image, shared_cache_lines
from ptekiln.firmware.image import Image
from ptekiln.firmware.link_map import LinkMap
from ptekiln.hardware.board import read_board
from ptekiln.npu.device import Offset
from ptekiln.npu.opcodes import Op, Reg
from ptekiln.npu.u55.fields import ActivationFunction, OfmPrecision

BOARD = read_board(ROOT / "targets/corstone-300.toml", "corstone-300")
DRIVER = ROOT / "runner_src/driver/ethosu_driver.c"
SEMIHOSTED_EXIT = (
    'static const int block[] = {{0x20026, {}}}; __asm("movs r0, #0x20; mov r1, %0; bkpt 0xab" :: "h"(block));'
)
U55, U85 = "ethos-u55-256", "ethos-u85-256"
# The check knows a stream by its payload's first words, the last of which is the NPU's CONFIG register.
TWO_NPUS = r"""
    #include "ethosu_driver.h"

    #define MODEL __attribute__((section(".rodata.kiln_model"), aligned(16)))
    MODEL const uint32_t small_pte[] = {0x31504f43, 1, 0x00003008};
    MODEL const uint32_t large_pte[] = {0x31504f43, 1, 0x20000108};
    __attribute__((section(".bss.kiln_scratch"), aligned(32))) char small_scratch[64];
    __attribute__((section(".bss.far"), aligned(32))) char large_scratch[48];
    static struct ethosu_driver second;

    void second_interrupt(void) {
        ethosu_irq_handler(&second);
    }

    int main(void) {
        const void *volatile used[] = {small_pte, large_pte, small_scratch, large_scratch};
        return !used[0];
    }
"""
FAR_SCRATCH = ("    .npu", "    .far (NOLOAD) : { *(.bss.far) } > DDR\n    .npu")
OWN_VECTOR = "[16 + NPU_IRQ] = npu_interrupt"


def test_every_load_and_store_reaches_the_registers(tree):
    tree.link("encodings", Path(__file__).with_name("encodings.c"), DRIVER)
    assert tree.build("elf=encodings.elf", "run=1").output.count("right:") == 11


def sigmoid_on_the_npu():
    int16 = OfmPrecision.of(signed=True, element_size=1, global_scale=True).value
    changes = {Reg.OFM_PRECISION: int16, Reg.OFM_STRIDE_X: 2, Reg.ACTIVATION: ActivationFunction.SIGMOID}
    stream = assemble(*(ROW_COPY | changes).items(), POOL, Op.STOP)
    writes = {0x3110_0000 + at: int.from_bytes(stream[at : at + 4], "little") for at in range(0, len(stream), 4)}
    settings = {Offset.QBASE: 0x3110_0000, Offset.QSIZE: len(stream), Offset.BASEP0 + 8: 0x3110_1000, Offset.CMD: 1}
    writes |= {0x4810_2000 + offset: value for offset, value in settings.items()}
    return "".join(f"*(volatile unsigned *){address:#x} = {value:#x};" for address, value in writes.items())


@pytest.mark.parametrize(
    ("body", "passes", "message"),
    [
        (SEMIHOSTED_EXIT.format(0), True, "exit code 0"),
        (SEMIHOSTED_EXIT.format(3), False, "failed, with exit code 3"),
        ('puts("done\\n\\4");', True, "no error in its log, and no exit code"),
        ('puts("E it broke\\n\\4");', False, "the firmware failed\n  E it broke"),
        ('puts("ERROR - no model\\n\\4");', False, "the firmware failed\n  ERROR - no model"),
        ('puts("\\4");', False, "its log is empty"),
        pytest.param(sigmoid_on_the_npu(), True, "sigmoid and tanh follow TFLite Micro", id="sigmoid"),
        ("return -1;", False, "with exit code -1"),
        ("for (;;) {}", False, "did not finish within 1 s, and was at PC"),
        ("*(volatile int *)0x48102020 = 64; *(volatile int *)0x48102008 = 1;", False, "the NPU stopped"),
    ],
)
def test_how_it_ends_is_the_verdict(tree, body, passes, message):
    tree.write("end.c", f"#include <stdio.h>\nint main(void) {{ {body} return 0; }}\n")
    tree.link("end", "end.c", DRIVER)
    result = tree.call("elf=end.elf", "check=0", "run=1", f"timeout={1 if 'for' in body else 60}")
    assert message in result.output and (result.status == 0) == result.build["run"]["passed"] == passes


@pytest.fixture(scope="module")
def library(tree):
    tree.write("cnn.py", TWO_LAYER_CNN)
    tree.write("cnn_main.c", '#include "cnn.h"\nint main(void) { return !(cnn_init() && cnn_run()); }\n')
    tree.build("model=cnn.py", "library=cnn", "output=out")
    return "cnn_main.c", DRIVER, "out/libcnn.a"


def test_a_u55_cannot_write_through_its_second_port(tree, library):
    tree.write("routing.c", "unsigned ethosu_config_select(unsigned long long address, int index) { return 2; }\n")
    tree.link("routed", "routing.c", *library, script=("kiln_scratch) } > SRAM", "kiln_scratch) } > DDR"))
    output = tree.refuse("elf=routed.elf", "check=0", "run=1").output
    assert "REGIONCFG routes region 1 through AXI1, and an Ethos-U55 cannot write to ddr" in output
    assert "have ethosu_config_select return 0 for it" in output


def test_a_model_with_no_bytes_is_refused(tree, library):
    elf = tree.link("hollow", *library, script=(".models :", ".models (NOLOAD) :"))
    with pytest.raises(KilnError, match=r"model cnn_constants has no bytes in the image.*\n.*NOLOAD from .models"):
        check_image(Image.read(elf), BOARD, None)


def test_so_is_another_runtimes_model_but_not_a_buffer_for_one(tree):
    source = '__attribute__((section("{}"))) char model_pte[64] = {{{}}};\nint main(void) {{ return model_pte[1]; }}\n'
    script = (".models : { *(", ".models (NOLOAD) : { *(network_model_sec .bss.download ")
    for section, contents in [("network_model_sec", 1), (".bss.download", 0)]:
        tree.write("other.c", source.format(section, contents))
        elf = tree.link("other", "other.c", DRIVER, script=script)
        arguments = Image.read(elf), BOARD, LinkMap.read(elf.with_suffix(".map"))
        if contents:
            with pytest.raises(KilnError, match="the model in network_model_sec has no bytes"):
                check_image(*arguments)
        else:
            assert check_image(*arguments) == []


def with_two_npus(tree, vectors):
    tree.write("two.c", TWO_NPUS)
    declared = "-Wp,-include,second.h"
    tree.write("second.h", "void second_interrupt(void);\n")
    return tree.link("two", "two.c", DRIVER, declared, script=FAR_SCRATCH, startup=(OWN_VECTOR, vectors))


def test_a_chip_may_have_two_npus(tree, tmp_path):
    elf = with_two_npus(tree, f"{OWN_VECTOR}, [16 + 70] = second_interrupt")
    project = Project(tmp_path)
    board = (ROOT / "targets/corstone-300.toml").read_text()
    project.write("chip.toml", board.replace("npu = {", f'npu = {{ target = "{U55}",'))
    sconstruct = f"""
        import ptekiln
        env = Environment(tools=[ptekiln.generate])
        Default(env.Run(env.CheckElf({str(elf)!r}, board="chip.toml", target={[U85, U55]})))
    """
    project.write("SConstruct", sconstruct)
    output = project.build().output
    assert f"1 command stream for {U55}" in output and f"1 command stream for {U85}" in output
    assert f"only the {U55} is simulated, and not the {U85}" in output
    assert output.count("shares a cache line") == 1 and "the scratch large_scratch (0x7" in output

    image, own_ports = Image.read(elf), tuple(replace(one, npu_ports=one.npu_ports[:1]) for one in BOARD.regions)
    check_image(image, replace(BOARD, regions=own_ports), None, npus=[U55, U85])  # a U85 may write to DDR
    assert not list(shared_cache_lines(image, replace(BOARD, cpu="cortex-m33"), []))
    for board in (BOARD, replace(BOARD, npu_target=U55)):
        with pytest.raises(KilnError, match=f"give target={U55},{U85}"):
            check_image(image, board, None)


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (OWN_VECTOR, f"the interrupt of the {U85} is not wired"),
        ("[16 + 70] = second_interrupt", "the NPU's interrupt is not wired: its vector leads to no"),
        ("[16 + 55] = npu_interrupt, [16 + 70] = second_interrupt", "wired to IRQ 55 and 70, and the"),
    ],
)
def test_each_npu_needs_its_interrupt(tree, vectors, message):
    with pytest.raises(KilnError, match=message):
        check_image(Image.read(with_two_npus(tree, vectors)), BOARD, None, npus=[U55, U85])


def test_an_npu_that_no_model_uses_needs_no_interrupt(tree):
    image = Image.read(with_two_npus(tree, "[16 + 70] = second_interrupt, [16 + 71] = npu_interrupt"))
    assert len(check_image(image, BOARD, None, npus=["ethos-u65-256", U55, U85])) == 1  # that it has no map
