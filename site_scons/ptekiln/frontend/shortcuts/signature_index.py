"""Keep a graph signature's maps from input names to weights until the signature changes.

The stock properties build the whole map for each look-up, which makes a pass over the nodes quadratic.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

from torch.export.graph_signature import ExportGraphSignature, InputSpec, TensorArgument

_MAPS = ("inputs_to_parameters", "inputs_to_buffers", "inputs_to_lifted_tensor_constants")


class _Index:
    """The maps of the list of inputs that was last asked about."""

    def __init__(self) -> None:
        self._list: list[InputSpec] = []
        self._items: list[InputSpec] = []
        self._maps: dict[str, Mapping[str, str]] = {}

    def cached(self, name: str) -> property:
        build: Callable[[ExportGraphSignature], Mapping[str, str]] = getattr(ExportGraphSignature, name).fget

        def get(signature: ExportGraphSignature) -> Mapping[str, str]:
            specs = signature.input_specs
            if specs is not self._list or specs != self._items:  # quick: lists compare items by identity first
                self._list, self._items, self._maps = specs, list(specs), {}
            if name not in self._maps:
                self._maps[name] = build(signature)
            return self._maps[name]

        return property(get)

    def watcher(self) -> Callable[[object, str, Any], None]:
        """Passes also edit the items in place, which comparing the lists would not show."""

        def set_attribute(spec: object, name: str, value: Any) -> None:
            if name in vars(spec):
                self._maps = {}
            object.__setattr__(spec, name, value)

        return set_attribute


@contextlib.contextmanager
def applied() -> Iterator[None]:
    index = _Index()
    with (
        mock.patch.multiple(ExportGraphSignature, **{name: index.cached(name) for name in _MAPS}),
        mock.patch.object(InputSpec, "__setattr__", index.watcher()),
        mock.patch.object(TensorArgument, "__setattr__", index.watcher()),
    ):
        yield
