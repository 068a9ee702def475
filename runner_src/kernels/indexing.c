/* Operators that read or write where tensors of indices say. Each index is checked as it is used. */
#include "kernels/elements.h"
#include "kernels/kernels.h"

#define MAX_INDICES (KILN_WALK_TENSORS - 2)

typedef enum {
    READ,
    WRITE,
    ADD,
} direction;

/* An element of a dense tensor pairs with the table's element at the same place, moved by each index there. */
typedef struct {
    kiln_tensor table; /* does not move along the axes that the indices stand for */
    kiln_tensor indices[MAX_INDICES];
    size_t sizes[MAX_INDICES], strides[MAX_INDICES]; /* of the axes that they index */
    uint32_t count;
    bool counts_from_end;
} lookup;

static void put(const kiln_tensor *to, ptrdiff_t to_at, const kiln_tensor *from, ptrdiff_t from_at, bool adds) {
    if (!adds) {
        kiln_move_element(to, to_at, from, from_at);
    } else if (kiln_is_real(to)) {
        kiln_set_float(to, to_at, kiln_get_float(to, to_at) + kiln_get_float(from, from_at));
    } else {
        const uint64_t sum = (uint64_t)kiln_get_integer(to, to_at) + (uint64_t)kiln_get_integer(from, from_at);
        kiln_set_integer(to, to_at, (int64_t)sum);
    }
}

static bool transfer(kiln_call *call, const kiln_tensor *dense, const lookup *l, direction way) {
    const kiln_tensor *tensors[KILN_WALK_TENSORS + 1] = {dense, &l->table};
    for (uint32_t k = 0; k < l->count; ++k) {
        tensors[2 + k] = &l->indices[k];
    }
    kiln_walk rows;
    kiln_walk_rows(call, &rows, KILN_ALL_AXES, tensors);
    while (kiln_next(&rows)) {
        ptrdiff_t moves[MAX_INDICES] = {0};
        for (ptrdiff_t i = 0; i < rows.length; ++i) {
            ptrdiff_t at = rows.at[1] + i * rows.step[1];
            for (uint32_t k = 0; k < l->count; at += moves[k++]) {
                if (i && !rows.step[2 + k]) {
                    continue;
                }
                int64_t index = kiln_get_integer(&l->indices[k], rows.at[2 + k] + i * rows.step[2 + k]);
                index += index < 0 && l->counts_from_end ? (int64_t)l->sizes[k] : 0;
                if ((uint64_t)index >= l->sizes[k]) {
                    return kiln_check(call, false, "an index is out of range");
                }
                moves[k] = (ptrdiff_t)((size_t)index * l->strides[k]);
            }
            if (way == READ) {
                kiln_move_element(dense, rows.at[0] + i * rows.step[0], &l->table, at);
            } else {
                put(&l->table, at, dense, rows.at[0] + i * rows.step[0], way == ADD);
            }
        }
    }
    return kiln_ok(call);
}

static void add_index(kiln_call *call, lookup *l, kiln_tensor index, uint32_t axis) {
    kiln_check(call, index.dtype == KILN_INT64 || index.dtype == KILN_INT32, "an index is not an int32 or an int64");
    if (kiln_check(call, l->count < MAX_INDICES, "there are too many tensors of indices")) {
        l->sizes[l->count] = l->table.sizes[axis];
        l->strides[l->count] = l->table.strides[axis];
        l->indices[l->count++] = index;
    }
}

/* Takes the indexed `axes` out of the table, and puts the indices' common shape at `place`. */
static void splice(kiln_call *call, lookup *l, uint32_t axes, uint32_t place) {
    uint32_t rank = 0;
    for (uint32_t axis = KILN_MAX_RANK; axis--;) {
        if (axes & KILN_AXIS(axis)) {
            kiln_remove_axis(&l->table, axis);
        }
    }
    const uint32_t following = l->table.rank - place;
    for (uint32_t k = 0; k < l->count; ++k) {
        rank = l->indices[k].rank > rank ? l->indices[k].rank : rank;
    }
    kiln_insert_axes(call, &l->table, place, rank);
    for (uint32_t k = 0; k < l->count && kiln_ok(call); ++k) {
        kiln_tensor *index = &l->indices[k];
        for (uint32_t axis = 0; axis < index->rank; ++axis) {
            if (index->sizes[axis] != 1) {
                kiln_set_axis(&l->table, place + rank - index->rank + axis, index->sizes[axis], 0);
            }
        }
        kiln_insert_axes(call, index, index->rank, following);
    }
}

static bool read_all(kiln_call *call, const lookup *l) {
    const kiln_tensor out = kiln_result(call);
    return kiln_check_shape(call, &out, &l->table) && transfer(call, &out, l, READ);
}

/* (weight, indices, ...) */
bool kiln_embedding(kiln_call *call) {
    lookup l = {.table = kiln_tensor_argument(call, 0)};
    add_index(call, &l, kiln_tensor_argument(call, 1), 0);
    splice(call, &l, KILN_AXIS(0), 0);
    return read_all(call, &l);
}

/* (self, dim, index) */
bool kiln_index_select(kiln_call *call) {
    lookup l = {.table = kiln_tensor_argument(call, 0)};
    const uint32_t axis = kiln_axis_argument(call, 1, l.table.rank);
    kiln_tensor index = kiln_tensor_argument(call, 2);
    kiln_check(call, index.rank <= 1 && (l.table.rank || index.count == 1), "index_select: the index has a bad shape");
    index.rank = l.table.rank != 0;
    add_index(call, &l, index, axis);
    splice(call, &l, KILN_AXIS(axis), axis);
    return read_all(call, &l);
}

/* The list in argument 1. As in NumPy, the indices' axes stay in place if they are adjacent, and otherwise lead. */
static lookup read_indices(kiln_call *call, kiln_tensor table) {
    lookup l = {.table = table, .counts_from_end = true};
    const uint32_t items = kiln_item_count(call, 1);
    uint32_t axes = 0, place = 0;
    for (uint32_t axis = 0; axis < items && kiln_check(call, items <= table.rank, "too many indices"); ++axis) {
        if (!kiln_item_is_none(call, 1, axis)) {
            place = !axes ? axis : axes & KILN_AXIS(axis - 1) ? place : 0;
            axes |= KILN_AXIS(axis);
            add_index(call, &l, kiln_tensor_item(call, 1, axis), axis);
        }
    }
    splice(call, &l, axes, place);
    return l;
}

/* (self, indices) */
bool kiln_index(kiln_call *call) {
    const lookup l = read_indices(call, kiln_tensor_argument(call, 0));
    return read_all(call, &l);
}

/* x[:, mask] = value, where `first` axes come before the mask's. */
static bool put_masked(kiln_call *call, const kiln_tensor *out, kiln_tensor mask, uint32_t first, bool adds) {
    const kiln_tensor value = kiln_tensor_argument(call, 2);
    kiln_insert_axes(call, &mask, mask.rank, out->rank - first - mask.rank);
    kiln_check(call, value.count == 1, "index_put: a mask takes only one value");
    kiln_walk elements;
    kiln_walk_elements(call, &elements, KILN_ALL_AXES, KILN_TENSORS(out, &mask));
    while (kiln_next(&elements)) {
        if (kiln_get_integer(&mask, elements.at[1])) {
            put(out, elements.at[0], &value, 0, adds);
        }
    }
    return kiln_ok(call);
}

/* (self, indices, values, accumulate) */
bool kiln_index_put(kiln_call *call) {
    const kiln_tensor out = kiln_result(call);
    const bool adds = kiln_int_argument(call, 3);
    const uint32_t items = kiln_item_count(call, 1);
    uint32_t first = 0, given = 0;
    for (uint32_t item = items; item--;) {
        if (!kiln_item_is_none(call, 1, item)) {
            first = item;
            ++given;
        }
    }
    const kiln_tensor mask = kiln_tensor_item(call, 1, first);
    if (!kiln_convert(call)) {
        return false;
    }
    if (given == 1 && mask.dtype == KILN_BOOL) {
        return put_masked(call, &out, mask, first, adds);
    }
    const lookup l = read_indices(call, out);
    kiln_tensor values = kiln_tensor_argument(call, 2);
    while (values.rank > l.table.rank && values.sizes[0] == 1) {
        kiln_remove_axis(&values, 0);
    }
    kiln_expand(call, &values, &l.table);
    return transfer(call, &values, &l, adds ? ADD : WRITE);
}

/* (self, dim, index, ...), where the index has a place for each element that moves. */
static lookup along_axis(kiln_call *call, kiln_tensor table) {
    lookup l = {.table = table};
    const uint32_t axis = kiln_axis_argument(call, 1, table.rank);
    const kiln_tensor index = kiln_tensor_argument(call, 2);
    add_index(call, &l, index, axis);
    kiln_set_axis(&l.table, axis, index.sizes[axis], 0);
    l.table.rank = index.rank;
    for (uint32_t other = 0; other < KILN_MAX_RANK; ++other) {
        kiln_narrow(call, &l.table, other, 0, (int64_t)index.sizes[other]);
    }
    return l;
}

bool kiln_gather(kiln_call *call) {
    const lookup l = along_axis(call, kiln_tensor_argument(call, 0));
    return read_all(call, &l);
}

/* (self, dim, index, src or value) */
static bool scatter(kiln_call *call, direction way) {
    const lookup l = along_axis(call, kiln_result(call));
    kiln_number storage;
    kiln_tensor source = kiln_operand_argument(call, 3, &storage);
    for (uint32_t axis = 0; axis < source.rank; ++axis) {
        kiln_narrow(call, &source, axis, 0, (int64_t)l.table.sizes[axis]);
    }
    source.rank = source.rank < l.table.rank ? source.rank : l.table.rank;
    kiln_expand(call, &source, &l.table);
    return kiln_convert(call) && transfer(call, &source, &l, way);
}

bool kiln_scatter(kiln_call *call) {
    return scatter(call, WRITE);
}

bool kiln_scatter_add(kiln_call *call) {
    return scatter(call, ADD);
}
