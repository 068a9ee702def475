"""Whether a board's CPU can execute an image, by the ELF's header and Arm's build attributes."""

from collections.abc import Iterator

from ptekiln.base.errors import KilnError
from ptekiln.firmware.image import Image
from ptekiln.hardware.board import WITHOUT_FPU, Board

_EM_ARM = 0x28
_V7, _V6_M, _V6S_M, _V7E_M, _V8_BASE, _V8_MAIN, _V8_1 = 10, 11, 12, 13, 16, 17, 21  # values of Tag_CPU_arch
_NAMES = {
    _V6_M: "Armv6-M",
    _V6S_M: "Armv6-M",
    _V7: "Armv7-M",
    _V7E_M: "Armv7E-M",
    _V8_BASE: "Armv8-M Baseline",
    _V8_MAIN: "Armv8-M Mainline",
    _V8_1: "Armv8.1-M",
}
_RUNS = {
    **dict.fromkeys(("m0", "m0plus", "m1"), (_V6_M, _V6S_M)),
    "m3": (_V6_M, _V6S_M, _V7),
    **dict.fromkeys(("m4", "m7"), (_V6_M, _V6S_M, _V7, _V7E_M)),
    "m23": (_V6_M, _V6S_M, _V8_BASE),
    **dict.fromkeys(("m33", "m35p"), (_V6_M, _V6S_M, _V7, _V7E_M, _V8_BASE, _V8_MAIN)),
}  # and any later core runs them all
_ARGUMENTS_IN_FPU = 1  # of Tag_ABI_VFP_args


def require_arm(image: Image) -> None:
    header = image.header
    faults = {
        f"is {header.bits}-bit": header.bits != 32,
        "is big-endian": not header.is_little_endian,
        f"is for machine {header.machine:#x}": header.machine != _EM_ARM,
        "is not a linked program at fixed addresses": not header.is_executable,
    }
    if found := [fault for fault, holds in faults.items() if holds]:
        raise KilnError(
            f"{image.name} {' and '.join(found)}",
            f"a Cortex-M takes a 32-bit, little-endian executable for machine {_EM_ARM:#x} (Arm): link one with a "
            "cross compiler such as arm-none-eabi-gcc",
        )


def processor_problems(image: Image, board: Board) -> Iterator[str]:
    attributes, advice = image.header.attributes, f"\n  compile everything with -mcpu={board.cpu}"
    core, *options = board.cpu.removeprefix("cortex-").split("+")
    if (architecture := attributes.get("TAG_CPU_ARCH")) is None:
        return
    if attributes.get("TAG_CPU_ARCH_PROFILE") != ord("M") or architecture not in _NAMES:
        yield f"it was compiled for {attributes.get('TAG_CPU_NAME', 'a CPU')}, which is no Cortex-M{advice}"
    elif architecture not in _RUNS.get(core, _NAMES):
        yield f"it was compiled for {_NAMES[architecture]}, which a {board.cpu} cannot run{advice}"
    if attributes.get("TAG_FP_ARCH") and (board.core in WITHOUT_FPU or "nofp" in options):
        yield f"it uses an FPU, which a {board.cpu} lacks{advice}"
    if attributes.get("TAG_MVE_ARCH") and "nomve" in options:
        yield f"it uses Helium, which a {board.cpu} lacks{advice}"
    is_hard = attributes.get("TAG_ABI_VFP_ARGS") == _ARGUMENTS_IN_FPU
    abi = "hard" if is_hard else "softfp" if attributes.get("TAG_FP_ARCH") else "soft"
    if board.float_abi not in (None, abi) and (abi, board.float_abi) != ("soft", "softfp"):
        yield f"its float ABI is {abi}, and the board's is {board.float_abi}\n  use -mfloat-abi={board.float_abi}"
