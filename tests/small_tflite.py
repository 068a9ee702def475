"""A small int8 `.tflite`, written with the schema's classes that Vela ships."""

import importlib

import flatbuffers
import numpy as np
from ethosu.vela.tflite.ActivationFunctionType import ActivationFunctionType
from ethosu.vela.tflite.BuiltinOperator import BuiltinOperator
from ethosu.vela.tflite.BuiltinOptions import BuiltinOptions
from ethosu.vela.tflite.Padding import Padding
from ethosu.vela.tflite.TensorType import TensorType

INPUT_SHAPE = (1, 12, 12, 3)


def small_tflite(seed=0):
    """Two convolutions with a pool between them. The outputs are the scores, and their softmax."""
    model, random = Writer(), np.random.default_rng(seed)

    def convolve(source, channels_in, shape, scale, activation):
        weights = random.integers(-127, 128, (shape[3], 3, 3, channels_in), np.int8)
        scales = random.uniform(0.002, 0.004, shape[3])
        bias = random.integers(-2000, 2000, shape[3], np.int32)
        inputs = [source, model.constant(weights, scales), model.constant(bias, scales * model.scales[source])]
        options = {"Padding": Padding.SAME, "StrideW": 1, "StrideH": 1, "FusedActivationFunction": activation}
        return model.operator("CONV_2D", "Conv2DOptions", options, inputs, model.tensor(shape, scale, -20))

    source = model.tensor(INPUT_SHAPE, 0.02, 3)
    features = convolve(source, 3, (1, 12, 12, 8), 0.04, ActivationFunctionType.RELU)
    window = {"Padding": Padding.VALID} | dict.fromkeys(("StrideW", "StrideH", "FilterWidth", "FilterHeight"), 2)
    pooled = model.operator("MAX_POOL_2D", "Pool2DOptions", window, [features], model.tensor((1, 6, 6, 8), 0.04, -20))
    scores = convolve(pooled, 8, (1, 6, 6, 10), 0.1, ActivationFunctionType.NONE)
    shares = model.tensor((1, 6, 6, 10), 1 / 256, -128)
    model.operator("SOFTMAX", "SoftmaxOptions", {"Beta": 1.0}, [scores], shares)
    return model.finish([source], [scores, shares])


def small_lstm():
    """Three steps, with the intermediate tensors that the converter writes and Vela insists on."""
    model, random, depth, units = Writer(), np.random.default_rng(0), 4, 8
    hidden, absent = (1 / 128, 0), -1
    source = model.tensor((1, 3, depth), 0.02, 3)
    widths = [depth] * 4 + [units] * 4
    weights = [model.constant(random.integers(-127, 128, (units, width), np.int8), 0.004) for width in widths]
    biases = [model.constant(random.integers(-999, 999, units, np.int32), 0.02 * 0.004) for _ in range(4)]
    state = [model.tensor((1, units), *grid, IsVariable=True) for grid in (hidden, (2**-12, 0, "int16"))]
    inputs = [source, *weights, *[absent] * 3, *biases, *[absent] * 2, *state, *[absent] * 4]
    options = {"FusedActivationFunction": ActivationFunctionType.TANH, "CellClip": 10}
    kind, inner = "UNIDIRECTIONAL_SEQUENCE_LSTM", [model.tensor((0,), *hidden) for _ in range(5)]
    result = model.tensor((1, 3, units), *hidden)
    model.operator(kind, "UnidirectionalSequenceLSTMOptions", options, inputs, result, inner)
    return model.finish([source], [result])


class Writer:
    def __init__(self):
        self.builder = flatbuffers.Builder()
        self.tensors, self.scales, self.operators, self.codes = [], [], [], []
        self.buffers = [self.table("Buffer")]  # the first is empty by convention

    def tensor(self, shape, scale, zero_point, dtype="int8", buffer=0, axis=0, **fields):
        scales = np.atleast_1d(scale)
        quantization = self.table(
            "QuantizationParameters",
            Scale=self.numbers(scales, np.float32),
            ZeroPoint=self.numbers([zero_point] * len(scales), np.int64),
            QuantizedDimension=axis,
        )
        fields |= {"Name": self.builder.CreateString(f"tensor{len(self.tensors)}"), "Shape": self.numbers(shape)}
        kind = getattr(TensorType, dtype.upper())
        self.tensors.append(self.table("Tensor", Type=kind, Buffer=buffer, Quantization=quantization, **fields))
        self.scales.append(scale)
        return len(self.tensors) - 1

    def constant(self, values, scales, zero_point=0, axis=0):
        self.buffers.append(self.table("Buffer", Data=self.builder.CreateByteVector(values.tobytes())))
        return self.tensor(values.shape, scales, zero_point, values.dtype.name, len(self.buffers) - 1, axis)

    def operator(self, name, options_kind, options, inputs, output, intermediates=()):
        """`output` may be a list, and `options_kind` None."""
        code = getattr(BuiltinOperator, name)
        self.codes.append(self.table("OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code))
        operator = self.table(
            "Operator",
            OpcodeIndex=len(self.codes) - 1,
            Inputs=self.numbers(inputs),
            Outputs=self.numbers(np.atleast_1d(output)),
            Intermediates=self.numbers(intermediates),
            BuiltinOptionsType=getattr(BuiltinOptions, options_kind or "NONE"),
            BuiltinOptions=self.table(options_kind, **options) if options_kind else 0,
        )
        self.operators.append(operator)
        return output

    def finish(self, inputs, outputs):
        ends = {"Inputs": self.numbers(inputs), "Outputs": self.numbers(outputs)}
        graph = self.table("SubGraph", Tensors=self.tables(self.tensors), Operators=self.tables(self.operators), **ends)
        parts = {"OperatorCodes": self.codes, "Subgraphs": [graph], "Buffers": self.buffers}
        model = self.table("Model", Version=3, **{name: self.tables(tables) for name, tables in parts.items()})
        self.builder.Finish(model, b"TFL3")
        return bytes(self.builder.Output())

    def table(self, kind, **fields):
        schema = importlib.import_module(f"ethosu.vela.tflite.{kind}")
        schema.Start(self.builder)
        for name, value in fields.items():
            getattr(schema, f"Add{name}")(self.builder, value)
        return schema.End(self.builder)

    def tables(self, tables):
        self.builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self.builder.PrependUOffsetTRelative(table)
        return self.builder.EndVector()

    def numbers(self, values, dtype=np.int32):
        return self.builder.CreateNumpyVector(np.array(values, dtype))
