/* Walk a result in memory order, and its operands in step with it, whatever their shapes and dim orders. */
#ifndef KILN_BROADCAST_H
#define KILN_BROADCAST_H

#include "runtime/lite.h"

bool kiln_broadcasts_to(const kiln_tensor *operand, const kiln_tensor *result);

/* The operand's element that belongs to the result's element `index`. Both count in memory order. */
size_t kiln_broadcast_index(const kiln_tensor *operand, const kiln_tensor *result, size_t index);

#endif
