"""What cannot run is refused by name, and a damaged file is imported or refused."""

import re

import numpy as np
import pytest

from fuzzing import import_tflite
from ptekiln.base.errors import KilnError
from ptekiln.tflite.reader import LARGEST_FILE, MOST_ITEMS
from small_tflite import small_tflite
from unit.tflite.cases import CASES, FLOATS, draft_of
from unit.tflite.damage import count_refusals
from unit.tflite.draft import Draft, Grid

INT8, INT16 = Grid(0.1, 0), Grid(0.1, 0, "int16")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.tflite"


@pytest.fixture
def draft():
    return Draft(0)


@pytest.fixture
def refuses(path, draft):
    def check(message, data=None):
        path.write_bytes(draft.finish() if data is None else data)
        with pytest.raises(KilnError, match=re.escape(message)):
            import_tflite(path)

    return check


@pytest.mark.parametrize(
    ("weights", "message"), [(FLOATS, "is a float model"), (INT8, "has only its weights quantized (dynamic range)")]
)
def test_a_model_that_computes_in_float(draft, refuses, weights, message):
    draft.operator("FULLY_CONNECTED", [draft.input([1, 4], FLOATS), draft.constant([2, 4], weights)], [[1, 2]], FLOATS)
    refuses(f"net.tflite {message}: FULLY_CONNECTED (operator 0, which writes tensor2) computes in float32")


def test_a_dynamic_shape(draft, refuses):
    draft.inputs.append(draft.writer.tensor([1, 1], *INT8, ShapeSignature=draft.writer.numbers([1, -1])))
    draft.operator("RELU", draft.inputs, [[1, 1]], INT8)
    refuses("tensor0 has a dynamic shape")


def test_an_open_batch_is_a_batch_of_one(draft, path):
    draft.inputs.append(draft.writer.tensor([1, 3], *INT8, ShapeSignature=draft.writer.numbers([-1, 3])))
    draft.operator("RELU", draft.inputs, [[1, 3]], INT8)
    path.write_bytes(draft.finish())
    assert import_tflite(path).inputs[0].shape == (1, 3)


def test_each_unknown_operator_is_named_with_its_place(draft, refuses):
    draft.outputs.append(draft.input([4], INT8))
    for kind in ("RELU", "SVDF", "TANH", "CUMSUM"):
        draft.operator(kind, [draft.outputs.pop()], [[4]], INT8)
    data = draft.finish()
    refuses("net.tflite has 2 operators that cannot run here", data)
    refuses("SVDF (operator 1, which writes tensor2) has no kernel", data)
    refuses("CUMSUM (operator 3, which writes tensor4) has no kernel", data)


def test_resource_variables_are_no_damage(draft, refuses):
    """The operators that set them have no outputs."""
    draft.operator("CALL_ONCE", [], [], INT8)
    draft.operator("VAR_HANDLE", [], [[]], Grid([], 0, "resource"))
    draft.operator("ASSIGN_VARIABLE", [draft.outputs.pop(), draft.input([4], INT8)], [], INT8)
    draft.operator("RELU", draft.inputs, [[4]], INT8)
    refuses("net.tflite has resource variables, which cannot run here: ASSIGN_VARIABLE (operator 2) has no kernel")


def test_int16_on_the_cpu(draft, refuses):
    draft.operator("ADD", [draft.input([4], INT16)] * 2, [[4]], INT16)
    refuses("ADD (operator 0, which writes tensor1) has int16 tensors, and the CPU's kernels take int8")


def test_indices_that_the_model_computes(draft, refuses):
    draft.operator("GATHER", [draft.constant([4], INT8), draft.input([2], Grid([], 0, "int32"))], [[2]], INT8)
    refuses("needs tensor1 to be a constant")


def test_a_concatenation_that_would_have_to_rescale(draft, refuses):
    draft.operator("CONCATENATION", [draft.input([2], INT8), draft.input([2], Grid(0.2, 0))], [[4]], INT8)
    refuses("joins tensors of different scales")


@pytest.mark.parametrize(("shape", "grid"), [([1 << 15, 1 << 15], INT8), ([1 << 27], FLOATS), ([1] * 7, INT8)])
def test_an_oversized_tensor(draft, refuses, shape, grid):
    draft.operator("RESHAPE", [draft.input(shape, grid)], [shape], grid)
    refuses(f"tensor0 has the shape {shape}")


def test_tensors_that_together_outgrow_32_bits(draft, refuses):
    source = draft.input([1 << 28], INT8)
    for _ in range(16):
        draft.operator("RELU", [source], [[1 << 28]], INT8)
    refuses("net.tflite has tensors of")


def test_too_many_operators(draft, refuses):
    draft.operator("RELU", [draft.input([1], INT8)], [[1]], INT8)
    draft.writer.operators *= MOST_ITEMS + 1
    refuses("has 20,001 operators, and the limit is 20,000")


def test_operators_that_share_one_long_list(draft, refuses):
    draft.operator("CONCATENATION", [draft.input([1], INT8)] * 10_000, [[10_000]], INT8)
    draft.writer.operators *= 10_000
    refuses("is damaged: its lists are longer than the file")


def test_an_oversized_file(path):
    with path.open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(KilnError, match="the limit for such a file is 268,435,456"):
        import_tflite(path)


def test_a_file_of_another_kind_or_cut_short(refuses):
    refuses("is not a TensorFlow Lite model", np.arange(9).tobytes())
    refuses("is damaged or cut short", small_tflite()[:500])


@pytest.mark.parametrize("kind", CASES)
def test_a_damaged_operator_is_imported_or_refused(path, kind):
    assert count_refusals(path, draft_of([kind], seed=0).finish(), range(20))
