"""Load and call the model's ModelPreprocess. Torch is imported only if there is one."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.tensors.audio import Sound
from ptekiln.tensors.stored import Group

Preprocess = Callable[..., object]


@contextlib.contextmanager
def models_preprocessing(
    digest: Path | None, model: Path | str | None, discovered: Path | None
) -> Iterator[Preprocess | None]:
    """CAPTURE's digest stands for what loading the model reads. The function may read more when it is called."""
    if not (digest and model and discovered and digest.read_text()):
        if discovered:
            files.write_json(discovered, {})
        yield None
        return

    import torch

    from ptekiln.frontend.capture.discovery.dependencies import Dependencies
    from ptekiln.frontend.capture.model_source import load_model
    from ptekiln.frontend.capture.user_code import imports_from_source

    torch.set_num_threads(1)  # the thread count changes the order of float sums
    with Dependencies() as dependencies, imports_from_source():
        preprocess = load_model(model).preprocess
        assert preprocess

        @functools.wraps(preprocess, updated=())
        def watched(*arguments: object) -> object:
            with dependencies.watching():
                return preprocess(*arguments)

        try:
            with dependencies.watching_installed_packages():
                yield watched
        finally:
            files.write_json(discovered, dependencies.fingerprints())


def preprocessed(preprocess: Preprocess, name: str, *arguments: object) -> Group:
    from ptekiln.frontend.capture.torch_files import tensors_in
    from ptekiln.frontend.capture.user_code import blamed_on_model, repeatable_randomness

    with blamed_on_model(f"ModelPreprocess failed on {name}"), repeatable_randomness():
        result = preprocess(*arguments)
    if not (group := tensors_in(result, f"ModelPreprocess({name})")):
        raise KilnError(f"ModelPreprocess returned a {type(result).__name__}", "return a tensor or a NumPy array")
    return [stored._replace(array=stored.array.copy()) for stored in group]  # it may reuse its buffer


def sound_arguments(preprocess: Preprocess, sound: Sound) -> tuple[object, ...]:
    """As `torchaudio.load` returns them. The rate is left out unless the function asks for it."""
    import torch

    function = inspect.unwrap(preprocess)
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # one of torch's own
        return (torch.from_numpy(sound.waveform),)
    second = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)][1:2]
    takes_rate = any(one.default is one.empty or one.name in ("rate", "sample_rate", "sr") for one in second)
    return (torch.from_numpy(sound.waveform), sound.rate)[: 2 if takes_rate else 1]
