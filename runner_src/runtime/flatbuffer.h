/* Read a FlatBuffer in place, trusting nothing in it.
 *
 * A read outside the buffer gives zero and sets `corrupt`, which stays set. Zero means absent or empty everywhere, so
 * a caller can follow a whole path and test `corrupt` once at its end. */
#ifndef KILN_FLATBUFFER_H
#define KILN_FLATBUFFER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data;
    uint32_t size;
    bool corrupt;
} kiln_fb;

typedef struct {
    uint32_t at; /* 0 if absent */
} kiln_fb_table;

/* All of its elements lie inside the buffer. */
typedef struct {
    uint32_t at;
    uint32_t count;
    uint32_t width;
} kiln_fb_vector;

/* A little-endian integer of `width` bytes, at any alignment. */
uint64_t kiln_fb_read(kiln_fb *fb, uint64_t at, uint32_t width);

kiln_fb_table kiln_fb_root(kiln_fb *fb);
uint64_t kiln_fb_scalar(kiln_fb *fb, kiln_fb_table table, unsigned field, uint32_t width);
kiln_fb_table kiln_fb_child(kiln_fb *fb, kiln_fb_table table, unsigned field);
kiln_fb_vector kiln_fb_scalars(kiln_fb *fb, kiln_fb_table table, unsigned field, uint32_t width);
kiln_fb_vector kiln_fb_tables(kiln_fb *fb, kiln_fb_table table, unsigned field);
bool kiln_fb_string_equals(kiln_fb *fb, kiln_fb_table table, unsigned field, const char *text);

uint64_t kiln_fb_scalar_at(kiln_fb *fb, kiln_fb_vector vector, uint32_t index);
kiln_fb_table kiln_fb_table_at(kiln_fb *fb, kiln_fb_vector vector, uint32_t index);

#endif
