/* The block that is being recorded: what lite's recorder and the adapter to ETDumpGen share. */
#ifndef KILN_BLOCK_H
#define KILN_BLOCK_H

#include "trace/trace.h"

#define KILN_KERNEL_PREFIX "native_call_"

/* The buffer holds the workspace, the events and the values, in that order. The build generates this. */
typedef struct {
    uint8_t *buffer;
    size_t workspace;         /* what ETDumpGen needs for itself */
    size_t size;              /* of the rest */
    size_t event_room;        /* which values leave alone */
    const char *const *names; /* values are kept if their name starts with one of these; ends with null */
    bool program_is_placed;
} kiln_trace_config;

extern const kiln_trace_config kiln_trace_settings;

typedef enum {
    KILN_LITE_RECORDS = 1,
    KILN_ETDUMP_FLATBUFFER = 2,
} kiln_block_format;

/* Numbered as ETDumpGen numbers them. */
typedef enum {
    KILN_ARENA = 1,
    KILN_SCRATCH,
    KILN_FAST_SCRATCH,
} kiln_allocator;

#define KILN_ALLOCATOR_NAMES "arena", "scratch", "fast scratch"

void kiln_block_begin(int32_t bundled_index, bool with_values);
bool kiln_block_is_open(void);
bool kiln_block_has_values(void);
bool kiln_block_selects(const char *name);

/* Room for one event and its tensors' bytes, or false if either is short. That is counted, for the host to report. */
bool kiln_block_reserve(size_t event_bytes, size_t value_bytes);
/* Into room that was reserved. Returns the offset among the values. */
uint32_t kiln_block_store(const void *data, size_t size);

void kiln_block_end(kiln_block_format format, const void *events, size_t size);

/* Each recorder has its own. */
void kiln_trace_allocation(kiln_allocator allocator, size_t size);

#endif
