"""Compiles a graph with Vela, and keeps the TOSA reference model's outputs beside it."""

import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tosa_reference_model
from ethosu.vela import vela

from npu.graphs import Graph
from ptekiln.npu import Region, execute
from ptekiln.target import DEFAULT_TARGET, TARGETS, Target

TARGET = TARGETS[DEFAULT_TARGET]
PAYLOAD_HEADER_SIZE = 32
VELA_FIELDS = ("cmd_data", "weight_data", "scratch_shape", "scratch_fast_shape", "input_offset", "output_offset")


@dataclass(frozen=True)
class Program:
    target: Target
    payload: bytes
    weights: bytes
    scratch: bytes
    """Noise, with the inputs in place."""
    fast_scratch: bytes
    output_offsets: list
    expected: list
    """What the TOSA reference model computes."""

    @property
    def stream(self):
        return self.payload[PAYLOAD_HEADER_SIZE:]

    def run(self):
        scratch = bytearray(self.scratch)
        regions = {0: Region("weights", bytearray(self.weights), False), 1: Region("scratch", scratch, True)}
        regions[2] = Region("fast scratch", bytearray(self.fast_scratch), True)
        execute(self.target, self.payload, regions)
        return scratch

    def check(self, scratch):
        for offset, expected in zip(self.output_offsets, self.expected, strict=True):
            assert len(np.unique(expected)) > 2, "the graph is too dull to show anything"
            actual = np.frombuffer(scratch, expected.dtype, expected.size, offset)
            np.testing.assert_array_equal(actual.reshape(expected.shape), expected)


@functools.cache
def compile_graph(build, target=TARGET, *flags, seed=0):
    """`build` takes a Graph, and returns one output or a list of them."""
    graph = Graph(seed)
    outputs = build(graph)
    tosa = graph.serialize(outputs if isinstance(outputs, list) else [outputs])
    expected, status = tosa_reference_model.run(tosa, graph.inputs)
    assert status == tosa_reference_model.GraphStatus.TOSA_VALID

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "graph.tosa")
        source.write_bytes(tosa)
        vela.main([*target.vela_flags, *flags, "--output-dir", folder, str(source)])
        with np.load(Path(folder, "graph_vela.npz")) as archive:
            compiled = {name: archive[name] for name in VELA_FIELDS}

    scratch = bytearray(graph.random.bytes(int(compiled["scratch_shape"][0])))
    for offset, data in zip(compiled["input_offset"], graph.inputs, strict=True):
        scratch[offset : offset + data.nbytes] = data.tobytes()
    payload, weights = compiled["cmd_data"].tobytes(), compiled["weight_data"].tobytes()
    fast_scratch = graph.random.bytes(int(compiled["scratch_fast_shape"][0]))
    return Program(target, payload, weights, bytes(scratch), fast_scratch, list(compiled["output_offset"]), expected)


def small_network(g):
    """One of each kind of operation, with compressed weights and a table."""
    x = g.conv(g.input((1, 12, 12, 5)), 24, (3, 3), pad=(1, 1, 1, 1))
    y = g.table(g.conv(x, None, (3, 3), pad=(1, 1, 1, 1)))
    total = g.op("ADD", g.rescale(x, 2.0**19, "int32"), g.rescale(y, 0.3 * 2**20, "int32"))
    return g.conv(g.max_pool(g.rescale(total, 2.0**-20, "int8"), (2, 2), (2, 2)), 10)
