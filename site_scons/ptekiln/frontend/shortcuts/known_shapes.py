"""Work out the shape of an operator's result once.

Every pass runs every operator on fake tensors, which have a layout and no data. torch's own cache leaves out the
quantization and TOSA operators, and a hit in it still costs a trip through the dispatcher.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import torch
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx import Interpreter
from torch.utils._pytree import tree_leaves

from ptekiln.frontend.shortcuts.arguments import SCALARS, SEQUENCES, UnusualError


class _Result(NamedTuple):
    """Enough to make another fake tensor like one that an operator returned."""

    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype
    attributes: dict[str, Any]

    def make(self) -> FakeTensor:
        """As FakeTensor's constructor does, less its checks."""
        with torch._C._DisableTorchDispatch():
            meta = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=_META)
            fake = torch.Tensor._make_subclass(FakeTensor, meta, dispatch_device=True, device_for_backend_keys=_CPU)
        torch._C._set_warn_deprecated_on_mutable_data_ptr(fake)
        vars(fake).update(self.attributes)
        return fake


_META, _CPU = torch.device("meta"), torch.device("cpu")


class _Results:
    def __init__(self) -> None:
        self._known: dict[Hashable, _Result] = {}

    def call(self, operator: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        mode = _lone_fake_mode()
        if mode is None or not _is_pure(operator):
            return operator(*args, **kwargs)
        try:
            settings = mode, torch.is_grad_enabled(), torch.get_default_dtype()
            key = operator, settings, _describe(args, mode), *kwargs, _describe(kwargs.values(), mode)
        except UnusualError:
            key = None
        if known := self._known.get(key):
            return known.make()
        result = operator(*args, **kwargs)
        if key and _is_plain(result, mode) and _is_new(result, tree_leaves((args, kwargs))):
            self._known[key] = _Result(result.shape, result.stride(), result.dtype, dict(vars(result)))
        return result


def _lone_fake_mode() -> FakeTensorMode | None:
    """Any other mode, such as a tracer, has to see the call."""
    if torch._C._len_torch_dispatch_stack() != 1 or torch._C._len_torch_function_stack():
        return None
    mode: FakeTensorMode | None = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
    return mode


@functools.cache
def _is_pure(operator: object) -> bool:
    return isinstance(operator, OpOverload | EdgeOpOverload) and not operator._schema.is_mutable


def _describe(values: Iterable[Any], mode: FakeTensorMode) -> Hashable:
    """All that a fake kernel can learn of its arguments. Types count: 1, 1.0 and True are equal, and promote apart."""
    kinds = tuple(map(type, values))
    if SCALARS.issuperset(kinds):
        return kinds, tuple(values)
    parts = []
    for kind, value in zip(kinds, values, strict=True):
        if kind in SCALARS:
            parts.append(value)
        elif kind in SEQUENCES:
            parts.append(_describe(value, mode))
        elif _is_plain(value, mode):
            parts.append((value.shape, value.stride(), value.storage_offset(), value.dtype, value.requires_grad))
        else:
            raise UnusualError
    return kinds, tuple(parts)


def _is_plain(value: object, mode: FakeTensorMode) -> bool:
    """Whether its sizes, strides and type say all there is to say about it."""
    return (
        type(value) is FakeTensor
        and value.fake_mode is mode
        and value.constant is None
        and value.fake_device == _CPU
        and value.layout is torch.strided
        and not (value._has_symbolic_sizes_strides or value.is_conj() or value.is_neg())
    )


def _is_new(result: FakeTensor, arguments: list[Any]) -> bool:
    """Neither a view nor part of an autograd graph, so that nothing ties it to these very arguments."""
    tensors = (argument for argument in arguments if isinstance(argument, torch.Tensor))
    aliased = any(result.untyped_storage() is tensor.untyped_storage() for tensor in tensors)
    return not (aliased or result.requires_grad or result.storage_offset())


@contextlib.contextmanager
def applied() -> Iterator[None]:
    with mock.patch.object(Interpreter, "call_function", _Results().call):
        yield
