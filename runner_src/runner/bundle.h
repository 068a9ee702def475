/* ExecuTorch's bundled program (.bpte): a program with test cases. As in lite, nothing in it is trusted. */
#ifndef KILN_BUNDLE_H
#define KILN_BUNDLE_H

#include "runtime/lite.h"

typedef struct {
    kiln_fb fb;
    kiln_fb_vector cases; /* of the method "forward" */
} kiln_bundle;

/* If the config's program is a bundle, narrows it to the program inside. A plain program has no cases. */
bool kiln_bundle_open(kiln_bundle *bundle, kiln_config *config);

bool kiln_bundle_set_inputs(kiln_bundle *bundle, uint32_t index, kiln_method *method);

/* Prints each output's largest error. Floats may be off by atol + rtol * |expected|; all else must be equal. */
bool kiln_bundle_verify(kiln_bundle *bundle, uint32_t index, kiln_method *method, double atol, double rtol);

#endif
