/* One inference, reported on the console. */
#ifndef KILN_RUNNER_H
#define KILN_RUNNER_H

#include "runtime/lite.h"

/* Whatever loads the firmware can put this, then each input's bytes in order, at the symbol kiln_inputs.
 * Without it the inputs are zeros. */
#define KILN_INPUTS_MAGIC "KILNINP1"
#define KILN_INPUTS_MAGIC_SIZE 8

extern const kiln_kernel kiln_kernel_table[];

/* Returns the exit status. */
int kiln_run(const kiln_config *config, const uint8_t *inputs, size_t inputs_size);

#endif
