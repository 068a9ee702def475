"""Which C function runs each operator, and on which types. docs/kernels.md is the manual."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ptekiln.program.requirements import KernelUse
from ptekiln.tensors.spec import STORED_TYPES

MAX_RANK = 8  # KILN_MAX_RANK
_MAX_INDICES = 4  # MAX_INDICES in indexing.c

_ANY = frozenset(STORED_TYPES)
_FLOAT = frozenset({"float32"})
_LEVEL = frozenset({"int8", "uint8", "int16"})
_INDEX = frozenset({"int32", "int64"})
_INTEGER = _LEVEL | _INDEX | {"bool"}
_NUMBER = _INTEGER | _FLOAT


class Types(NamedTuple):
    """What a call's first tensor may be, what its last, and what those between."""

    first: frozenset[str] = _ANY
    between: frozenset[str] = _ANY
    last: frozenset[str] = _ANY

    def allow(self, dtypes: tuple[str, ...]) -> bool:
        return set(dtypes[:1]) <= self.first and set(dtypes[1:-1]) <= self.between and set(dtypes[-1:]) <= self.last


# Says what else in a call the kernel cannot do, to follow the operator's name.
Limit = Callable[[KernelUse], str | None]


@dataclass(frozen=True)
class Kernel:
    name: str
    overload: str
    function: str
    types: Types
    exact: bool  # gives PyTorch's very bits
    limit: Limit | None = None

    @property
    def operator(self) -> str:
        return f"{self.name}.{self.overload}".rstrip(".")


def _kernels(operators: str, types: Types, *, exact: bool, limit: Limit | None = None) -> Iterator[Kernel]:
    """From words of the form `[namespace::]name[.overload,...][=function]`.

    The defaults are `aten`, `out`, and `kiln_` with the operator's name.
    """
    for word in operators.split():
        operator, _, function = word.partition("=")
        name, dot, overloads = operator.partition(".")
        function = "kiln_" + (function or name.rpartition(":")[2].lstrip("_"))
        for overload in overloads.split(",") if dot else ["out"]:
            yield Kernel(name if "::" in name else f"aten::{name}", overload, function, types, exact, limit)


def rank_limit(rank: int) -> Limit:
    return lambda use: f"for more than {rank} dimensions" if use.rank > rank else None


def _index_limit(use: KernelUse) -> str | None:
    return f"with more than {_MAX_INDICES} tensors of indices" if len(use.dtypes) - 2 > _MAX_INDICES else None


def _index_put_limit(use: KernelUse) -> str | None:
    indices = use.dtypes[1:-2]
    if set(indices) <= _INDEX:
        return _index_limit(use._replace(dtypes=use.dtypes[:-1]))
    is_one_value = math.prod(use.shapes[-2]) == 1
    return None if indices == ("bool",) and is_one_value else "with a mask, other than one bool mask and one value"


_COPY = Types()
_FLOATS = Types(_FLOAT, _FLOAT, _FLOAT)
_NUMBERS = Types(_NUMBER, _NUMBER, _NUMBER)
_TO_NUMBER = Types(last=_NUMBER)  # an operand of any type is first cast to the result's
_TO_FLOAT = Types(last=_FLOAT)
_INT8_ENDS = Types(frozenset({"int8"}), last=frozenset({"int8"}))
_SIGNED_LEVEL = frozenset({"int8", "int16"})
_BYTE = frozenset({"int8", "uint8"})
_POOL = _FLOAT | _LEVEL  # which a float32 holds exactly
_BOTH = "Tensor_out,Scalar_out"
_SHIFT = "Tensor_out,Tensor_Scalar_out"

ALL_KERNELS = (
    # With an alpha, PyTorch fuses the multiplication on some hosts.
    *_kernels("add.out,Scalar_out sub.out,Scalar_out rsub.Scalar_out", _TO_NUMBER, exact=False),
    *_kernels(
        f"""pow.Tensor_Tensor_out,Tensor_Scalar_out,Scalar_out div.out_mode,Scalar_mode_out=div_mode floor_divide
        fmod.{_BOTH} remainder.{_BOTH}""",
        _TO_NUMBER,
        exact=False,
    ),
    *_kernels(
        """mul.out,Scalar_out div.out,Scalar_out neg abs sign ceil floor round trunc relu minimum maximum hardtanh
        clamp.out,Tensor_out where.self_out masked_fill.Scalar_out""",
        _TO_NUMBER,
        exact=True,
    ),
    *_kernels(
        f"""eq.{_BOTH} ne.{_BOTH} lt.{_BOTH} le.{_BOTH} gt.{_BOTH} ge.{_BOTH} isnan isinf
        logical_not logical_and logical_or logical_xor""",
        _NUMBERS,
        exact=True,
    ),
    *_kernels(
        f"""bitwise_not bitwise_and.{_BOTH} bitwise_or.{_BOTH} bitwise_xor.{_BOTH}
        bitwise_left_shift.{_SHIFT} bitwise_right_shift.{_SHIFT}""",
        Types(_INTEGER, _INTEGER, _INTEGER),
        exact=True,
    ),
    *_kernels(
        """acos acosh asin asinh atan atan2 atanh cos cosh erf exp expm1 log log10 log1p log2 reciprocal rsqrt sin sinh
        sqrt tan tanh sigmoid logit elu gelu""",
        _TO_FLOAT,
        exact=False,
    ),
    *_kernels("leaky_relu", _TO_FLOAT, exact=True),
    # Reductions
    *_kernels("sum.IntList_out mean.out,dtype_out prod.out,int_out cumsum", _NUMBERS, exact=False),
    *_kernels("var.out,correction_out var_mean.correction_out _softmax _log_softmax", _FLOATS, exact=False),
    *_kernels(
        """amax amin max.unary_out=amax min.unary_out=amin any.out,dims_out,all_out argmax argmin
        max.dim_max=max_dim min.dim_min=min_dim topk.values sort.values sort.values_stable=stable_sort""",
        _NUMBERS,
        exact=True,
    ),
    # Layers
    *_kernels("mm=matmul bmm=matmul", _NUMBERS, exact=False),
    *_kernels("addmm convolution grid_sampler_2d grid_sampler_3d", _FLOATS, exact=False),
    *_kernels(
        """_native_batch_norm_legit_no_training=batch_norm _native_batch_norm_legit.no_stats_out=batch_norm_no_stats
        native_layer_norm=layer_norm avg_pool2d _adaptive_avg_pool2d upsample_bilinear2d.vec_out""",
        _FLOATS,
        exact=False,
    ),
    *_kernels("native_group_norm=group_norm", _FLOATS, exact=False, limit=rank_limit(MAX_RANK - 1)),
    *_kernels(
        "max_pool2d_with_indices=max_pool2d adaptive_max_pool2d upsample_nearest2d.vec_out", Types(_POOL), exact=True
    ),
    # Copies
    *_kernels(
        """dim_order_ops::_to_dim_order_copy=convert dim_order_ops::_clone_dim_order=convert _to_copy=convert
        clone=convert alias_copy=convert detach_copy=convert lift_fresh_copy=convert copy=copy_out copy_.=copy_in_place
        view_copy=reshape squeeze_copy.dim_out,dims_out=reshape unsqueeze_copy=reshape
        executorch_prim::et_view.default=reshape expand_copy permute_copy transpose_copy.int_out t_copy flip repeat
        as_strided_copy diagonal_copy unfold_copy slice_copy.Tensor_out select_copy.int_out narrow_copy slice_scatter
        select_scatter cat stack split_copy.Tensor_out=split split_with_sizes_copy=split unbind_copy.int_out=unbind
        constant_pad_nd=constant_pad reflection_pad1d=reflection_pad reflection_pad2d=reflection_pad
        reflection_pad3d=reflection_pad replication_pad1d=replication_pad replication_pad2d=replication_pad
        replication_pad3d=replication_pad full full_like=full fill.Scalar_out,Tensor_out=full scalar_tensor zeros ones
        embedding index_select gather scatter.src_out,value_out""",
        _COPY,
        exact=True,
    ),
    *_kernels("empty=zeros dim_order_ops::_empty_dim_order=zeros", _COPY, exact=False),
    *_kernels("arange arange.start_out=arange_start scatter_add", _NUMBERS, exact=False),
    *_kernels("index.Tensor_out", Types(between=_INDEX), exact=True, limit=_index_limit),
    *_kernels("index_put", _NUMBERS, exact=False, limit=_index_put_limit),  # it may accumulate, in any order
    # Quantization. With float64 scales, PyTorch computes the per-channel forms in float64.
    *_kernels(
        "quantized_decomposed::quantize_per_tensor cortex_m::quantize_per_tensor",
        Types(_FLOAT, last=_LEVEL),
        exact=True,
    ),
    *_kernels(
        "quantized_decomposed::dequantize_per_tensor cortex_m::dequantize_per_tensor",
        Types(_LEVEL | {"int32"}, last=_FLOAT),
        exact=True,
    ),
    *_kernels("quantized_decomposed::quantize_per_channel", Types(_FLOAT, last=_LEVEL), exact=False),
    *_kernels("quantized_decomposed::dequantize_per_channel", Types(_LEVEL | {"int32"}, last=_FLOAT), exact=False),
    # The Cortex-M backend's. Its references for the average and for softmax are in float, and can be a step off.
    *_kernels(
        """cortex_m::quantized_conv2d cortex_m::quantized_conv2d_nhwc cortex_m::quantized_depthwise_conv2d
        cortex_m::quantized_depthwise_conv2d_nhwc cortex_m::quantized_transpose_conv2d
        cortex_m::quantized_transpose_conv2d_nhwc cortex_m::quantized_linear cortex_m::quantized_batch_matmul
        cortex_m::quantized_max_pool2d cortex_m::quantized_max_pool2d_nhwc cortex_m::quantized_add
        cortex_m::quantized_mul cortex_m::quantized_activation cortex_m::pad=quantized_pad""",
        _INT8_ENDS,
        exact=True,
    ),
    *_kernels(
        "cortex_m::quantized_avg_pool2d cortex_m::quantized_avg_pool2d_nhwc cortex_m::softmax=quantized_softmax",
        _INT8_ENDS,
        exact=False,
    ),
    *_kernels("cortex_m::quantized_div", Types(_SIGNED_LEVEL, _SIGNED_LEVEL, _SIGNED_LEVEL), exact=True),
    *_kernels("cortex_m::minimum cortex_m::maximum", _NUMBERS, exact=True),
    *_kernels("cortex_m::transpose=permute_copy", _COPY, exact=True),
    # Ours, for what a `.tflite` needs besides.
    *_kernels("ptekiln::quantize=quantized_from_float", Types(_FLOAT, last=_SIGNED_LEVEL), exact=True),
    *_kernels("ptekiln::recode=quantized_recode", Types(_BYTE, _BYTE, _BYTE), exact=True),
    *_kernels("ptekiln::arg_max=quantized_arg_max", Types(frozenset({"int8"}), last=frozenset({"int32"})), exact=True),
    *_kernels(
        """ptekiln::squared_difference=quantized_squared_difference ptekiln::resample=quantized_resample
        ptekiln::lstm=quantized_lstm""",
        _INT8_ENDS,
        exact=True,
    ),
)
