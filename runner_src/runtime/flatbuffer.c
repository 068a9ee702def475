#include "runtime/flatbuffer.h"

#include <string.h>

enum {
    OFFSET_WIDTH = 4,
    VTABLE_ENTRY_WIDTH = 2,
    VTABLE_HEADER_ENTRIES = 2, /* its own size, and the table's */
};

static bool require(kiln_fb *fb, bool condition) {
    fb->corrupt |= !condition;
    return condition;
}

static bool contains(kiln_fb *fb, uint64_t at, uint64_t size) {
    return require(fb, at <= fb->size && size <= fb->size - at);
}

uint64_t kiln_fb_read(kiln_fb *fb, uint64_t at, uint32_t width) {
    uint64_t value = 0;
    if (contains(fb, at, width)) {
        while (width--) {
            value = value << 8 | fb->data[at + width];
        }
    }
    return value;
}

static uint32_t follow(kiln_fb *fb, uint32_t at) {
    const uint64_t target = at + kiln_fb_read(fb, at, OFFSET_WIDTH);
    return contains(fb, target, OFFSET_WIDTH) ? (uint32_t)target : 0;
}

static uint32_t field_position(kiln_fb *fb, kiln_fb_table table, unsigned field) {
    if (!table.at) {
        return 0;
    }
    const uint64_t vtable = (uint64_t)((int64_t)table.at - (int32_t)kiln_fb_read(fb, table.at, OFFSET_WIDTH));
    const uint32_t entry = (VTABLE_HEADER_ENTRIES + field) * VTABLE_ENTRY_WIDTH;
    if (entry >= kiln_fb_read(fb, vtable, VTABLE_ENTRY_WIDTH)) {
        return 0;
    }
    const uint64_t offset = kiln_fb_read(fb, vtable + entry, VTABLE_ENTRY_WIDTH);
    return offset && contains(fb, table.at + offset, 1) ? (uint32_t)(table.at + offset) : 0;
}

kiln_fb_table kiln_fb_root(kiln_fb *fb) {
    return (kiln_fb_table){follow(fb, 0)};
}

uint64_t kiln_fb_scalar(kiln_fb *fb, kiln_fb_table table, unsigned field, uint32_t width) {
    const uint32_t at = field_position(fb, table, field);
    return at ? kiln_fb_read(fb, at, width) : 0;
}

kiln_fb_table kiln_fb_child(kiln_fb *fb, kiln_fb_table table, unsigned field) {
    const uint32_t at = field_position(fb, table, field);
    return (kiln_fb_table){at ? follow(fb, at) : 0};
}

kiln_fb_vector kiln_fb_scalars(kiln_fb *fb, kiln_fb_table table, unsigned field, uint32_t width) {
    const uint32_t header = kiln_fb_child(fb, table, field).at;
    const uint64_t count = header ? kiln_fb_read(fb, header, OFFSET_WIDTH) : 0;
    if (!count || !contains(fb, header + OFFSET_WIDTH, count * width)) {
        return (kiln_fb_vector){0, 0, width};
    }
    return (kiln_fb_vector){header + OFFSET_WIDTH, (uint32_t)count, width};
}

kiln_fb_vector kiln_fb_tables(kiln_fb *fb, kiln_fb_table table, unsigned field) {
    return kiln_fb_scalars(fb, table, field, OFFSET_WIDTH);
}

bool kiln_fb_string_equals(kiln_fb *fb, kiln_fb_table table, unsigned field, const char *text) {
    const kiln_fb_vector string = kiln_fb_scalars(fb, table, field, 1);
    return string.count == strlen(text) && memcmp(fb->data + string.at, text, string.count) == 0;
}

uint64_t kiln_fb_scalar_at(kiln_fb *fb, kiln_fb_vector vector, uint32_t index) {
    return require(fb, index < vector.count) ? kiln_fb_read(fb, vector.at + index * vector.width, vector.width) : 0;
}

kiln_fb_table kiln_fb_table_at(kiln_fb *fb, kiln_fb_vector vector, uint32_t index) {
    return (kiln_fb_table){require(fb, index < vector.count) ? follow(fb, vector.at + index * OFFSET_WIDTH) : 0};
}
