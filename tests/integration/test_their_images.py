"""Firmware that is not ours, on QEMU with the simulated NPU."""

from pathlib import Path

import pytest

from project import ROOT

DRIVER = ROOT / "runner_src/driver/ethosu_driver.c"
SEMIHOSTED_EXIT = (
    'static const int block[] = {{0x20026, {}}}; __asm("movs r0, #0x20; mov r1, %0; bkpt 0xab" :: "h"(block));'
)


def test_every_load_and_store_reaches_the_registers(tree):
    tree.link("encodings", Path(__file__).with_name("encodings.c"), DRIVER)
    assert tree.build("elf=encodings.elf", "run=1").output.count("right:") == 11


@pytest.mark.parametrize(
    ("body", "passes", "message"),
    [
        (SEMIHOSTED_EXIT.format(0), True, "exit code 0"),
        (SEMIHOSTED_EXIT.format(3), False, "failed, with exit code 3"),
        ('puts("done\\n\\4");', True, "no error in its log, and no exit code"),
        ('puts("E it broke\\n\\4");', False, "the firmware failed\n  E it broke"),
        ('puts("\\4");', False, "its log is empty"),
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
