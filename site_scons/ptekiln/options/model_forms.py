"""The forms in which users give models, and what to do with one that cannot be built."""

from pathlib import Path

from ptekiln.base.errors import KilnError
from ptekiln.base.files import PACKAGE, short_path

PYTORCH = (".py", ".pt", ".pth", ".pt2")
COMPILED = (".pte", ".bpte")
TFLITE = (".tflite",)
SUFFIXES = (*PYTORCH, *COMPILED, *TFLITE)
AS_WEIGHTS = "give the model's code, and this file as its weights: model=net.py weights={}"
FROM_SOURCE = "give the nn.Module that it came from: as a .py file, from torch.save(model), or from torch.export.save"

_FOREIGN = {
    ".onnx": ("an ONNX model", f"{FROM_SOURCE}; or convert it to one, for example with onnx2torch"),
    **dict.fromkeys((".h5", ".keras", ".pb"), ("a TensorFlow or Keras model", "convert it to an int8 .tflite")),
    **dict.fromkeys((".ts", ".ptl", ".torchscript", ".jit"), ("a TorchScript archive", FROM_SOURCE)),
    **dict.fromkeys((".safetensors", ".ckpt"), ("a set of weights", AS_WEIGHTS)),
    ".ipynb": ("a notebook", "copy the model into a .py file that defines ModelUnderTest and ModelInputs"),
}


def builtin_models() -> list[str]:
    return sorted(path.stem for path in (PACKAGE / "models").glob("*.py"))


def executorch_models() -> list[str]:
    from executorch.examples.models import MODEL_NAME_TO_MODEL  # only a table of names: it imports no torch

    return sorted(MODEL_NAME_TO_MODEL)


def refuse_foreign(path: Path) -> None:
    if found := _FOREIGN.get(path.suffix.lower()):
        name, (what, advice) = short_path(path), found
        raise KilnError(f"{name} is {what}, and a build starts from a PyTorch model or a .tflite", advice.format(name))
