"""When an option applies. The table names conditions, and the calls say which of them hold."""

from enum import Enum

_UNLESS_INTEGER = ", unless the model computes in integers by itself"


class Condition(Enum):
    """Each is how the reference page puts it, if it does, and the warning for options that it leaves idle."""

    FROM_SOURCE = "to a PyTorch model", "for a program that is already compiled, {} will not be used"
    HAS_ORACLE = "unless the model is a `.pte`", "for a program that is already compiled, {} will not be used"
    NOT_TFLITE = "", "a .tflite has its weights, scales, types and layout already, so {} will not be used"
    QUANTIZED = "when quantizing", "in a float build, {} will not be used"
    INTEGERS = "to integer models", "in a float build, {} will not be used" + _UNLESS_INTEGER
    DELEGATED = "with `delegate=1`", "with delegate=0, {} will not be used"
    NPU = "to an Ethos-U target", "with no Ethos-U target, {} will not be used"
    CORTEX_M = "to Ethos-U and Cortex-M targets", "for a target that runs on the host, {} will not be used"
    REPAIRED = "", "where Vela compiles nothing, {} will not be used for its repairs"
    LINKED = "to the test firmware", "without our firmware, which run=1 or board= would link, {} will not be used"
    BOARD = "", "on the host, {} will not be used"
    RUN = "with `run=1`", "without run=1, {} will not be used"
    TIMED = "", "on the host and with no run, {} will not be used"
    OUR_RUNNER = "", "for an image of your own, {} will not be used"
    EXPECTED = "with `expected_output`", "without expected_output, {} will not be used"
    PRINTED = "if an output is printed", "with no output to print, {} will not be used"
    COUNTERS = "", "on an executor with no NPU counters, {} will not be used"
    INTERFACE = "with `library` or `sources`", "without library= or sources=, {} will not be used"
    LIBRARY = "with `library`", "without library=, {} will not be used"
    COMPILED = "with `compile=1`", "with compile=0, {} will not be used"
    PLACED = "with `pte_placement`", "without an address in pte_placement=, {} will not be used"
    IMAGE = "with `elf`", "without elf=, {} will not be used"
    CHECKED = "with `check=1`", "with check=0, {} will not be used"
    DATASET = "with `dataset`", "without dataset=, {} will not be used"
    BASELINE = "with `baseline`", "without baseline=, {} will not be used"
    SEARCH = "with `tune`", "without tune=, {} will not be used"
    NO_CONFIGS = "without `configs`", "with configs=, {} will not be used"
    KNOWN_PROGRAM = "unless a search chooses the program", "after this search, {} will not be used"
    SCRATCH_UNSIZED = "", "scratch is always sized from the model, so {} will not be used"
    UNKNOWN = "", "in this build, {} will not be used"

    def __init__(self, description: str, warning: str) -> None:
        self.description, self.warning = description, warning
