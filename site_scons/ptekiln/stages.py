"""Every stage of a build: the function that does its work, and what the engine must know about it.

A stage's function takes keywords, and its signature is the record of its arguments. It returns a note for its line on
screen, reports progress and warnings through `logging`, and raises `KilnError` for what the user can act on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec

from ptekiln.base.late import Late, import_name

if TYPE_CHECKING:
    import ptekiln.accuracy.conclusion
    import ptekiln.execution.check_blame
    import ptekiln.execution.foreign
    import ptekiln.execution.run
    import ptekiln.explorer.graphs
    import ptekiln.firmware.cmake
    import ptekiln.firmware.codegen
    import ptekiln.firmware.elf_check
    import ptekiln.firmware.library
    import ptekiln.firmware.library_sources
    import ptekiln.firmware.runner_build
    import ptekiln.firmware.slot
    import ptekiln.firmware.update_image
    import ptekiln.frontend.capture.conversion
    import ptekiln.frontend.capture.stage
    import ptekiln.frontend.evaluate.stage
    import ptekiln.frontend.lower.etrecord
    import ptekiln.frontend.lower.stage
    import ptekiln.frontend.reference.host_run
    import ptekiln.frontend.reference.stage
    import ptekiln.profiling.etrecord
    import ptekiln.profiling.events
    import ptekiln.profiling.layers
    import ptekiln.profiling.steps
    import ptekiln.program.assemble
    import ptekiln.program.bundle
    import ptekiln.program.fallback
    import ptekiln.program.prebuilt
    import ptekiln.program.vela_blame
    import ptekiln.results.budget
    import ptekiln.results.publishing
    import ptekiln.tflite.stages.capture
    import ptekiln.tflite.stages.checks
    import ptekiln.tflite.stages.compilation
    import ptekiln.tuning.accuracy.stage
    import ptekiln.tuning.matmul
    import ptekiln.tuning.saving
    import ptekiln.tuning.trial
    import ptekiln.tuning.winner

    code = ptekiln
else:
    code = Late("ptekiln")

Arguments = ParamSpec("Arguments")

# The labels that a summary lists, in its order.
SUMMARIZED = (
    *("CAPTURE", "IMPORT", "LOWER", "ETRECORD", "VELA", "PTE", "BUNDLE", "CHECK", "EVALUATE"),
    *("UPDATE", "EMBED", "CODEGEN", "FIRMWARE", "BUDGET", "RUN", "PROFILE", "GRAPH"),
)


@dataclass(frozen=True)
class Stage(Generic[Arguments]):
    label: str
    function: Callable[Arguments, str]
    packages: tuple[str, ...] = ()  # whose versions enter its record
    variables: tuple[str, ...] = ()  # of the environment, likewise
    needs_torch: bool = False  # so it is worth starting the worker
    may_go_to_cluster: bool = False
    always_runs: bool = False
    publishes: bool = False  # what it lists as discovered, it has written into a folder of the user's
    own_stem: str = ""  # for its log and record, if it shares its label and its folder with another stage

    def __call__(self, *_: Arguments.args, **arguments: Arguments.kwargs) -> "Call":
        return Call(self, arguments)

    @property
    def stem(self) -> str:
        return self.own_stem or self.label.lower()

    @property
    def import_name(self) -> str:
        return import_name(self.function)


class Call(NamedTuple):
    stage: Stage[...]
    arguments: Mapping[str, Any]


def all_stages() -> list[Stage[...]]:
    return [value for value in globals().values() if isinstance(value, Stage)]


_FOR_RESULTS = ("msgspec",)
_FOR_PROGRAMS = (*_FOR_RESULTS, "executorch", "flatbuffers", "numpy")
_FOR_VELA = (*_FOR_PROGRAMS, "tosa-tools", "ethos-u-vela")
_FOR_MODELS = (*_FOR_PROGRAMS, "torch", "torchao", "pillow", "safetensors")  # a model may import any of them
_FOR_LOWERING = (*_FOR_MODELS, "tosa-tools")
_FOR_TRYING_VELA = (*_FOR_LOWERING, "ethos-u-vela")
_FOR_HOST_RUNS = (*_FOR_LOWERING, "pyelftools")
_FOR_C = (*_FOR_PROGRAMS, "jinja2", "pyyaml", "torch")  # whose torchgen reads ExecuTorch's tables of kernels
_FOR_TFLITE = (*_FOR_VELA, "tflite-micro")
_FOR_CMAKE = ("cmake", "ninja")
_FOR_IMAGES = (*_FOR_RESULTS, "pyelftools", "capstone")
_SHORTCUTS_OFF = ("PTEKILN_STOCK_LOWERING",)
_READ_BY_GCC = ("GCC_EXEC_PREFIX", "COMPILER_PATH")
_READ_BY_USERS_GCC = (*_READ_BY_GCC, "CPATH", "C_INCLUDE_PATH")  # CMake's builds are not given these two

# From a model to a lowered program.
CAPTURE = Stage("CAPTURE", code.frontend.capture.stage.capture, (*_FOR_MODELS, "huggingface_hub"), needs_torch=True)
CAPTURE_COMPILED = Stage("CAPTURE", code.program.prebuilt.capture, _FOR_PROGRAMS)
IMPORT = Stage("IMPORT", code.tflite.stages.capture.capture, _FOR_VELA)
WRITE_MATMUL = Stage("CAPTURE", code.tuning.matmul.write_model)
CONVERT_CALIBRATION = Stage("LOWER", code.frontend.capture.conversion.convert, _FOR_MODELS, needs_torch=True)
LOWER = Stage(
    "LOWER", code.frontend.lower.stage.lower, _FOR_TRYING_VELA, _SHORTCUTS_OFF, needs_torch=True, may_go_to_cluster=True
)
RUN_LOWERED = Stage(
    "LOWER",
    code.frontend.reference.stage.run_lowered,
    _FOR_LOWERING,
    needs_torch=True,
    may_go_to_cluster=True,
    own_stem="reference",
)

# From there to a checked program.
VELA = Stage("VELA", code.program.vela_blame.compile_or_blame, _FOR_VELA, may_go_to_cluster=True)
ASSEMBLE = Stage("PTE", code.program.assemble.assemble, _FOR_PROGRAMS)
KEEP_LOWERED = Stage("PTE", code.program.assemble.keep_lowered, _FOR_PROGRAMS)
CONVERT_TO_VGF = Stage("PTE", code.program.assemble.convert_to_vgf, (*_FOR_PROGRAMS, "ai-ml-sdk-model-converter"))
COMPILE_TFLITE = Stage("VELA", code.tflite.stages.compilation.compile_model, _FOR_VELA, may_go_to_cluster=True)
ASSEMBLE_TFLITE = Stage("PTE", code.tflite.stages.compilation.assemble, _FOR_VELA)
CHECK_TFLITE = Stage("CHECK", code.tflite.stages.checks.check, _FOR_TFLITE)
ADOPT_COMPILED = Stage("PTE", code.program.prebuilt.adopt, _FOR_PROGRAMS)
BUNDLE = Stage("BUNDLE", code.program.bundle.bundle, _FOR_PROGRAMS)
CHECK = Stage("CHECK", code.execution.check_blame.check_or_blame, _FOR_VELA, may_go_to_cluster=True)
REFUSE_FALLBACKS = Stage(
    "CHECK", code.program.fallback.refuse_fallbacks, _FOR_RESULTS, may_go_to_cluster=True, own_stem="fallback"
)

# Whether the model still works.
EVALUATE = Stage("EVALUATE", code.frontend.evaluate.stage.evaluate_lowered, _FOR_HOST_RUNS, needs_torch=True)
EVALUATE_COMPILED = Stage("EVALUATE", code.frontend.evaluate.stage.evaluate_compiled, _FOR_HOST_RUNS, needs_torch=True)
RANK_LAYERS = Stage(
    "EVALUATE", code.frontend.evaluate.stage.rank_layers, _FOR_HOST_RUNS, _SHORTCUTS_OFF, needs_torch=True
)
JUDGE_ACCURACY = Stage("EVALUATE", code.accuracy.conclusion.conclude, _FOR_RESULTS)

# Firmware and libraries.
EMBED = Stage("EMBED", code.firmware.codegen.embed, _FOR_C)
GENERATE_INTERFACE = Stage("EMBED", code.firmware.library_sources.generate_interface, _FOR_C)
GENERATE_FOLDER = Stage("EMBED", code.firmware.library_sources.generate_folder, _FOR_C)
WRITE_UPDATE = Stage("UPDATE", code.firmware.update_image.write_update, _FOR_RESULTS)
CHECK_FIT = Stage("CHECK", code.firmware.slot.check_fit, _FOR_RESULTS)
GENERATE_RUNNER = Stage("CODEGEN", code.firmware.codegen.generate_runner, _FOR_C)
GENERATE_HOST_TABLE = Stage("CODEGEN", code.firmware.codegen.generate_host_table, _FOR_C)
BUILD_RUNTIME = Stage("FIRMWARE", code.firmware.runner_build.build_runtime, (*_FOR_CMAKE, *_FOR_IMAGES), _READ_BY_GCC)
LINK = Stage("FIRMWARE", code.firmware.runner_build.link_firmware, (*_FOR_CMAKE, *_FOR_IMAGES), _READ_BY_GCC)
COMPILE_RUNTIME = Stage("FIRMWARE", code.firmware.library.compile_runtime, _FOR_IMAGES, _READ_BY_USERS_GCC)
BUILD_LIBRARY = Stage("FIRMWARE", code.firmware.library.build_library, _FOR_IMAGES, _READ_BY_USERS_GCC)
BUILD_CMAKE_PROJECT = Stage("CMAKE", code.firmware.cmake.build_project, _FOR_CMAKE)
CHECK_ELF = Stage("CHECK", code.firmware.elf_check.check_elf, _FOR_IMAGES, may_go_to_cluster=True)

# Runs, and what they are compared with.
CONVERT_TENSORS = replace(CONVERT_CALIBRATION, label="RUN")
RUN_MODEL_ON_HOST = Stage("RUN", code.frontend.reference.host_run.compute_reference, _FOR_HOST_RUNS, needs_torch=True)
RUN_COMPILED_ON_HOST = Stage("RUN", code.frontend.reference.host_run.run_compiled, _FOR_HOST_RUNS, needs_torch=True)
RUN_TFLITE_ON_HOST = Stage("RUN", code.tflite.stages.checks.expect, _FOR_TFLITE)
RUN = Stage("RUN", code.execution.run.run, always_runs=True)
RUN_IMAGE = Stage("RUN", code.execution.foreign.run_image, always_runs=True)

# Looking closer.
RECORD_LOWERING = Stage(
    "ETRECORD", code.frontend.lower.etrecord.record_lowering, _FOR_LOWERING, _SHORTCUTS_OFF, needs_torch=True
)
ADD_SOURCES = Stage("ETRECORD", code.profiling.etrecord.add_sources)
WRITE_LAYERS = Stage("PROFILE", code.profiling.layers.write_layers, _FOR_PROGRAMS)
WRITE_STEPS = Stage("PROFILE", code.profiling.steps.write_steps, _FOR_PROGRAMS)
WRITE_EVENTS = Stage("PROFILE", code.profiling.events.write_events, _FOR_PROGRAMS)
WRITE_GRAPHS = Stage(
    "GRAPH",
    code.explorer.graphs.write_graphs,
    (*_FOR_PROGRAMS, "ai-edge-model-explorer", "tosa-adapter-model-explorer"),
)
CHECK_BUDGET = Stage("BUDGET", code.results.budget.check_budget, _FOR_RESULTS)

# Searches.
COMPILE_CANDIDATE = Stage("VELA", code.tuning.trial.compile_candidate, _FOR_VELA, may_go_to_cluster=True)
CHOOSE_WINNER = Stage("CHECK", code.tuning.winner.choose_winner, _FOR_TFLITE, may_go_to_cluster=True)
CHOOSE_REMEDY = Stage(
    "EVALUATE",
    code.tuning.accuracy.stage.choose_remedy,
    (*_FOR_HOST_RUNS, "ethos-u-vela"),
    _SHORTCUTS_OFF,
    needs_torch=True,
)
SAVE_CONFIGURATION = Stage("OUTPUT", code.tuning.saving.save_configuration, _FOR_PROGRAMS, publishes=True)

# Copies for the user.
PUBLISH = Stage("OUTPUT", code.results.publishing.publish, _FOR_RESULTS, publishes=True)
