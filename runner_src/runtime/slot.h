/* The place for a model that comes later, as an update image. docs/updates.md has the image's format. */
#ifndef KILN_SLOT_H
#define KILN_SLOT_H

#include "runtime/lite.h"

/* Of one input or output. */
typedef struct {
    float scale;
    int32_t zero_point;
} kiln_quantization;

/* What a firmware was built to take. */
typedef struct {
    const char *description; /* for the build, which looks for it in a firmware that has shipped */
    uint32_t npu, ports, interface;
    uint32_t input_count, output_count;
    const uint32_t *end_sizes; /* in bytes: the inputs, then the outputs */
} kiln_slot;

typedef struct {
    const char *reason; /* null if nothing was refused */
    int8_t status;
} kiln_refusal;

/* Opens the image as `method`, with the pools and kernels of `pools`, and writes nothing but `method`.
 * `size` is the most that may be read. */
kiln_refusal kiln_open_image(kiln_method *method, const kiln_slot *slot, const kiln_config *pools, const void *image,
                             size_t size);

/* For an image that has opened. */
kiln_quantization kiln_image_quantization(const void *image, uint32_t end);

#endif
