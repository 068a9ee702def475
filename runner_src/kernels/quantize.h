/* What the operators of quantized_decomposed:: and cortex_m:: share. Their schemas agree as far as they are read. */
#ifndef KILN_QUANTIZE_H
#define KILN_QUANTIZE_H

#include "kernels/kernels.h"
#include "kernels/levels.h"

typedef struct {
    kiln_tensor input, out;
    bool quantizes;
    kiln_levels levels;
} kiln_conversion;

/* The arguments quant_min and quant_max start at `limits`. */
void kiln_start_conversion(kiln_call *call, kiln_conversion *c, bool quantizes, uint32_t limits);
void kiln_set_levels(kiln_call *call, kiln_conversion *c, double scale, int64_t zero_point);

/* Converts `count` adjacent elements. The offsets are not checked. */
void kiln_convert_run(const kiln_conversion *c, ptrdiff_t to, ptrdiff_t from, size_t count);

#endif
