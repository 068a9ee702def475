"""The variables of the command line."""

from collections.abc import Iterable
from typing import NamedTuple

from ptekiln.errors import KilnError, choose
from ptekiln.execution.remote_address import VARIABLE as REMOTE_VARIABLE
from ptekiln.firmware.board import DEFAULT_BOARD
from ptekiln.firmware.layout import EMBEDDED
from ptekiln.firmware.sections import DEFAULT_PRESET, PRESETS
from ptekiln.model_forms import builtin_models
from ptekiln.programs import DEFAULT_TOOLCHAIN, TOOLCHAINS
from ptekiln.rules.compilation import BUILD_TYPES, RUNTIMES
from ptekiln.rules.lowering import IO_TYPES, LAYOUTS
from ptekiln.rules.program import FALLBACKS
from ptekiln.rules.run import EXECUTORS, EXPECTED_WITHIN, IGNORED, PRINTED_ELEMENTS
from ptekiln.run_sh import export_script_variables
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, HOST_TARGETS, TARGETS

WATCHERS_LISTING = "_PTEKILN_WATCHED"  # in the environment of the builds that watch=1 starts


class Variable(NamedTuple):
    default: str
    meaning: str


def _by_family(setting: str) -> str:
    return ", ".join({f"{t.family[-3:].upper()} {getattr(t, setting)}": None for t in TARGETS.values()})


VARIABLES = {
    "model": Variable(
        "the suite",
        f"A .py, .pt, .pth, .pt2, .pte or .bpte file, an ExecuTorch example, or one of: {', '.join(builtin_models())}. "
        "A comma list builds each",
    ),
    "target": Variable(
        DEFAULT_TARGET,
        f"One of: {', '.join([*TARGETS, *HOST_TARGETS])}. A comma list builds each. A board may set the default",
    ),
    "run": Variable("0", "Run the firmware and check its outputs"),
    "weights": Variable("the model's", "A .pt, .pth or .safetensors state dict, hf:OWNER/NAME, or seeded"),
    "model_input": Variable("the model's", "Example inputs for the export, in any form that calibration takes"),
    "calibration": Variable(
        "the example inputs", "For each input: .npy, .npz, .pt, .bin, an image, 2xf32=1 2, a folder"
    ),
    "depends": Variable("those discovered", "More files or folders that the model reads"),
    "delegate": Variable("1", "Give the NPU what it can run"),
    "quantize": Variable(
        "int8, or what a TOSA target takes", "int8, a16w8 for 16-bit activations, or 0 to stay in float"
    ),
    "qdq_fusion_op": Variable("0", "Use the cortex_m:: spelling of quantize and dequantize"),
    "io": Variable(IO_TYPES[0], "Or int8, to drop the conversions from and to float at the program's ends"),
    "layout": Variable(LAYOUTS[0], "Or nhwc, for channels-last inputs and outputs"),
    "fallback": Variable(FALLBACKS[0], "Or error, to refuse a model that leaves operators on the CPU"),
    "skip_repairs": Variable("none", "Repairs of ExecuTorch's and Vela's faults to leave out"),
    "aot_arm_compiler_flags": Variable(
        "none", "Flags of ExecuTorch's export script, taken as the variables they match"
    ),
    "system_config": Variable(_by_family("system_config"), "A System_Config section of Vela's configuration"),
    "memory_mode": Variable(_by_family("memory_mode"), "A Memory_Mode section of Vela's configuration"),
    "config": Variable(ARM_CONFIG, "Vela's configuration file"),
    "vela_flags": Variable("none", "More flags for Vela, such as --optimise=Size"),
    "check": Variable("1", "Compare the command streams with the TOSA reference model"),
    "bundleio": Variable("0", "Make a .bpte, whose test cases the firmware verifies by itself"),
    "board": Variable(f"{DEFAULT_BOARD}, or the FVP's", "corstone-300, corstone-320, host, or a .toml file"),
    "pte_placement": Variable(EMBEDDED, "Or the address at which the program is loaded beside the ELF"),
    "select_ops_list": Variable("none", "Kernels to link besides the model's, such as aten::_softmax.out"),
    "kernels": Variable("none", "C files with kernels of your own"),
    "runtime": Variable(RUNTIMES[0], "Or executorch, to run on ExecuTorch's own runtime"),
    "executorch_prefix": Variable("none", "Where ExecuTorch's runtime is installed for the board's CPU"),
    "specify_ethosu_scratch": Variable("0", "Accepted. Scratch is always sized from the model"),
    "toolchain": Variable(DEFAULT_TOOLCHAIN, f"One of: {', '.join(TOOLCHAINS)}"),
    "scratch_dir": Variable("none", "Where Arm's set-up put toolchains and FVPs"),
    "extra_build_flags": Variable("none", "Definitions for CMake, as -DNAME=VALUE"),
    "build_type": Variable(BUILD_TYPES[0], f"One of: {', '.join(BUILD_TYPES)}"),
    "launcher": Variable("none", "A program to compile through, such as ccache"),
    "library": Variable("none", "Build libNAME.a and NAME.h for your own firmware, in place of ours"),
    "sources": Variable("none", "Or a folder of C sources with that prefix, which needs nothing else"),
    "sections": Variable(DEFAULT_PRESET, f"Their sections: {', '.join(PRESETS)}, or names as model=.flash"),
    "driver": Variable("0", "Put our NPU driver into them"),
    "cc": Variable(DEFAULT_TOOLCHAIN, "The library's compiler"),
    "cflags": Variable("a Cortex-M55's", "Its flags. Those of the CPU and the ABI are used"),
    "compile": Variable("1", "Or 0, to leave the library's sources for your build to compile"),
    "elf": Variable("none", "Check an image of your own against the board, and with run=1 run it"),
    "map": Variable("none", "Its map file, in which to find orphan sections"),
    "scratch": Variable("the libraries' own", "Its variables that the NPU uses as scratch"),
    "executor": Variable("qemu, or host for TOSA and vgf", f"One of: {', '.join(EXECUTORS)}"),
    "remote": Variable(f"${REMOTE_VARIABLE}", "HOST:PORT of the GDB server, for executor=gdb"),
    "input": Variable("the example inputs", "A .npy file for each input of the run, or one .npz"),
    "outputs": Variable("a short form", "For each output: - prints, @FILE writes, +FILE appends (.npy, .bin)"),
    "output_max_element_count": Variable(str(PRINTED_ELEMENTS), "How many values of each output to print"),
    "expected_output": Variable("none", f"For each output, a tensor as input takes it, or {IGNORED}"),
    "atol": Variable(f"{EXPECTED_WITHIN.atol:g}", "How far a value may be from the expected one"),
    "rtol": Variable(f"{EXPECTED_WITHIN.rtol:g}", "And how much further, as a share of the expected one"),
    "benchmark": Variable("0", "Run, and time this many iterations after a warm-up"),
    "profile": Variable("0", "Write each NPU layer's figures as JSON, as CSV and as a trace for Perfetto"),
    "pmu_trace": Variable("the FVP's, if it runs", "An FVP's PMU trace, whose cycles replace Vela's estimates"),
    "etdump": Variable("0", "Profile, with firmware that records an ETDump, and with an ETRecord"),
    "etdump_values": Variable("0", "Also record intermediate values: 1 for all, or how their names start"),
    "etdump_buffer": Variable("what one run needs", "The size of the firmware's buffer for the ETDump"),
    "etdump_log": Variable("the run's", "A log captured from a board, to take the ETDump from"),
    "timeout": Variable("120 for each sample, or 600 on an FVP", "Seconds that a run may take"),
    "model_explorer": Variable("0", "After the build, serve its graphs in Model Explorer until Ctrl-C"),
    "visualize_tosa": Variable("0, or 1 with model_explorer", "Draw each partition's TOSA"),
    "visualize_pte": Variable("0", "Draw the program instead, whose delegate calls lead to their TOSA"),
    "perf_overlay": Variable("0", "With model_explorer, colour the nodes by their cycles"),
    "max_flash": Variable("none", "Fail if the code and the program take more, such as 512KiB"),
    "max_ram": Variable("none", "Fail if the data, the stack and the pools take more"),
    "max_cycles": Variable("none", "Fail if Vela estimates more NPU cycles"),
    "baseline": Variable("none", "Fail if any of those is larger than in this saved summary"),
    "max_growth": Variable("0%", "How much larger it may be"),
    "report": Variable("0", "Write an HTML page about the build: 1 for report.html in build_dir, or a file's name"),
    "depfile": Variable("none", "Write all that the build read to this file, for Make or Ninja"),
    "tune": Variable("none", "cycles or sram: search Vela's settings for the least, and write a configuration"),
    "vary": Variable("none", "What else tune may change, out of: memory_mode, layout, io"),
    "max_sram": Variable("the board's", "For tune, a size such as 512KiB"),
    "max_latency": Variable("none", "For tune, a time such as 20ms. With several targets, finds the smallest NPU"),
    "configs": Variable("none", "A folder of JSON configurations: builds a library and a benchmark from each"),
    "build_dir": Variable("build", "Where everything is built"),
    "output": Variable("none", "A folder that also gets the final artifacts"),
    "cache": Variable("none", "A folder of results that checkouts and machines share"),
    "worker": Variable("1, or 0 under CI", "Keep torch imported between builds. worker=stop ends that process"),
    "scheduler": Variable("none", "The address of a Dask cluster that runs LOWER, VELA and CHECK"),
    "watch": Variable("0", "Build and run again whenever a file that the build read is saved"),
    "summary": Variable("none", "Write the results to this JSON file"),
}


def read_variables(given: Iterable[tuple[str, str]]) -> dict[str, str]:
    """As in make, the last value wins. An empty one means the default, except that it ignores all outputs."""
    values = {name: value.strip() for name, value in given}
    values |= export_script_variables(values.get("aot_arm_compiler_flags", ""), values)
    for name in values:
        if name not in VARIABLES:
            raise KilnError(f"unknown variable '{name}'; did you mean '{choose('variable', name, VARIABLES)}'?")
    return {name: value for name, value in values.items() if value or name == "outputs"}


def help_text() -> str:
    rows = (f"  {name:<22} {meaning} (default: {default})" for name, (default, meaning) in VARIABLES.items())
    flags = "The ptekiln command and sconsw also take the flags of ExecuTorch's run.sh, such as --model_name=mv2."
    return "Build a PyTorch model into Cortex-M + Ethos-U firmware.\n\nVariables, as name=value:\n" + "\n".join(
        [*rows, "", flags]
    )
