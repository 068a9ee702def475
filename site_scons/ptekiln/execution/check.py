"""CHECK: on the example inputs, each command stream gives exactly what the TOSA reference model gave."""

import logging
from pathlib import Path

from ptekiln import npu
from ptekiln.base import typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.execution.compare import accuracy, first_difference
from ptekiln.execution.levels import level_errors, lowering_departure, quantizer_departure
from ptekiln.execution.simulation import simulate
from ptekiln.execution.verdicts import CheckResult
from ptekiln.hardware.targets import Npu
from ptekiln.program import pte
from ptekiln.program.reference import Exchange, load_references
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.arrays import dequantized

log = logging.getLogger(__name__)

_ADVICE = "a build without tune= finds the operator at fault"


class LevelError(KilnError):
    def __init__(self, symptom: str) -> None:
        super().__init__(symptom, _ADVICE)
        self.symptom = symptom


class StreamError(KilnError):
    def __init__(self, partition: int, call: int, *lines: str) -> None:
        super().__init__(*lines, _ADVICE)
        self.partition, self.call, self.lines = partition, call, lines


def check(*, program: Path, requirements: Path, reference: Path, accelerator: Npu | None, result: Path) -> str:
    calls, model = load_references(reference), Requirements.load(requirements)
    if symptom := quantizer_departure(calls) or lowering_departure(calls, model.outputs):
        raise LevelError(symptom)
    values, unchecked = 0, []
    if accelerator:
        payloads, fast_scratch_size = pte.read(program.read_bytes()).payloads, model.fast_scratch_size
        for index, payload in enumerate(payloads):
            log.info("simulating partition %d of %d", index + 1, len(payloads))
            try:
                for number, call in enumerate(calls):
                    if lines := disagreement(index, payload, call.exchanges[index], accelerator, fast_scratch_size):
                        raise StreamError(index, number, *lines)
                    values += sum(output.size for output in call.exchanges[index].outputs)
            except npu.UnsupportedError as error:
                unchecked.append(f"partition {index} is unchecked: {str(error).splitlines()[0]}")
                log.warning(unchecked[-1])
    figures = accuracy(list(map(dequantized, calls[0].lowered_outputs, model.outputs)), calls[0].float_outputs)
    levels = level_errors(calls[0], model.outputs)
    typed_json.save(result, CheckResult(values_compared=values, unchecked=unchecked, accuracy=figures, levels=levels))
    if unchecked:
        return f"unchecked: the simulator lacks a command in {count(len(unchecked), 'partition')}"
    if not accelerator and not model.partitions:
        return "the program is within rounding of the model"
    return f"simulator equals TOSA reference on {count(values, 'value')}" if values else "no command stream to simulate"


def disagreement(index: int, payload: bytes, exchange: Exchange, target: Npu, fast_scratch_size: int) -> list[str]:
    try:
        outputs = simulate(target, fast_scratch_size, payload, [*exchange.inputs, *exchange.outputs])
    except npu.UnsupportedError:
        raise
    except npu.NpuError as error:
        return [f"the simulator cannot run partition {index}: {error}"]
    for number, (actual, wanted) in enumerate(zip(outputs, exchange.outputs, strict=True)):
        if difference := first_difference(actual, wanted):
            what = f"output {number} of partition {index}"
            return [f"the command stream and the TOSA reference disagree on {what}", difference]
    return []
