/* The CPU kernels. ptekiln/firmware/kernels.py maps operators to them, and states the types that each takes. */
#ifndef KILN_KERNELS_H
#define KILN_KERNELS_H

#include "runtime/call.h"

bool kiln_add(kiln_call *call);
bool kiln_dequantize_per_tensor(kiln_call *call);
bool kiln_quantize_per_tensor(kiln_call *call);
bool kiln_softmax(kiln_call *call);

#endif
