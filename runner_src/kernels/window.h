/* Which input elements belong to an output element, along one axis of a convolution or a pool. */
#ifndef KILN_WINDOW_H
#define KILN_WINDOW_H

#include "kernels/views.h"

typedef struct {
    ptrdiff_t input, out; /* the sizes */
    ptrdiff_t kernel, stride, padding, dilation;
} kiln_window;

/* The taps that lie inside the input: tap t pairs input[input + t * input_step] with the kernel's element
 * kernel + t * kernel_step. */
typedef struct {
    ptrdiff_t count;
    ptrdiff_t input, input_step;
    ptrdiff_t kernel, kernel_step;
} kiln_taps;

/* Item `axis` of a list that may hold one value for all axes, or none. */
ptrdiff_t kiln_window_parameter(kiln_call *call, uint32_t index, uint32_t axis, ptrdiff_t if_empty);

/* These check the parameters and the output's size. Only then are the taps meaningful. */
bool kiln_check_window(kiln_call *call, const kiln_window *window, bool ceil_mode);
bool kiln_check_transposed_window(kiln_call *call, const kiln_window *window, ptrdiff_t output_padding);

typedef kiln_taps kiln_taps_function(const kiln_window *window, ptrdiff_t position);
kiln_taps_function kiln_sliding_taps, kiln_transposed_taps, kiln_adaptive_taps;

#endif
