"""The variables of the command line."""

from collections.abc import Iterable
from typing import NamedTuple

from ptekiln.errors import KilnError, choose
from ptekiln.firmware.board import DEFAULT_BOARD
from ptekiln.model_forms import builtin_models
from ptekiln.rules.firmware import BUILD_TYPES
from ptekiln.rules.run import DEFAULT_TIMEOUT
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, TARGETS


class Variable(NamedTuple):
    default: str
    meaning: str


_MODELS = ", ".join(builtin_models())
_DEFAULT = TARGETS[DEFAULT_TARGET]
VARIABLES = {
    "model": Variable(
        "the suite",
        f"A .py, .pt, .pth or .pt2 file, an ExecuTorch example, or one of: {_MODELS}. A comma list builds each",
    ),
    "target": Variable(DEFAULT_TARGET, f"One of: {', '.join(TARGETS)}. A comma list builds each"),
    "run": Variable("0", "Run the firmware on QEMU and check its outputs"),
    "weights": Variable("the model's", "A .pt, .pth or .safetensors state dict, hf:OWNER/NAME, or seeded"),
    "model_input": Variable("the model's", "Example inputs for the export, in any form that calibration takes"),
    "calibration": Variable(
        "the example inputs", "For each input: .npy, .npz, .pt, .bin, an image, 2xf32=1 2, a folder"
    ),
    "depends": Variable("those discovered", "More files or folders that the model reads"),
    "delegate": Variable("1", "Give the NPU what it can run"),
    "quantize": Variable("int8", "int8, or 0 to stay in float"),
    "system_config": Variable(_DEFAULT.system_config, "A System_Config section of Vela's configuration"),
    "memory_mode": Variable(_DEFAULT.memory_mode, "A Memory_Mode section of Vela's configuration"),
    "config": Variable(ARM_CONFIG, "Vela's configuration file"),
    "vela_flags": Variable("none", "More flags for Vela, such as --optimise=Size"),
    "check": Variable("1", "Compare the command streams with the TOSA reference model"),
    "board": Variable(DEFAULT_BOARD, "A built-in board, or a .toml file"),
    "build_type": Variable(BUILD_TYPES[0], f"One of: {', '.join(BUILD_TYPES)}"),
    "launcher": Variable("none", "A program to compile through, such as ccache"),
    "input": Variable("the example inputs", "A .npy file for each input of the run, or one .npz"),
    "outputs": Variable("a short form", "For each output: - prints, @FILE writes, +FILE appends (.npy, .bin)"),
    "timeout": Variable(str(DEFAULT_TIMEOUT), "Seconds that a run may take"),
    "build_dir": Variable("build", "Where everything is built"),
    "cache": Variable("none", "A folder of results that checkouts and machines share"),
    "worker": Variable("1, or 0 under CI", "Keep torch imported between builds. worker=stop ends that process"),
    "watch": Variable("0", "Build and run again whenever a file that the build read is saved"),
    "summary": Variable("none", "Write the results to this JSON file"),
}

# Their names are kept for later versions. To ignore one would be to build something other than what was asked for.
_RESERVED = """
    aot_arm_compiler_flags atol benchmark bundleio configs etdump executor executorch_prefix expected_output
    extra_build_flags fallback io layout model_explorer output output_max_element_count perf_overlay
    pte_placement qdq_fusion_op remote report rtol runtime scheduler scratch_dir select_ops_list
    specify_ethosu_scratch toolchain tune visualize_pte visualize_tosa
""".split()  # noqa: SIM905


def read_variables(given: Iterable[tuple[str, str]]) -> dict[str, str]:
    """As in make, the last value wins. An empty one means the default, except that it ignores all outputs."""
    values = {}
    for name, value in given:
        if name in _RESERVED:
            raise KilnError(f"this version does not support {name}=", f"it has: {', '.join(VARIABLES)}")
        if name not in VARIABLES:
            raise KilnError(f"unknown variable '{name}'; did you mean '{choose('variable', name, VARIABLES)}'?")
        values[name] = value.strip()
    return {name: value for name, value in values.items() if value or name == "outputs"}


def help_text() -> str:
    rows = (f"  {name:<14} {meaning} (default: {default})" for name, (default, meaning) in VARIABLES.items())
    return "Build a PyTorch model into Cortex-M + Ethos-U firmware.\n\nVariables, as name=value:\n" + "\n".join(rows)
