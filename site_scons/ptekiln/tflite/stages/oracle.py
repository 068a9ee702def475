"""TFLite Micro's own kernels on the host. Its wheel is an extra, and only for Linux on x86-64."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from ptekiln.base.units import MIB
from ptekiln.tensors.arrays import Array
from ptekiln.tflite.model import Model, Tensor

NAME = "TFLite Micro"

_BYTES_FOR_EACH_ELEMENT = 8  # its buffers are at most as large as its tensors


class NoOracleError(Exception):
    """Its text says why."""


class Oracle:
    """Like the device, it keeps the model's state from one run to the next."""

    def __init__(self, source: Path, model: Model) -> None:
        if model.is_compiled:
            raise NoOracleError(f"{NAME} cannot run a file that Vela has compiled: give the one from before")
        if not importlib.util.find_spec("tflite_micro"):
            raise NoOracleError(f"{NAME} is not installed: pip install 'ptekiln[tflite]', on Linux for x86-64")
        from tflite_micro.python.tflite_micro import runtime

        tensors = {*model.inputs, *(tensor for operator in model.operators for tensor in operator.outputs)}
        arena_size = MIB + _BYTES_FOR_EACH_ELEMENT * sum(tensor.elements for tensor in tensors)
        keeping_all = runtime.InterpreterConfig.kPreserveAllTensors
        try:
            self._interpreter = runtime.Interpreter.from_bytes(source.read_bytes(), [], arena_size, keeping_all)
        except RuntimeError:
            raise NoOracleError(f"{NAME} refuses the model: the log of this stage says why") from None
        self._outputs = model.outputs

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for index, array in enumerate(inputs):
            self._interpreter.set_input(array.copy(), index)
        try:
            self._interpreter.invoke()
        except RuntimeError:
            raise NoOracleError(f"{NAME} fails on the model: the log of this stage says why") from None
        return [self.value_of(tensor) for tensor in self._outputs]

    def value_of(self, tensor: Tensor) -> Array:
        """After a run."""
        value: Array = self._interpreter.GetTensor(tensor.index, 0)["tensor_data"].copy().reshape(tensor.shape)
        return value
