#include "runtime/slot.h"

#include <string.h>

#define MAGIC "KILNUPDT"
#define FORMAT 1u

/* Every later format keeps the header's size, its first two fields and its last. Each end's quantization follows. */
typedef struct {
    char magic[8];
    uint32_t format;
    uint32_t size; /* of the whole image */
    uint32_t program_at;
    uint32_t npu, ports, interface;
    uint32_t arena_size, scratch_size, fast_scratch_size;
    uint32_t unused[3];
    uint32_t body_checksum;   /* of all that follows the header */
    uint32_t header_checksum; /* of all before it */
} header;

/* CRC-32 as in zlib, four bits at a time: its usual table would take a kilobyte. */
static uint32_t checksum(const uint8_t *data, size_t size) {
    const uint32_t polynomial = 0xEDB88320u;
    uint32_t table[16];
    for (uint32_t digit = 0; digit < 16; ++digit) {
        table[digit] = digit;
        for (int bit = 0; bit < 4; ++bit) {
            table[digit] = table[digit] >> 1 ^ (table[digit] & 1 ? polynomial : 0);
        }
    }
    uint32_t sum = UINT32_MAX;
    while (size--) {
        sum ^= *data++;
        sum = sum >> 4 ^ table[sum % 16];
        sum = sum >> 4 ^ table[sum % 16];
    }
    return ~sum;
}

static kiln_refusal damaged(const char *reason) {
    return (kiln_refusal){reason, KILN_DAMAGED_IMAGE};
}

static kiln_refusal unfit(const char *reason) {
    return (kiln_refusal){reason, KILN_UNFIT_IMAGE};
}

static const kiln_refusal accepted = {NULL, KILN_OK};

static kiln_refusal read_header(header *head, const uint8_t *image, size_t size) {
    if ((uintptr_t)image % KILN_ALIGNMENT) {
        return (kiln_refusal){"the image must be aligned to 16 bytes", KILN_BAD_BUFFER};
    }
    if (!image) {
        return damaged("there is no update image at this address");
    }
    if (size < sizeof *head) {
        return damaged("the image is cut short");
    }
    memcpy(head, image, sizeof *head);
    if (memcmp(head->magic, MAGIC, sizeof head->magic) != 0) {
        return damaged("there is no update image at this address");
    }
    if (checksum(image, offsetof(header, header_checksum)) != head->header_checksum) {
        return damaged("the image is damaged");
    }
    if (head->format != FORMAT) {
        return unfit("the image has a newer format");
    }
    if (head->size > size) {
        return damaged("the image is cut short");
    }
    const bool is_whole = sizeof *head <= head->program_at && head->program_at <= head->size &&
                          checksum(image + sizeof *head, head->size - sizeof *head) == head->body_checksum;
    return is_whole ? accepted : damaged("the image is damaged");
}

static kiln_refusal compare(const header *head, const kiln_slot *slot, const kiln_config *pools) {
    const size_t table_size = (slot->input_count + slot->output_count) * sizeof(kiln_quantization);
    if (head->npu != slot->npu) {
        return unfit("the model is for another NPU");
    }
    if (head->ports != slot->ports) {
        return unfit("the model is for another memory mode");
    }
    if (head->interface != slot->interface || head->program_at < sizeof *head + table_size) {
        return unfit("the model has other inputs or outputs");
    }
    if (head->arena_size > pools->arena_size) {
        return unfit("the model needs a larger arena");
    }
    if (head->scratch_size > pools->scratch_size) {
        return unfit("the model needs a larger scratch");
    }
    if (head->fast_scratch_size > pools->fast_scratch_size) {
        return unfit("the model needs a larger fast scratch");
    }
    return accepted;
}

/* The firmware reads and writes them with the sizes that it was compiled with, whatever the header claims. */
static bool has_the_ends(kiln_method *method, const kiln_slot *slot) {
    for (uint32_t end = 0; end < slot->input_count + slot->output_count; ++end) {
        kiln_tensor tensor;
        const bool exists = end < slot->input_count ? kiln_input(method, end, &tensor)
                                                    : kiln_output(method, end - slot->input_count, &tensor);
        if (!exists || tensor.bytes != slot->end_sizes[end]) {
            return false;
        }
    }
    return true;
}

kiln_refusal kiln_open_image(kiln_method *method, const kiln_slot *slot, const kiln_config *pools, const void *image,
                             size_t size) {
    header head;
    kiln_refusal refusal = read_header(&head, image, size);
    if (refusal.reason || (refusal = compare(&head, slot, pools)).reason) {
        return refusal;
    }
    kiln_config config = *pools;
    config.program = (const uint8_t *)image + head.program_at;
    config.program_size = head.size - head.program_at;
    config.fast_scratch_size = head.fast_scratch_size;
    if (!kiln_open(method, &config) || !has_the_ends(method, slot) || !kiln_can_reset_state(method)) {
        return damaged("the image is damaged");
    }
    if (!kiln_require_linked(method)) {
        return unfit("the model needs a kernel that is not linked");
    }
    return accepted;
}

kiln_quantization kiln_image_quantization(const void *image, uint32_t end) {
    kiln_quantization quantization;
    memcpy(&quantization, (const uint8_t *)image + sizeof(header) + end * sizeof quantization, sizeof quantization);
    return quantization;
}
