"""`env.Pte`: a model compiled for one target, and checked."""

from typing import Any

from ptekiln.base.errors import KilnError
from ptekiln.graph.boards import default_target, programs_board
from ptekiln.graph.programs import finished, gates_of
from ptekiln.graph.records import Model, Program, require_record
from ptekiln.hardware.targets import FLOAT
from ptekiln.options import repair_names
from ptekiln.options.conditions import Condition
from ptekiln.options.table import ProgramOptions


def declare_program(env: Any, model: object, options: ProgramOptions) -> Program:
    model = require_record("Pte", model, Model, "Model")
    if not options.has(ProgramOptions.target):
        options = options.having(target=default_target(options.board))
    programs_board(options)  # which refuses a target that the board lacks
    if options.target.is_core:
        options.only(ProgramOptions.delegate).skip(Condition.NPU)
        options = options.without(ProgramOptions.delegate)
    if (gates := gates_of(options)) and not options.dataset:  # to exit with 0 would look like a pass
        name = str(gates).partition("=")[0]
        raise KilnError(f"{name} is measured on a data set, and there is none", "add dataset=", option=name)
    program = model.form.compile(model, options)
    is_quantized = program.options.quantize != FLOAT
    model.options.use({Condition.QUANTIZED: is_quantized})
    repair_names.warn_of_retired(options.skip_repairs)
    only_velas_repairs = set(options.skip_repairs) <= set(repair_names.IN_VELA)
    options.use(
        {
            Condition.FROM_SOURCE: program.lowered.options is not None,
            Condition.HAS_ORACLE: model.form.has_oracle,
            Condition.NPU: options.target.npu,
            Condition.CORTEX_M: options.target.runs_on_board,
            Condition.DELEGATED: options.delegate,
            Condition.REPAIRED: (options.target.npu and options.delegate) or not only_velas_repairs,
            Condition.QUANTIZED: is_quantized,
            Condition.INTEGERS: is_quantized,
            Condition.DATASET: options.dataset,
        }
    )
    return finished(program)
