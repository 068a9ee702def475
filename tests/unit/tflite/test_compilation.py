"""From Vela's result to a program, for files that a converter or a vendor may write."""

import functools

import flatbuffers
import numpy as np
import pytest
from ethosu.vela.tflite.Model import Model
from ethosu.vela.tflite.Padding import Padding

from ptekiln.hardware.targets import ARM_CONFIG, TARGETS
from ptekiln.hardware.vela_settings import arm_config_path, resolve_settings
from ptekiln.program.findings import Findings
from ptekiln.program.requirements import Requirements
from ptekiln.tflite.stages import checks, compilation
from small_tflite import Writer, small_tflite

SHAPE = (1, 8, 8, 4)
SPLIT = "--ignore-ops=MAX_POOL_2D"


class Stages:
    """VELA has run. The others run when they are asked to."""

    def __init__(self, folder, data, npu="ethos-u55-128", mode="Shared_Sram", flags=()):
        self.folder, self.target = folder, TARGETS[npu]
        self.source, self.compiled = folder / "net.tflite", folder / "net_vela.tflite"
        self.made = {"program": folder / "net.pte", "requirements": folder / "requirements.json"}
        self.settings = resolve_settings(self.target.npu, arm_config_path(), ARM_CONFIG, None, mode, flags)
        vela = {"config": arm_config_path(), "flags": self.settings.flags, "tables": folder / "vela.json"}
        self.source.write_bytes(data)
        compilation.compile_model(source=self.source, compiled=self.compiled, **vela)

    def assemble(self, source=None):
        sources = {"name": "net", "source": source or self.source, "compiled": self.compiled}
        hardware = {"target": self.target, "settings": self.settings, "instructions": "helium"}
        compilation.assemble(**sources, **hardware, **self.made, findings=self.folder / "findings.json")
        return Requirements.load(self.made["requirements"])

    def check(self):
        sources = {"name": "net", "source": self.source, "compiled": self.compiled}
        return checks.check(**sources, **self.made, accelerator=self.target.npu, result=self.folder / "check.json")


@pytest.fixture
def stages(tmp_path):
    return functools.partial(Stages, tmp_path)


def rename(monkeypatch, name_for):
    create = flatbuffers.Builder.CreateString
    monkeypatch.setattr(flatbuffers.Builder, "CreateString", lambda self, name: create(self, name_for(name.encode())))


@pytest.mark.parametrize(
    ("ending", "kept"),
    [(b",b", "_b"), (b' "\n]]>\1', " ______"), (b"\xff\xc3\xa9", "__")],
)
def test_names_that_would_break_velas_tables(stages, monkeypatch, ending, kept):
    with monkeypatch.context() as patch:
        rename(patch, lambda name: name + ending)
        data = small_tflite()
    build = stages(data, flags=[SPLIT])
    assert build.assemble().inputs[0].name == f"tensor0{kept}"
    assert "equals TFLite Micro on 4,320 values" in build.check()


def test_what_vela_leaves_is_found_in_a_file_with_no_names(stages, monkeypatch):
    with monkeypatch.context() as patch:
        rename(patch, lambda _: b"")
        data = small_tflite()
    (build := stages(data, flags=[SPLIT])).assemble()
    assert {operator.node for operator in Findings.load(build.folder / "findings.json").cpu_operators} == {"op1"}


@pytest.mark.parametrize("npu", ["ethos-u65-256", "ethos-u85-256"])
def test_a_cache_as_large_as_the_scratch_is_still_a_cache(stages, npu):
    """Equal sizes are also what Vela writes for a memory mode with no cache."""
    build = stages(small_tflite(), npu, "Dedicated_Sram_384KB")
    graph = Model.GetRootAs(data := bytearray(build.compiled.read_bytes())).Subgraphs(0)
    scratch, cache = (graph.Tensors(graph.Operators(0).Inputs(index)).ShapeAsNumpy() for index in (2, 3))
    scratch[0] = cache[0] = size = max(scratch[0], cache[0])
    build.compiled.write_bytes(data)
    assert build.assemble(source=build.compiled).fast_scratch_size == size
    assert "equals TFLite Micro" in build.check()


def test_a_chain_of_operations_on_a_u85_is_no_cache(stages):
    """Its buffers are numbered in the register that otherwise names a region."""
    build = stages(small_tflite(), "ethos-u85-256")
    assert build.assemble(source=build.compiled).fast_scratch_size == 0


def test_a_transposed_convolution_whose_shape_the_model_computes(stages):
    """As Keras writes it when the batch is open."""
    model, weights = Writer(), np.random.default_rng(0).integers(-127, 128, (4, 3, 3, 4), np.int8)

    def integers(kind, options_kind, options, inputs, shape):
        return model.operator(kind, options_kind, options, inputs, model.tensor(shape, [], 0, "int32"))

    def constants(*values):
        return [model.constant(np.array(value, np.int32), []) for value in values]

    source = model.tensor(SHAPE, 0.02, 3)
    whole = integers("SHAPE", "ShapeOptions", {"OutType": 2}, [source], [4])
    first = [whole, *constants([0], [1], [1])]
    batch = integers("STRIDED_SLICE", "StridedSliceOptions", {"ShrinkAxisMask": 1}, first, [])
    shape = integers("PACK", "PackOptions", {"ValuesCount": 4}, [batch, *constants(16, 16, 4)], [4])
    inputs, result = [shape, model.constant(weights, 0.001), source], model.tensor((1, 16, 16, 4), 0.02, 3)
    options = {"Padding": Padding.SAME, "StrideW": 2, "StrideH": 2}
    model.operator("TRANSPOSE_CONV", "TransposeConvOptions", options, inputs, result)
    build = stages(model.finish([source], [result]))
    for compiled in (build.compiled, build.source):  # the second as on a Cortex-M
        build.compiled = compiled
        assert not build.assemble().obstacle_to_direct
        assert "equals TFLite Micro" in build.check()
