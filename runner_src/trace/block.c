/* Keep count of the buffer, and print each block as lines that profiling/etdump_log.py reads:
 *
 *   I etdump BLOCK @OFFSET BASE64;      short, and placed, so that the host notices a lost one
 *   I etdump BLOCK end SIZE ADLER32;
 *   I etdump BLOCKS done;
 */
#include "trace/block.h"

#include <string.h>

#include "runner/print.h"

enum {
    BYTES_IN_A_LINE = 72,
    ADLER_MODULUS = 65521,
};

/* A block starts with this. */
typedef struct {
    uint32_t format;
    int32_t bundled_index;
    uint32_t event_bytes;
    uint32_t value_bytes;
    uint32_t lost;        /* events and values */
    uint32_t size_needed; /* to lose none */
    uint32_t program;     /* its checksum, or 0 */
} header;

typedef struct {
    uint32_t size;
    uint32_t sum;
    uint32_t sum_of_sums;
} checksum;

static struct {
    bool is_open;
    bool has_values;
    header header;
    size_t events_used, events_needed;
    size_t values_used, values_needed;
} block;

static uint32_t blocks_printed, program_checksum;

static void add_to(checksum *adler, const uint8_t *bytes, size_t size) {
    for (const uint8_t *end = bytes + size; bytes < end; ++bytes) {
        adler->sum = (adler->sum + *bytes) % ADLER_MODULUS;
        adler->sum_of_sums = (adler->sum_of_sums + adler->sum) % ADLER_MODULUS;
    }
    adler->size += (uint32_t)size;
}

static uint32_t value_of(const checksum *adler) {
    return adler->sum_of_sums << 16 | adler->sum;
}

void kiln_trace_identify(const uint8_t *program, size_t size, bool loader_gave_size) {
    if (loader_gave_size || !kiln_trace_settings.program_is_placed) {
        checksum adler = {.sum = 1};
        add_to(&adler, program, size);
        program_checksum = value_of(&adler);
    }
}

static size_t event_room(void) {
    const kiln_trace_config *config = &kiln_trace_settings;
    return config->event_room < config->size ? config->event_room : config->size;
}

static uint8_t *values(void) {
    return kiln_trace_settings.buffer + kiln_trace_settings.workspace + event_room();
}

void kiln_block_begin(int32_t bundled_index, bool with_values) {
    memset(&block, 0, sizeof block);
    block.is_open = true;
    block.has_values = with_values;
    block.header.bundled_index = bundled_index;
}

bool kiln_block_is_open(void) {
    return block.is_open;
}

bool kiln_block_has_values(void) {
    return block.is_open && block.has_values;
}

bool kiln_block_selects(const char *name) {
    for (const char *const *start = kiln_trace_settings.names; kiln_block_has_values() && *start; ++start) {
        if (strncmp(name ? name : "", *start, strlen(*start)) == 0) {
            return true;
        }
    }
    return false;
}

bool kiln_block_reserve(size_t event_bytes, size_t value_bytes) {
    if (!block.is_open) {
        return false;
    }
    block.events_needed += event_bytes;
    block.values_needed += value_bytes;
    if (event_bytes > event_room() - block.events_used ||
        value_bytes > kiln_trace_settings.size - event_room() - block.values_used) {
        ++block.header.lost;
        return false;
    }
    block.events_used += event_bytes;
    block.values_used += value_bytes;
    return true;
}

uint32_t kiln_block_store(const void *data, size_t size) {
    const uint32_t offset = block.header.value_bytes;
    memcpy(values() + offset, data, size);
    block.header.value_bytes += (uint32_t)size;
    return offset;
}

static void print_bytes(checksum *printed, const void *data, size_t size) {
    for (const uint8_t *bytes = data; size;) {
        const size_t length = size < BYTES_IN_A_LINE ? size : BYTES_IN_A_LINE;
        kiln_print("I etdump %u @%u ", blocks_printed, printed->size);
        kiln_print_base64(bytes, length);
        kiln_print(";\n");
        add_to(printed, bytes, length);
        bytes += length;
        size -= length;
    }
}

void kiln_block_end(kiln_block_format format, const void *events, size_t size) {
    block.is_open = false;
    const size_t planned = kiln_trace_settings.event_room;
    block.header.format = format;
    block.header.program = program_checksum;
    block.header.event_bytes = (uint32_t)size;
    block.header.size_needed =
        (uint32_t)((block.events_needed > planned ? block.events_needed : planned) + block.values_needed);

    checksum printed = {.sum = 1};
    print_bytes(&printed, &block.header, sizeof block.header);
    print_bytes(&printed, events, size);
    print_bytes(&printed, values(), block.header.value_bytes);
    kiln_print("I etdump %u end %u %x;\n", blocks_printed++, printed.size, value_of(&printed));
}

void kiln_trace_finish(void) {
    kiln_print("I etdump %u done;\n", blocks_printed);
}

void kiln_trace_npu(const kiln_config *config, uint64_t start, uint32_t commands, uint32_t weights, uint32_t scratch) {
    const uint32_t metadata[] = {commands, weights, scratch};
    kiln_trace_span(KILN_NPU_EVENT, KILN_NO_ID, start, metadata, sizeof metadata);
    kiln_trace_allocation(KILN_SCRATCH, scratch);
    if (config->fast_scratch_size) {
        kiln_trace_allocation(KILN_FAST_SCRATCH, config->fast_scratch_size);
    }
}
