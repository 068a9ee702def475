"""Hold an imported model to TFLite Micro, and the two runtimes to the imported model."""

import numpy as np
import pytest

from ptekiln.program import pte_writer
from ptekiln.program.assemble import measure
from ptekiln.tflite.host import Host
from ptekiln.tflite.importer import import_model
from ptekiln.tflite.reader import read

RUNS = 3  # so that state shows


def imported(data):
    return import_model(read(data, "net.tflite"), "net.tflite").graph


def on_the_host(graph, calls):
    host = Host(graph, run_partition=None)
    return [output for inputs in calls for output in host.run(inputs)]


def in_tflite_micro(data, calls, output_count):
    runtime = pytest.importorskip("tflite_micro", reason="TFLite Micro's wheel is for x86-64 only").runtime
    interpreter, outputs = runtime.Interpreter.from_bytes(data, arena_size=1 << 20), []
    for inputs in calls:
        for number, values in enumerate(inputs):
            interpreter.set_input(values, number)
        interpreter.invoke()
        outputs += map(interpreter.get_output, range(output_count))
    return outputs


def assert_same(actual, expected, context):
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_array_equal(ours, theirs, f"{context}, output {number}", strict=True)


def compare_with_tflite_micro(draft, context):
    data, calls = draft.finish(), [draft.draw_inputs() for _ in range(RUNS)]
    assert_same(on_the_host(imported(data), calls), in_tflite_micro(data, calls, len(draft.outputs)), context)


def compare_generated_code(direct, draft, instructions):
    graph, calls = imported(draft.finish()), [draft.draw_inputs() for _ in range(RUNS)]
    program = pte_writer.write(graph, {})
    assert not measure(program, instructions).obstacle_to_direct
    assert_same(direct.run(program, instructions, calls), on_the_host(graph, calls), instructions)


def compare_lite(lite, draft):
    graph, inputs = imported(draft.finish()), draft.draw_inputs()
    assert_same(lite.run(pte_writer.write(graph, {}), inputs, "x" * RUNS), on_the_host(graph, [inputs] * RUNS), "lite")
