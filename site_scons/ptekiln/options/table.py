"""Every option, declared once, in the record of the call that owns it.

The command line's variables, the DSL's keywords, run.sh's flags, a configuration's keys, `-h` and docs/options.md all
follow from these rows.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ptekiln.base.units import format_share
from ptekiln.hardware.board import DEFAULT_BOARD
from ptekiln.hardware.executors import EXECUTORS, Executor
from ptekiln.hardware.remote import VARIABLE as REMOTE_VARIABLE
from ptekiln.hardware.targets import ARM_CONFIG, DEFAULT_TARGET, TARGETS
from ptekiln.hardware.tools import DEFAULT_TOOLCHAIN, TOOLCHAINS
from ptekiln.options import model_forms, repair_names
from ptekiln.options import parsers as parse
from ptekiln.options.build_flags import BuildFlags, parse_build_flags
from ptekiln.options.conditions import Condition
from ptekiln.options.option import Option, Options
from ptekiln.options.parsers import each, optional
from ptekiln.options.places import FileAt, parse_dumps, parse_files
from ptekiln.options.precision import FORMATS, OBSERVERS, Precision, parse_precision
from ptekiln.options.reserve import PARTS, Reserve, parse_reserve
from ptekiln.options.retention import Retention, parse_retention
from ptekiln.options.routes import Route, parse_routes
from ptekiln.options.runtimes import RUNTIMES
from ptekiln.options.sections import DEFAULT_PRESET, PRESETS, SectionChoice, parse_sections
from ptekiln.options.tracing import parse_buffer_size, parse_value_names

ACCURACY = "accuracy"  # as a value of `tune`
BUILD_DIR = "build"
BUILD_TYPES = ("Release", "Debug", "RelWithDebInfo", "UndefinedSanitizer", "AddressSanitizer")
IO_TYPES = ("float", "int8", "uint8")
LAYOUTS = ("nchw", "nhwc")

_OF_ONE_PROGRAM = (Condition.NO_CONFIGS, Condition.KNOWN_PROGRAM)
_OF_A_SEARCH = (Condition.NO_CONFIGS, Condition.SEARCH)
_AFTER_A_SEARCH = (Condition.KNOWN_PROGRAM,)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


class WorkspaceOptions(Options):
    title = "The build"

    build_dir = Option[Path | None](
        parse.built_path,
        None,
        'The folder in which everything is built. Its path cannot have `;`, `"`, `\\` or `|`, which CMake does not '
        "take",
        f"`{BUILD_DIR}`",
        run_sh="--et_build_root --build-dir",
    )
    cache = Option(
        optional(parse.path),
        None,
        "[A folder of build results](rebuilds.md#the-cache) that several checkouts or machines share",
    )
    worker = Option[bool | None](
        parse.boolean,
        None,
        "[Keep a process with torch imported](rebuilds.md#the-worker) between builds, so that they start sooner. "
        "`worker=stop` ends that process",
        "1, or 0 under CI",
    )
    scheduler = Option(
        optional(parse.cluster),
        None,
        "The address of [a Dask cluster](cluster.md) on which models are compiled and checked",
    )


class ModelOptions(WorkspaceOptions):
    title = "The model"

    model = Option[str | Path](
        parse.name_or_file,
        "",
        f"The model to build: [a file](models.md#models) ending in {_listed(model_forms.SUFFIXES)}, the name of one "
        f"of ExecuTorch's examples, or one of {_listed(model_forms.builtin_models())}. A comma list builds each",
        "six built-in models, as a test of the set-up",
        insists_on=[Condition.NO_CONFIGS],
        run_sh="--model_name",
        export_script="--model_name -m",
        is_key=True,
    )
    weights = Option(
        optional(parse.weights),
        None,
        "The model's weights: [a state dict or checkpoint](models.md#weights), `hf:OWNER/NAME` for the Hugging Face "
        "hub, or `seeded` for random ones",
        "the model's",
        is_key=True,
    )
    model_input = Option[parse.Tensors](
        parse.tensors,
        (),
        "[Example inputs](models.md#example-inputs) with which the model is exported. They fix the shapes of its "
        "inputs",
        "the model's",
        run_sh="--model_input",
        export_script="--model_input",
        is_key=True,
    )
    calibration = Option[parse.Tensors](
        parse.tensors,
        (),
        "[Typical inputs](models.md#tensors), from which quantization takes each tensor's range: `.npy`, `.npz`, "
        "`.pt`, `.bin`, images or a folder",
        "the example inputs",
        applies=[Condition.QUANTIZED],
        export_script="--calibration_data",
        is_key=True,
    )
    depends = Option[tuple[Path, ...]](
        parse.patterns,
        (),
        "More files, folders or patterns that [the model depends on](rebuilds.md#declaring-more). When one changes, "
        "the model is exported again",
        is_key=True,
    )


class LoweringOptions(Options):
    """LOWER gets this record whole."""

    title = "The program"

    delegate = Option(
        parse.boolean,
        True,
        "Run on the NPU every operator that it supports. With 0, the whole model runs on the CPU",
        applies=[Condition.FROM_SOURCE],
        run_sh="--no_delegate=0",
        export_script="--delegate=1 -d=1",
        is_key=True,
    )
    quantize = Option(
        parse.number_format,
        "",  # the target's own
        "The model's number format: `int8`, `a16w8` for 16-bit activations, `a8w4` for 4-bit weights, or `float` "
        "(also 0). The NPU takes only integers",
        "`int8`, or what a TOSA target takes",
        applies=[Condition.FROM_SOURCE],
        run_sh="--no_quantize=0",
        export_script="--quantize=1 -q=1",
        is_key=True,
    )
    precision = Option[tuple[Precision, ...]](
        each(parse_precision),
        (),
        "[Another number format for some modules](quantization.md#precision), written as `MODULE:FORMAT`. The "
        f"formats are {_listed(FORMATS)}",
        applies=[Condition.FROM_SOURCE, Condition.QUANTIZED],
        is_key=True,
    )
    observer = Option(
        parse.choice(OBSERVERS),
        OBSERVERS[0],
        f"[How calibration chooses each tensor's range](quantization.md#observers): {_listed(OBSERVERS)}",
        applies=[Condition.FROM_SOURCE, Condition.QUANTIZED],
        is_key=True,
    )
    equalize = Option(
        parse.boolean,
        False,
        "[Even out the ranges of channels](quantization.md#equalization) between neighbouring layers, which can "
        "regain accuracy",
        applies=[Condition.FROM_SOURCE, Condition.QUANTIZED],
        is_key=True,
    )
    per_channel = Option(
        parse.boolean,
        True,
        "Give each channel of a layer's weights its own scale. With 0, a layer has one scale, and [its weights "
        "compress better](quantization.md#weights-that-cost-less)",
        applies=[Condition.FROM_SOURCE, Condition.QUANTIZED],
        is_key=True,
    )
    qdq_fusion_op = Option(
        parse.boolean,
        False,
        "Write quantize and dequantize into the `.pte` as ExecuTorch's `cortex_m::` operators",
        applies=[Condition.FROM_SOURCE, Condition.INTEGERS],
        run_sh="--qdq_fusion_op=1",
        export_script="--enable_qdq_fusion_pass=1",
        is_key=True,
    )
    io = Option(
        parse.choice(IO_TYPES),
        IO_TYPES[0],
        "The type of [the model's inputs and outputs](usage.md#integer-inputs-and-outputs) on the device: "
        "`float`, `int8`, or `uint8` for [a camera's bytes](camera.md). Integers spare the CPU a conversion",
        applies=[Condition.FROM_SOURCE],
        is_key=True,
    )
    layout = Option(
        parse.choice(LAYOUTS),
        LAYOUTS[0],
        "How images lie in the inputs and outputs: `nchw` as in PyTorch, or `nhwc` with the channels last, as the "
        "NPU has them",
        applies=[Condition.FROM_SOURCE],
        is_key=True,
    )
    skip_repairs = Option[tuple[str, ...]](
        each(parse.choice(repair_names.ALL)),
        (),
        "The names of [workarounds for faults in ExecuTorch and Vela](repairs.md) that the build should not apply",
        applies=[Condition.FROM_SOURCE, Condition.REPAIRED],
        is_key=True,
    )


class EvaluationOptions(Options):
    title = "Accuracy"

    dataset = Option[parse.Tensors](
        parse.tensors,
        (),
        "[Samples to measure accuracy on](accuracy.md), in any form that `calibration` takes. "
        "A folder of class folders brings its labels",
        is_key=True,
    )
    labels = Option(
        optional(parse.built_path),
        None,
        "[The class of each sample](models.md#data-sets) of `dataset`: `.npy`, text or CSV",
        "the data set's own",
        applies=[Condition.DATASET],
        is_key=True,
    )
    min_accuracy = Option[float | None](
        parse.share,
        None,
        "[Fail](accuracy.md#gates) if the deployed model's accuracy on `dataset` is below this, such as `92%`",
        applies=[Condition.DATASET],
        is_key=True,
        spell=format_share,
    )
    max_accuracy_drop = Option[float | None](
        parse.share,
        None,
        "Fail if the deployed model's accuracy is more than this many points below the float model's, such as `1%`. "
        "Without labels, it limits the share of samples on which the two disagree",
        applies=[Condition.DATASET],
        is_key=True,
        spell=format_share,
    )
    min_snr = Option[float | None](
        parse.decibels,
        None,
        "Fail if an output's signal-to-noise ratio against the float model is below this, such as `20dB`",
        applies=[Condition.DATASET],
        is_key=True,
        spell="{:g}dB".format,
    )


class ProgramOptions(LoweringOptions, EvaluationOptions):
    target = Option(
        parse.target,
        TARGETS[DEFAULT_TARGET],
        "[What the model is compiled for](targets.md): an NPU, a Cortex-M with no NPU, a TOSA profile or VGF. The "
        f"names are {_listed(TARGETS)}. A comma list builds each, or with `elf` names a chip's NPUs. A board may set "
        "the default",
        f"`{DEFAULT_TARGET}`",
        run_sh="--target",
        export_script="--target -t",
        is_key=True,
    )
    board = Option(
        optional(parse.board),
        None,
        "The memory map to link for. A simulated board: `corstone-300`, `corstone-320`, `mps2-an385`, `mps2-an386`, "
        "`mps2-an500`, `mps2-an505`. [A chip](chips.md): `alif-e7`, `himax-we2`, `infineon-pse84`, "
        "`nuvoton-m55m1`, `renesas-ra8p1`. Or `host`, or [a board file](boards.md) of your own",
        f"a simulated one that suits the target, usually `{DEFAULT_BOARD}`",
        applies=[Condition.CORTEX_M],
        is_key=True,
    )
    config = Option[str | Path | None](
        parse.vela_config,
        None,
        "[The `.ini` file](targets.md#memory) that describes the chip's memories to Vela, Arm's compiler for the NPU",
        f"the board's, or `{ARM_CONFIG}`",
        applies=[Condition.NPU],
        run_sh="--config",
        export_script="--config",
        is_key=True,
    )
    system_config = Option(
        optional(parse.text),
        None,
        "The `System_Config` section of Vela's `.ini` file, which gives the clock and the memories' speeds",
        "by board or NPU",
        applies=[Condition.NPU],
        run_sh="--system_config",
        export_script="--system_config",
        is_key=True,
    )
    memory_mode = Option(
        optional(parse.text),
        None,
        "The `Memory_Mode` section of Vela's `.ini` file, which says where the weights and the NPU's scratch lie, "
        "such as `Shared_Sram`",
        "by board or NPU",
        applies=[Condition.NPU],
        run_sh="--memory_mode",
        export_script="--memory_mode",
        is_key=True,
    )
    vela_flags = Option[tuple[str, ...]](
        parse.flags,
        (),
        "More flags for Vela, Arm's compiler for the NPU, such as `--optimise=Size`",
        applies=[Condition.NPU, Condition.DELEGATED, Condition.INTEGERS],
        is_key=True,
    )
    fallback = Option(
        parse.choice(["allow", "error"]),
        "allow",
        "What to do if the NPU [leaves operators to the CPU](kernels.md#what-stays-on-the-cpu): `allow` lists them, "
        "and `error` fails the build",
        insists_on=_AFTER_A_SEARCH,
        is_key=True,
    )
    check = Option(
        parse.boolean,
        True,
        "[Check that each step of compilation keeps the model's outputs](usage.md#checks), on the example inputs",
        applies=[Condition.HAS_ORACLE],
    )
    fits = Option(
        optional(parse.built_path),
        None,
        "Fail unless this firmware, which has shipped, [can load the model as an update](updates.md#does-it-fit). "
        "Give its ELF, binary or library",
        insists_on=_AFTER_A_SEARCH,
    )
    bundleio = Option(
        parse.boolean,
        False,
        "Also make [a `.bpte`](firmware.md#bundles): the program with test cases, which the firmware verifies by "
        "itself",
        insists_on=_AFTER_A_SEARCH,
        run_sh="--bundleio=1",
        export_script="--bundleio=1",
    )


class RunnerOptions(Options):
    """RUN gets this record whole."""

    title = "The run"
    called = Condition.RUN

    outputs = Option[tuple[Route, ...] | None](
        parse_routes,
        None,
        "[Where each of the model's outputs goes](results.md#outputs): `-` prints it, `@FILE` writes it, and "
        "`+FILE` appends it",
        "a short form",
        takes_empty=True,
    )
    output_max_element_count = Option(
        parse.whole_number(2**31),
        1024,
        "The most values of each output to print. Giving it without `outputs` prints every output",
        applies=[Condition.OUR_RUNNER, Condition.PRINTED],
    )
    atol = Option(
        parse.tolerance,
        1e-4,
        "How far an output may be from `expected_output`, as an absolute difference",
        applies=[Condition.OUR_RUNNER, Condition.EXPECTED],
    )
    rtol = Option(
        parse.tolerance,
        0.0,
        "How far an output may be from `expected_output` beyond `atol`, as a share of the expected value",
        applies=[Condition.OUR_RUNNER, Condition.EXPECTED],
    )
    benchmark = Option(
        parse.whole_number(100_000),
        0,
        "[Time this many inferences](results.md#benchmarks), after one to warm up. It implies `run=1`",
        applies=[Condition.TIMED],
        is_key=True,
    )
    timeout = Option[float | None](
        parse.seconds,
        None,
        "How many seconds a run may take",
        "120 for each sample; 600 on an FVP",
        is_always_parsed=True,
    )

    @property
    def appends(self) -> bool:
        return any(route.action == "append" for route in self.outputs or ())


class FirmwareOptions(Options):
    title = "The firmware"
    called = Condition.LINKED

    board = ProgramOptions.board
    pte_placement = Option(
        parse.placement,
        None,
        "The address at which the model is loaded, to keep it out of [the test "
        "firmware](firmware.md#a-program-outside-the-elf) or out of [a library that takes updates](updates.md)",
        f"`{parse.EMBEDDED}`, which links it in",
        applies=[Condition.CORTEX_M],
        insists_on=_AFTER_A_SEARCH,
        run_sh="--pte_placement",
    )
    select_ops_list = Option[tuple[str, ...]](
        each(parse.text),
        (),
        "CPU kernels to link besides those that the model calls, such as `aten::_softmax.out`",
        run_sh="--select_ops_list --portable_kernels",
    )
    kernels = Option[tuple[Path, ...]](
        each(parse.built_path), (), "C files with [kernels of your own](kernels.md#your-own-kernels)"
    )
    runtime = Option(
        optional(parse.choice(RUNTIMES)),
        None,
        "[What runs the model on the device](runtimes.md): `direct` is generated C code, `lite` a small "
        "interpreter, and `executorch` ExecuTorch's own runtime",
        "`direct` where it can serve, else `lite`",
    )
    executorch_prefix = Option(
        optional(parse.path),
        None,
        "For `runtime=executorch`: the folder where ExecuTorch's runtime is installed, as built for the board's CPU",
    )
    toolchain = Option(
        parse.one_of(TOOLCHAINS),
        TOOLCHAINS[DEFAULT_TOOLCHAIN],
        f"[The firmware's compiler](firmware.md#toolchains): {_listed(TOOLCHAINS)}",
        f"`{DEFAULT_TOOLCHAIN}`",
        applies=[Condition.CORTEX_M, Condition.BOARD],
        run_sh="--toolchain",
    )
    scratch_dir = Option(
        optional(parse.path),
        None,
        "The folder where ExecuTorch's set-up script put Arm's toolchains and FVP simulators",
        applies=[Condition.BOARD],
        run_sh="--scratch-dir",
    )
    build_type = Option(
        parse.choice(BUILD_TYPES),
        BUILD_TYPES[0],
        f"How the test firmware is compiled: {_listed(BUILD_TYPES[:3])}, or with [a "
        f"sanitizer](firmware.md#sanitizers): {_listed(BUILD_TYPES[3:])}",
        run_sh="--build_type",
        is_key=True,
    )
    extra_build_flags = Option(
        parse_build_flags,
        BuildFlags(),
        "[Definitions for the test firmware's CMake build](run-sh.md#extra-build-flags), written as `-DNAME=VALUE`",
        "",
        run_sh="--extra_build_flags",
    )
    launcher = Option(
        optional(parse.program), None, "A program through which the C compiler is started, such as `ccache`"
    )
    benchmark = RunnerOptions.benchmark
    etdump = Option(
        parse.boolean,
        False,
        "Time each operator on the device, and write [ExecuTorch's ETDump and ETRecord files](profiling.md#the-etdump)",
        insists_on=_OF_ONE_PROGRAM,
        run_sh="--etdump=1",
        export_script="--etrecord=1",
    )
    etdump_values = Option[tuple[str, ...]](
        parse_value_names,
        (),
        "Also record intermediate tensors in the ETDump: 1 for all, or the beginnings of their names",
        insists_on=_OF_ONE_PROGRAM,
    )
    etdump_buffer = Option[int | None](
        parse_buffer_size,
        None,
        "The size of the firmware's buffer for the ETDump",
        "what one run needs",
        insists_on=_OF_ONE_PROGRAM,
    )


class ImageOptions(Options):
    """Where an image of the user's belongs."""

    board = FirmwareOptions.board
    target = ProgramOptions.target
    build_dir = WorkspaceOptions.build_dir


class RunOptions(RunnerOptions):
    executor = Option[Executor[Any] | None](
        optional(parse.one_of(EXECUTORS)),
        None,
        f"[Where the firmware runs](targets.md#executors): {_listed(EXECUTORS)}",
        "`qemu`; `host` for TOSA and VGF",
    )
    remote = Option(
        optional(parse.remote),
        None,
        "The `HOST:PORT` of [a GDB server](probes.md), through which the firmware runs on a board. It implies "
        "`executor=gdb`",
        f"with `executor=gdb`, `${REMOTE_VARIABLE}`",
    )
    input = Option[parse.Tensors](
        parse.tensors,
        (),
        "[The inputs](models.md#tensors) to run the model on. With several samples, each output gains a first axis",
        "the example inputs",
    )
    expected_output = Option[parse.ExpectedTensors](
        parse.expected_tensors,
        (),
        "Fail unless the run's outputs are close to [these tensors](results.md#expected-outputs). Give one for each "
        f"output, or `{parse.IGNORED}` to skip one",
        insists_on=[Condition.RUN],  # to exit with 0 would look like a match
    )
    profile = Option(
        parse.boolean,
        False,
        "Write [each layer's time and memory](profiling.md) as JSON, as CSV and as a trace. On an FVP, also keep "
        "the NPU's counters",
        applies=[Condition.OUR_RUNNER, Condition.COUNTERS],
        insists_on=_OF_ONE_PROGRAM,
    )


class MemoryOptions(Options):
    """The files that go into an image of the user's, and come out of it."""

    title = "Your own firmware"
    called = Condition.IMAGE

    load = Option[tuple[FileAt, ...]](
        parse_files,
        (),
        "[Files to put into memory](your-image.md#check-its-outputs) before `elf` runs, each written as "
        "`FILE@WHERE`. WHERE is an address or a symbol",
        applies=[Condition.RUN],
    )
    compare = Option[tuple[FileAt, ...]](
        parse_files,
        (),
        "Files that memory must equal after `elf` has run, each written as `FILE@WHERE`. WHERE is an address or a "
        "symbol",
        applies=[Condition.RUN],
    )
    dump = Option[tuple[FileAt, ...]](
        parse_dumps,
        (),
        "Files to write from memory after `elf` has run, each as `FILE@WHERE:SIZE`. The name of a C variable needs "
        "no size",
        applies=[Condition.RUN],
    )


class AnyRunOptions(RunOptions, ImageOptions, MemoryOptions):
    """`env.Run` takes our firmware, or an image."""


class InterfaceOptions(Options):
    title = MemoryOptions.title
    called = Condition.INTERFACE

    name = Option[str | None](parse.text, None, "What the products are called", is_variable=False)
    sections = Option(
        parse_sections,
        SectionChoice(),
        f"The linker sections that hold a library's model and memory: one of the presets {_listed(PRESETS)}, or your "
        "own names, as in `model=.flash`",
        f"the board's, or `{DEFAULT_PRESET}`",
    )
    driver = Option(
        parse.boolean,
        False,
        "Put ptekiln's NPU driver into the library or the sources, for firmware that does not have Arm's",
    )
    fast_scratch = Option(
        parse.choice(["library", "driver"]),
        "library",
        "Who provides [the NPU's fast scratch memory](drivers.md#fast-scratch): the `library`, or the `driver`",
    )
    cache_maintenance = Option(
        parse.boolean,
        True,
        "Clean and invalidate [the CPU's data cache](drivers.md#the-data-cache) around each call of the NPU. Give 0 "
        "if your firmware or its driver does that",
    )
    reserve = Option(
        parse_reserve,
        Reserve(),
        "[Spare memory for later updates of the model](updates.md#room-for-later-models): a share such as `25%`, or "
        f"sizes such as `scratch=64KiB` for {_listed(PARTS)}",
        "",
        applies=[Condition.PLACED],
    )
    kernels = FirmwareOptions.kernels
    runtime = FirmwareOptions.runtime
    pte_placement = FirmwareOptions.pte_placement
    select_ops_list = FirmwareOptions.select_ops_list


class LibraryOptions(InterfaceOptions):
    called = Condition.LIBRARY

    cc = Option[tuple[str, ...] | None](
        parse.command,
        None,
        "The C compiler with which the library is built",
        f"`{DEFAULT_TOOLCHAIN}`",
        applies=[Condition.COMPILED],
    )
    cflags = Option[tuple[str, ...] | None](
        parse.flags,
        None,
        "Your firmware's compiler flags. The library is built with those among them that choose the CPU and the ABI",
        "the board's, or a Cortex-M55's",
        applies=[Condition.COMPILED],
    )
    compile = Option(
        parse.boolean,
        True,
        "Compile the library. With 0, its sources are only written, for your build to compile together with "
        "`runner_src/`",
        insists_on=[Condition.NO_CONFIGS],
    )


class ElfOptions(ImageOptions):
    title = InterfaceOptions.title
    called = Condition.IMAGE

    elf = Option(
        parse.built_path,
        Path(),
        "Firmware that you have linked yourself. The build checks it against `board` and `target`, and with `run=1` "
        "runs it",
        "",
    )
    map = Option(
        optional(parse.built_path),
        None,
        "The linker map of `elf`, used to find sections that no rule placed",
        applies=[Condition.CHECKED],
    )
    scratch = Option[tuple[str, ...]](
        each(parse.text),
        (),
        "The C variables in `elf` that the NPU uses as scratch memory, to check that it can reach them",
        "the libraries' own",
        applies=[Condition.CHECKED],
    )


class ImageCommandOptions(ElfOptions, MemoryOptions):
    """All that the command line takes with `elf=`, besides `run` and `summary`."""

    check = ProgramOptions.check
    executor = RunOptions.executor
    timeout = RunOptions.timeout


class OutputOptions(Options):
    title = WorkspaceOptions.title

    output = Option(
        optional(parse.path),
        None,
        "A folder into which [the final files](usage.md#the-output-folder) are copied, once every check has passed",
        run_sh="--output",
        export_script="--output -o",
    )


class ProfileOptions(OutputOptions):
    title = "Reports and profiles"

    etdump = FirmwareOptions.etdump
    etdump_log = Option(
        optional(parse.built_path),
        None,
        "A console log that you captured from a board, from which to take the ETDump",
        "the run's",
        insists_on=_OF_ONE_PROGRAM,
    )
    pmu_trace = Option(
        optional(parse.built_path),
        None,
        "A trace of the NPU's counters from an FVP. Its cycles replace Vela's estimates in the profile",
        "the FVP's, if it runs",
        insists_on=_OF_ONE_PROGRAM,
    )


class ExplorerOptions(Options):
    title = ProfileOptions.title

    model_explorer = Option(
        parse.boolean,
        True,  # for the DSL, where the call itself asks for it
        "After the build, serve its graphs in [Model Explorer](model-explorer.md) until Ctrl-C",
        "0",
        insists_on=_OF_ONE_PROGRAM,
        run_sh="--model_explorer=1",
    )
    visualize_tosa = Option(
        parse.boolean,
        False,
        "Write the graph of each NPU partition for Model Explorer",
        "0, or 1 with `model_explorer`",
        insists_on=_OF_ONE_PROGRAM,
        run_sh="--visualize_tosa=1",
    )
    visualize_pte = Option(
        parse.boolean,
        False,
        "Write the graph of the whole `.pte` for Model Explorer, with links to its NPU partitions",
        insists_on=_OF_ONE_PROGRAM,
        run_sh="--visualize_pte=1",
    )
    perf_overlay = Option(
        parse.boolean,
        False,
        "In Model Explorer, colour each node by its NPU cycles",
        insists_on=_OF_ONE_PROGRAM,
        run_sh="--perf_overlay=1",
    )


class SummaryOptions(Options):
    title = ProfileOptions.title

    summary = Option(optional(parse.path), None, "Write [the results as JSON](usage.md#the-summary-file) to this file")
    report = Option[Path | bool](
        parse.report,
        False,
        "Write [an HTML page](results.md#the-report) about the build: 1 for `report.html`, or a file's name",
    )


class BudgetOptions(Options):
    title = "Budgets"

    max_flash = Option[int | None](
        parse.size,
        None,
        "[Fail](results.md#budgets) if the code and the model take more flash than this, such as `512KiB`",
        insists_on=_AFTER_A_SEARCH,
    )
    max_ram = Option[int | None](
        parse.size,
        None,
        "Fail if the data, the stack and the model's tensors take more RAM than this, such as `256KiB`",
    )
    max_cycles = Option[int | None](
        parse.count, None, "Fail if Vela estimates more NPU cycles than this for one inference"
    )
    max_instructions = Option[int | None](
        parse.count,
        None,
        "Fail if the CPU executes more instructions than this in one inference, as QEMU counts them. It implies "
        "`benchmark=1`",
    )
    baseline = Option(
        optional(parse.built_path),
        None,
        "[A file that `summary` wrote earlier](ci.md#baselines). Fail if flash, RAM, cycles or instructions have "
        "grown since, or accuracy has fallen",
        insists_on=_AFTER_A_SEARCH,
    )
    max_growth = Option(
        parse.percentage,
        0.0,
        "How much flash, RAM, cycles and instructions may grow over `baseline`, such as `2%`",
        "0%",
        applies=[Condition.BASELINE],
    )


class SearchOptions(OutputOptions):
    title = "Searches and configurations"
    called = Condition.SEARCH

    tune = Option(
        parse.choice(["cycles", "sram", ACCURACY]),
        "cycles",
        "[Search Vela's settings](tuning.md) for the fewest `cycles` or the least `sram`, or find [the cheapest way "
        "to regain `accuracy`](accuracy.md#repair-it). The best is saved as a JSON configuration",
        "",
        insists_on=[Condition.NO_CONFIGS],
    )
    vary = Option[tuple[str, ...]](
        each(parse.choice(["memory_mode", "layout", "io"])),
        (),
        "What `tune` may change besides Vela's flags: `memory_mode`, `layout` or `io`",
        insists_on=_OF_A_SEARCH,
    )
    max_sram = Option[int | None](
        parse.size,
        None,
        "The most SRAM that a result of `tune` may take, such as `512KiB`",
        "the board's",
        insists_on=_OF_A_SEARCH,
    )
    max_latency = Option[float | None](
        parse.duration,
        None,
        "The longest that an inference may take in a result of `tune`, such as `20ms`. With several targets, `tune` "
        "then finds the smallest NPU",
        insists_on=_OF_A_SEARCH,
    )
    with_runner = Option(
        lambda written: bool(written.value), True, "Whether `max_ram` must also hold our runner", is_variable=False
    )
    max_ram = BudgetOptions.max_ram
    max_cycles = BudgetOptions.max_cycles
    board = FirmwareOptions.board
    runtime = FirmwareOptions.runtime  # for which the candidates' memory is counted
    name = InterfaceOptions.name


class ProductOptions(Options):
    """Which of the calls the command line makes."""

    title = "What to make"

    run = Option(
        parse.boolean,
        False,
        "Run the test firmware and compare its outputs with the host's. It runs on every call, even if nothing was "
        "rebuilt",
        insists_on=_AFTER_A_SEARCH,
        run_sh="--build_only=0",
    )
    library = Option(
        optional(parse.text),
        None,
        "Build the model as `libNAME.a` and `NAME.h`, for [your own firmware](integration.md). The test firmware is "
        "then linked only with `run=1` or `board`",
        insists_on=_OF_ONE_PROGRAM,
    )
    sources = Option(
        optional(parse.text),
        None,
        "Write the model as a folder of C sources that needs no library. The value is the prefix of its functions",
        insists_on=_OF_ONE_PROGRAM,
    )
    profile = RunOptions.profile


class ConfigsOptions(OutputOptions):
    title = SearchOptions.title

    configs = Option(
        parse.path,
        Path(),
        "A folder of [JSON configurations](tuning.md), or one of them. Each is built into a library and a benchmark",
        "",
    )
    run = ProductOptions.run
    defaults = Option[Mapping[str, Any]](
        parse.mapping('{"board": "ours.toml"}'),
        {},
        "Keywords of the other calls, for what a file leaves out",
        is_variable=False,
    )


class CMakeOptions(Options):
    """Only the DSL has this call, so docs/dsl.md explains its keywords."""

    source = Option(parse.path, Path(), "The folder of CMakeLists.txt")
    toolchain_file = Option(optional(parse.built_path), None, "CMake's toolchain file")
    options = Option[Mapping[str, Any]](parse.mapping('{"CMAKE_BUILD_TYPE": "Release"}'), {}, "CMake's variables")
    targets = Option[tuple[str, ...]](each(parse.text), (), "What Ninja is to build")
    outputs = Option[Mapping[str, Any]](
        parse.mapping('{"elf": "app.elf"}'), {}, "The files to take from the binary folder"
    )
    depends = Option[Any](lambda written: written.value, (), "Other files to build first, in lists of any depth")
    name = InterfaceOptions.name
    build_dir = WorkspaceOptions.build_dir


class CommandOptions(Options):
    """What only the command line has."""

    title = WorkspaceOptions.title

    watch = Option(
        parse.boolean, False, "[Build and run again](rebuilds.md#watching) whenever a file that the build read is saved"
    )
    depfile = Option(
        optional(parse.path),
        None,
        "Write the names of all files that the build read into this file, [for Make or "
        "Ninja](integration.md#any-other-build)",
    )
    variants = Option(
        parse.boolean,
        False,
        "Build nothing, and [list what `build_dir` holds](usage.md#old-variants) for each set of variables",
    )
    prune = Option[Retention | None](
        parse_retention,
        None,
        "Build nothing, and clear out `build_dir` and `cache`. Give an age such as `30d`, a size to shrink to such "
        "as `2GiB`, or `all`",
    )
    aot_arm_compiler_flags = Option[tuple[str, ...]](
        parse.flags,
        (),
        "[Flags of ExecuTorch's export script](run-sh.md#the-export-scripts-flags). Each is taken as the variable "
        "that matches it",
        run_sh="--aot_arm_compiler_flags",
    )
    specify_ethosu_scratch = Option(
        parse.boolean,
        False,
        "Accepted because ExecuTorch's run.sh has it. It has no effect, since scratch is always sized from the model",
        applies=[Condition.SCRATCH_UNSIZED],
        run_sh="--specify_ethosu_scratch=1",
        is_always_parsed=True,
    )


OF_THE_COMMAND_LINE: list[type[Options]] = [
    ProductOptions,
    ModelOptions,
    ProgramOptions,
    EvaluationOptions,
    FirmwareOptions,
    RunOptions,
    LibraryOptions,
    ElfOptions,
    MemoryOptions,
    SummaryOptions,
    ProfileOptions,
    ExplorerOptions,
    BudgetOptions,
    SearchOptions,
    ConfigsOptions,
    CommandOptions,
]
VARIABLES = {name: row for record in OF_THE_COMMAND_LINE for name, row in record.rows.items() if row.is_variable}
# Of a configuration. Flags for the C compiler are none, since a build tool hands those to a shell.
KEYS = {name: row for name, row in VARIABLES.items() if row.is_key}

# What the command line and `Configs(defaults=...)` may set for all configurations.
_OF_A_CONFIGURATION: list[type[Options]] = [
    ModelOptions,
    ProgramOptions,
    FirmwareOptions,
    RunOptions,
    LibraryOptions,
    BudgetOptions,
]
DEFAULTS = {
    name: row
    for record in _OF_A_CONFIGURATION
    for name, row in record.rows.items()
    if row not in (ModelOptions.model, LibraryOptions.name, LibraryOptions.compile)
}
