"""`env.Model`: a model in any of its forms, captured."""

from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.base.errors import KilnError, choose, concerning
from ptekiln.base.names import plain_name
from ptekiln.graph.compiled_model import CompiledModel
from ptekiln.graph.paths import path_of, shipped, source_file, workspace_for
from ptekiln.graph.pytorch_model import PyTorchModel
from ptekiln.graph.records import Model, ModelForm
from ptekiln.graph.tensors import require_small
from ptekiln.graph.tflite_model import TfliteModel
from ptekiln.options import model_forms
from ptekiln.options.table import ModelOptions

_PYTORCH = PyTorchModel()
_FORMS: dict[str, ModelForm] = {
    **dict.fromkeys(model_forms.PYTORCH, _PYTORCH),
    **dict.fromkeys(model_forms.COMPILED, CompiledModel()),
    **dict.fromkeys(model_forms.TFLITE, TfliteModel()),
}


def declare_model(env: Any, model: str | Path, options: ModelOptions) -> Model:
    with concerning("model"):
        source = _named(model) if isinstance(model, str) else _file(model)
    name, form = (source, _PYTORCH) if isinstance(source, str) else _name_and_form(path_of(source))
    return form.capture(name, source, options, workspace_for(options))


def _name_and_form(path: Path) -> tuple[str, ModelForm]:
    return plain_name(path.stem), _FORMS[path.suffix.lower()]


def _named(name: str) -> File | str:
    """Our own file, or the name under which ExecuTorch makes the model."""
    names = model_forms.builtin_models()
    try:
        chosen = choose("model", name, names if name.lower() in names else names + model_forms.executorch_models())
    except KilnError as error:
        raise KilnError(str(error), f"or give a file ending in {', '.join(model_forms.SUFFIXES)}") from None
    return shipped("models", f"{chosen}.py") if chosen in names else chosen


def _file(path: Path) -> File:
    model_forms.refuse_foreign(path)
    file = source_file("model", path, model_forms.SUFFIXES)
    require_small("model", path_of(file), [file])
    return file
