/* The CPU kernels, by file. ptekiln/firmware/operators.py maps operators to them, and states the types of each. */
#ifndef KILN_KERNELS_H
#define KILN_KERNELS_H

#include "runtime/call.h"

typedef bool kiln_kernel_function(kiln_call *call);

/* arithmetic.c */
kiln_kernel_function kiln_abs, kiln_add, kiln_ceil, kiln_clamp, kiln_div, kiln_div_mode, kiln_floor, kiln_floor_divide,
    kiln_fmod, kiln_hardtanh, kiln_maximum, kiln_minimum, kiln_mul, kiln_neg, kiln_pow, kiln_relu, kiln_remainder,
    kiln_round, kiln_rsub, kiln_sign, kiln_sub, kiln_trunc;

/* channels.c */
kiln_kernel_function kiln_dequantize_per_channel, kiln_quantize_per_channel;

/* copies.c */
kiln_kernel_function kiln_arange, kiln_arange_start, kiln_as_strided_copy, kiln_convert, kiln_copy_in_place,
    kiln_copy_out, kiln_diagonal_copy, kiln_expand_copy, kiln_flip, kiln_full, kiln_ones, kiln_permute_copy,
    kiln_repeat, kiln_reshape, kiln_scalar_tensor, kiln_t_copy, kiln_transpose_copy, kiln_unfold_copy, kiln_zeros;

/* indexing.c */
kiln_kernel_function kiln_embedding, kiln_gather, kiln_index, kiln_index_put, kiln_index_select, kiln_scatter,
    kiln_scatter_add;

/* int8_element_operators.c */
kiln_kernel_function kiln_quantized_activation, kiln_quantized_add, kiln_quantized_div, kiln_quantized_mul,
    kiln_quantized_pad, kiln_quantized_softmax, kiln_quantized_squared_difference;

/* int8_matrix_operators.c */
kiln_kernel_function kiln_quantized_batch_matmul, kiln_quantized_linear;

/* int8_own_operators.c */
kiln_kernel_function kiln_quantized_arg_max, kiln_quantized_from_float, kiln_quantized_lstm, kiln_quantized_recode,
    kiln_quantized_resample;

/* int8_window_operators.c */
kiln_kernel_function kiln_quantized_avg_pool2d, kiln_quantized_avg_pool2d_nhwc, kiln_quantized_conv2d,
    kiln_quantized_conv2d_nhwc, kiln_quantized_depthwise_conv2d, kiln_quantized_depthwise_conv2d_nhwc,
    kiln_quantized_max_pool2d, kiln_quantized_max_pool2d_nhwc, kiln_quantized_transpose_conv2d,
    kiln_quantized_transpose_conv2d_nhwc;

/* lanes.c */
kiln_kernel_function kiln_cumsum, kiln_log_softmax, kiln_softmax;

/* linear.c */
kiln_kernel_function kiln_addmm, kiln_convolution, kiln_matmul;

/* logic.c */
kiln_kernel_function kiln_bitwise_and, kiln_bitwise_left_shift, kiln_bitwise_not, kiln_bitwise_or,
    kiln_bitwise_right_shift, kiln_bitwise_xor, kiln_eq, kiln_ge, kiln_gt, kiln_isinf, kiln_isnan, kiln_le,
    kiln_logical_and, kiln_logical_not, kiln_logical_or, kiln_logical_xor, kiln_lt, kiln_masked_fill, kiln_ne,
    kiln_where;

/* maths.c */
kiln_kernel_function kiln_acos, kiln_acosh, kiln_asin, kiln_asinh, kiln_atan, kiln_atan2, kiln_atanh, kiln_cos,
    kiln_cosh, kiln_elu, kiln_erf, kiln_exp, kiln_expm1, kiln_gelu, kiln_leaky_relu, kiln_log, kiln_log10, kiln_log1p,
    kiln_log2, kiln_logit, kiln_reciprocal, kiln_rsqrt, kiln_sigmoid, kiln_sin, kiln_sinh, kiln_sqrt, kiln_tan,
    kiln_tanh;

/* norms.c */
kiln_kernel_function kiln_batch_norm, kiln_batch_norm_no_stats, kiln_group_norm, kiln_layer_norm;

/* order.c */
kiln_kernel_function kiln_argmax, kiln_argmin, kiln_max_dim, kiln_min_dim, kiln_sort, kiln_stable_sort, kiln_topk;

/* planes.c */
kiln_kernel_function kiln_adaptive_avg_pool2d, kiln_adaptive_max_pool2d, kiln_avg_pool2d, kiln_max_pool2d,
    kiln_upsample_bilinear2d, kiln_upsample_nearest2d;

/* quantize.c */
kiln_kernel_function kiln_dequantize_per_tensor, kiln_quantize_per_tensor;

/* reduce.c */
kiln_kernel_function kiln_amax, kiln_amin, kiln_any, kiln_mean, kiln_prod, kiln_sum, kiln_var, kiln_var_mean;

/* sampling.c */
kiln_kernel_function kiln_grid_sampler_2d, kiln_grid_sampler_3d;

/* slices.c */
kiln_kernel_function kiln_cat, kiln_constant_pad, kiln_narrow_copy, kiln_reflection_pad, kiln_replication_pad,
    kiln_select_copy, kiln_select_scatter, kiln_slice_copy, kiln_slice_scatter, kiln_split, kiln_stack, kiln_unbind;

#endif
