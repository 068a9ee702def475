"""Give a model its weights: from a file, from the Hugging Face hub, or from a seed."""

import argparse
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from ptekiln.errors import KilnError, summarize
from ptekiln.files import short_path
from ptekiln.frontend.user_code import blamed_on_model
from ptekiln.tensor_spec import ELEMENT_TYPES
from ptekiln.weights_source import HUB_PREFIX, SEEDED, Provenance

log = logging.getLogger(__name__)

_WRAPPER_PREFIXES = re.compile(r"^(module\.|_orig_mod\.)+")  # from DataParallel and torch.compile
# What training checkpoints keep beside the weights. Loading anything else could run code.
_PLAIN_DATA: list[Any] = [
    argparse.Namespace,
    np.dtype,
    np.ndarray,
    np.float64().__reduce__()[0],
    np.zeros(0).__reduce__()[0],
    *(type(np.dtype(name)) for name in ELEMENT_TYPES),
]


class HubUnavailable(KilnError):
    pass


def apply_weights(
    model: nn.Module, inputs: Sequence[torch.Tensor], source: Path | str, *, may_fall_back: bool
) -> Provenance:
    if isinstance(source, Path):
        _load(model, source, short_path(source))
        return Provenance(source.name)
    if source == SEEDED:
        _seed(model, inputs)
        return Provenance(SEEDED, untrained=True)
    try:
        _load(model, _download(source.removeprefix(HUB_PREFIX)), source)
    except HubUnavailable as error:
        if not may_fall_back:
            raise KilnError(str(error), f"check the name and the network, or use weights=FILE or {SEEDED}") from error
        log.warning("%s\n  using seeded weights: this model is untrained. To try again: weights=%s", error, source)
        _seed(model, inputs)
        return Provenance(SEEDED, untrained=True, fallback_reason=str(error))
    return Provenance(source)


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download  # half a second that most builds can save

    log.info("downloading %s", repository)
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # its HTTP client's exceptions come through too
        responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        status = next((response.status_code for response in responses if response is not None), None)
        reason = f"HTTP {status}" if status else summarize(error.__cause__ or error)
        raise HubUnavailable(f"the Hugging Face hub did not serve {repository} ({reason})") from error


def _load(model: nn.Module, path: Path, name: str) -> None:
    state = _read_state(path, name)
    wanted = model.state_dict()
    if not state.keys() & wanted.keys():
        state = {_WRAPPER_PREFIXES.sub("", key): tensor for key, tensor in state.items()}
    problems = {
        "missing": [key for key in wanted if key not in state and not key.endswith("num_batches_tracked")],
        "not in the model": [key for key in state if key not in wanted],
        "of another shape": [
            f"{key} is {list(state[key].shape)}, not {list(tensor.shape)}"
            for key, tensor in wanted.items()
            if key in state and state[key].shape != tensor.shape
        ],
    }
    if any(problems.values()):
        raise KilnError(
            f"the weights in {name} do not fit the model",
            *(f"{len(keys)} {what}: {', '.join(keys[:3])}" for what, keys in problems.items() if keys),
            "save them from this model with torch.save(model.state_dict(), FILE)",
        )
    model.load_state_dict(state, strict=False)


def _read_state(path: Path, name: str) -> Mapping[str, torch.Tensor]:
    advice = "save a state dict with torch.save(model.state_dict(), FILE), or as .safetensors"
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(_PLAIN_DATA):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise KilnError(f"weights: there is no file {name}") from None
    except Exception as error:
        found = re.search(r"GLOBAL (\S+) was not an allowed", str(error))
        problem = (
            f"holds a {found[1]}, and loading that could run code" if found else "is damaged, or not from torch.save"
        )
        raise KilnError(f"{name} {problem}", advice) from error
    for key in ("state_dict", "model_state_dict", "model"):  # as training checkpoints keep it
        if isinstance(state, Mapping) and isinstance(state.get(key), Mapping):
            state = state[key]
    if not isinstance(state, Mapping) or not all(isinstance(k, str) and torch.is_tensor(v) for k, v in state.items()):
        raise KilnError(f"{name} is not a state dict", advice)
    return state


def _seed(model: nn.Module, inputs: Sequence[torch.Tensor]) -> None:
    """Initialize each layer afresh, then fit each batch norm to what reaches it.

    With the default statistics the signal fades layer by layer, until a deep net's output is its last bias alone.
    """
    torch.manual_seed(0)
    for module in model.modules():
        if callable(reset := getattr(module, "reset_parameters", None)):
            reset()
    hooks = [module.register_forward_pre_hook(_fit) for module in model.modules() if isinstance(module, _BatchNorm)]
    with torch.no_grad(), blamed_on_model("the model does not run on its ModelInputs"):
        model(*(tensor.clone() for tensor in inputs))
    for hook in hooks:
        hook.remove()


def _fit(norm: _BatchNorm, arguments: tuple[torch.Tensor, ...]) -> None:
    by_channel = arguments[0].transpose(0, 1).flatten(1)
    if norm.running_mean is not None and norm.running_var is not None and by_channel.shape[1] > 1:
        norm.running_mean.copy_(by_channel.mean(dim=1))
        norm.running_var.copy_(by_channel.var(dim=1))
