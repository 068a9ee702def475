/* Lite's events, as compact records from which the host builds the ETDump. profiling/records.py reads them.
 *
 * Each starts with its kind (1 byte), its instruction (4), its id (4) and its name (a length byte, then the text). */
#ifndef KILN_RECORDS_H
#define KILN_RECORDS_H

#include "trace/block.h"

#define KILN_NO_INSTRUCTION (-1)

typedef enum {
    KILN_RECORD_BLOCK,
    KILN_RECORD_ALLOCATOR,
    KILN_RECORD_ALLOCATION,    /* then the size (8); the id is the allocator's */
    KILN_RECORD_SPAN,          /* then the start (8) and the end (8) */
    KILN_RECORD_DELEGATE_SPAN, /* then the same, the metadata's size (4) and its bytes */
    KILN_RECORD_VALUE,         /* then the type (1), and a number (8) or a count (4) of tensors */
    KILN_RECORD_OUTPUT,        /* likewise */
} kiln_record_kind;

/* Numbered as the ETDump's ValueType. A tensor is its dtype (1), rank (1), offset (4), sizes and strides (4 each). */
typedef enum {
    KILN_TYPE_INT = 1,
    KILN_TYPE_BOOL = 2,
    KILN_TYPE_DOUBLE = 4,
    KILN_TYPE_TENSOR = 5,
    KILN_TYPE_TENSOR_LIST = 6,
} kiln_value_type;

typedef struct {
    kiln_record_kind kind;
    int32_t instruction;
    int32_t id;
    const char *name; /* or null */
} kiln_record;

/* Entries `first` onwards of a list of value numbers. */
typedef struct {
    kiln_method *method;
    kiln_fb_vector list;
    uint32_t first;
    uint32_t count;
} kiln_tensor_range;

void kiln_records_begin(const char *name, int32_t bundled_index, bool with_values);
void kiln_records_end(void);

void kiln_record_allocation(kiln_record record, uint64_t size);
void kiln_record_span(kiln_record record, uint64_t start, uint64_t end, const void *metadata, size_t size);
void kiln_record_number(kiln_record record, kiln_value_type type, uint64_t bits);
void kiln_record_tensors(kiln_record record, kiln_value_type type, kiln_tensor_range range);

#endif
