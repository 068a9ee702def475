"""CHECK, and what RUN expects: TFLite Micro's very bytes."""

import functools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ptekiln import npu
from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.execution.compare import first_difference
from ptekiln.execution.simulation import simulate
from ptekiln.execution.verdicts import CheckResult
from ptekiln.hardware.targets import Npu
from ptekiln.program import graph, pte
from ptekiln.program.graph import DelegateCall, Graph
from ptekiln.program.reference import Reference, load_references, save_references
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.arrays import Array, as_stored
from ptekiln.tensors.samples import read_calibration
from ptekiln.tflite.host import Host
from ptekiln.tflite.importer import Imported, import_model
from ptekiln.tflite.model import Model, Tensor
from ptekiln.tflite.reader import read_file
from ptekiln.tflite.stages.compilation import read_pair
from ptekiln.tflite.stages.oracle import NAME, NoOracleError, Oracle

log = logging.getLogger(__name__)

_CALLS_WITH_STATE = 4
_INDEX_LIMIT = 2  # of an input that is integers with no scale, and may pick from a table


def expect(
    *,
    source: Path,
    program: Path,
    requirements: Path,
    accelerator: Npu | None,
    tensors: Sequence[Sequence[Path]],
    input_names: Path,
    reference: Path,
) -> str:
    """Without an oracle, the device is held to the host's run of the same program."""
    model, needs = read_file(source), Requirements.load(requirements)
    if tensors:
        given = read_calibration(
            tensors, [spec.as_given for spec in needs.inputs], files.read_json(input_names), "input"
        )
        inputs = [as_stored(sample, needs.inputs) for sample in given]
    else:
        inputs = _examples(model, _CALLS_WITH_STATE if needs.has_state else 1)
    try:
        outputs, oracle = list(map(Oracle(source, model).run, inputs)), NAME
    except NoOracleError:
        try:
            outputs = list(map(_host(pte.read(program.read_bytes()), needs, accelerator).run, inputs))
        except npu.NpuError as error:
            raise KilnError(f"the simulator cannot run the program: {error}") from None
        oracle = f"the host's run of the same program (unchecked against {NAME})"
    save_references(reference, [Reference(x, [], y, oracle=oracle) for x, y in zip(inputs, outputs, strict=True)])
    return f"expected outputs for {count(len(inputs), 'sample')}, from {oracle}"


def check(
    *, name: str, source: Path, compiled: Path, program: Path, requirements: Path, accelerator: Npu | None, result: Path
) -> str:
    """Every tensor that the CPU reads or writes is compared. Those inside a command stream cannot be seen."""
    (original, model), needs = read_pair(source, compiled, name), Requirements.load(requirements)
    written, values, unchecked = pte.read(program.read_bytes()), 0, []
    places, host = _places(original, model, import_model(model, name), written), _host(written, needs, accelerator)
    try:
        oracle = Oracle(source, original)
        for number, inputs in enumerate(_examples(original, _CALLS_WITH_STATE if needs.has_state else 2), 1):
            oracle.run(inputs)
            for calls in host.calls(inputs):
                for tensor, value in places.get(calls, ()):
                    if difference := first_difference(host[value], oracle.value_of(tensor).reshape(value.spec.shape)):
                        raise _departure(original, tensor, written.calls[calls - 1], number, difference)
                    values += tensor.elements
    except (NoOracleError, npu.UnsupportedError) as error:
        unchecked.append(f"unchecked: {str(error).splitlines()[0]}")
        log.warning(unchecked[0])
    except npu.NpuError as error:
        raise KilnError(f"the simulator cannot run the program: {error}") from None
    typed_json.save(result, CheckResult(values_compared=values, unchecked=unchecked, levels={}))
    return "unchecked" if unchecked else f"the program equals {NAME} on {count(values, 'value')}"


def check_outputs(*, program: Path, requirements: Path, reference: Path, accelerator: Npu | None, result: Path) -> str:
    """For the winner of a search."""
    host, values = _host(pte.read(program.read_bytes()), Requirements.load(requirements), accelerator), 0
    for call in (calls := load_references(reference)):
        for index, (actual, wanted) in enumerate(zip(host.run(call.inputs), call.lowered_outputs, strict=True)):
            if difference := first_difference(actual, wanted):
                raise KilnError(f"the program and {call.oracle} disagree on output {index}", difference)
            values += wanted.size
    unchecked = [] if calls[0].oracle == NAME else [f"unchecked against {NAME}"]
    typed_json.save(result, CheckResult(values_compared=values, unchecked=unchecked, levels={}))
    return f"the program equals {calls[0].oracle} on {count(values, 'value')}"


def _host(program: Graph, needs: Requirements, accelerator: Npu | None) -> Host:
    return Host(program, functools.partial(simulate, accelerator, needs.fast_scratch_size))  # type: ignore[arg-type]


def _examples(model: Model, calls: int) -> list[list[Array]]:
    """A file has none. Noise over all levels comes first, and then fainter noise, which saturates fewer layers."""
    random = np.random.default_rng(0)

    def noise(tensor: Tensor, share: float) -> Array:
        grid = model.grid_of(tensor)
        if not grid.spec.quantization:
            return random.integers(0, _INDEX_LIMIT, tensor.shape).astype(tensor.dtype)
        limits = np.iinfo(grid.dtype)
        steps = (random.uniform(limits.min, limits.max, tensor.shape) - grid.zero_point) * share
        return np.asarray(steps * grid.scale if grid is not tensor else np.round(steps) + grid.zero_point, tensor.dtype)

    return [[noise(tensor, 1 / (1 + 3 * (call % 2))) for tensor in model.inputs] for call in range(calls)]


def _places(
    original: Model, model: Model, imported: Imported, written: Graph
) -> dict[int, list[tuple[Tensor, graph.Tensor]]]:
    """By the number of calls after which it is made: each tensor of the user's file, and where the program has it."""
    made = [tensor for operator in original.operators for tensor in operator.outputs]
    names = Counter(tensor.name for tensor in made)
    by_name = {tensor.name: tensor for tensor in made if names[tensor.name] == 1}
    known = dict(zip(model.outputs, original.outputs, strict=True))
    places: dict[int, list[tuple[Tensor, graph.Tensor]]] = {}
    for _, tensor, value in imported.results:
        theirs = tensor if model is original else known.get(tensor) or by_name.get(tensor.name)
        if theirs and (theirs.elements, theirs.dtype) == (tensor.elements, tensor.dtype):
            for calls, planned in _writers(imported.graph, written, value):
                places.setdefault(calls, []).append((theirs, planned))
    return places


def _writers(unplanned: Graph, written: Graph, value: graph.Tensor) -> Iterator[tuple[int, graph.Tensor]]:
    """The first call that has a value is the one that makes it. None does for an input or a constant."""
    for calls, pair in enumerate(zip(unplanned.calls, written.calls, strict=True), 1):
        before, after = (call.tensors if isinstance(call, DelegateCall) else call.arguments[-1:] for call in pair)
        if planned := next((new for old, new in zip(before, after, strict=True) if old is value), None):
            assert isinstance(planned, graph.Tensor)
            yield calls, planned
            return


def _departure(original: Model, tensor: Tensor, call: object, number: int, difference: str) -> KilnError:
    writer = next(operator for operator in original.operators if tensor in operator.outputs)
    problem = f"the program and {NAME} disagree in call {number}, first on the result of {writer.title}"
    if not isinstance(call, DelegateCall):
        return KilnError(problem, difference, "check=0 builds it as it is")
    return KilnError(
        problem,
        difference,
        "it is the first that the NPU gives back, so an earlier one inside may differ too",
        f"vela_flags=--ignore-ops={writer.kind} moves that operator to the CPU; check=0 builds it as it is",
    )
