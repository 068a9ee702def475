/* An LSTM with int16 cells. A gate has 12 bits of fraction before its activation, and 15 after it. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_sums.h"

enum {
    INPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    OUTPUT_GATE
};

enum {
    BLOCK = 16, /* units whose gates are on the stack at once */
    GATE_BITS = 12,
    LAST_ENTRY = 255,
    ONE_HALF = 1 << 30, /* as a multiplier */
};

typedef int16_t gate_block[KILN_INT8_GATES][BLOCK];

static int32_t saturated(int32_t value) {
    return kiln_clamp32(value, INT16_MIN, INT16_MAX);
}

/* The position and the result have `bits` of fraction. Below zero, the result is the complement of that above. */
static int32_t interpolated(const int16_t *table, int32_t position, int32_t bits, int32_t beyond) {
    const int32_t magnitude = position < 0 ? -position : position, index = magnitude >> bits, one = 1 << bits;
    const int32_t rise = index < LAST_ENTRY
                             ? table[index] * one + (magnitude & (one - 1)) * (table[index + 1] - table[index])
                             : beyond * one;
    return position < 0 ? ~rise : rise;
}

static int32_t sigmoid_of(const int16_t *table, int32_t gate) {
    return ((1 << 24) + interpolated(table, 3 * gate, 9, INT16_MAX - 1) + (1 << 9)) >> 10;
}

/* It is 2 * sigmoid(2 * x) - 1. */
static int32_t tanh_of(const int16_t *table, int32_t x, int32_t fraction_bits) {
    const int32_t position = (x * (3 << GATE_BITS) + (1 << fraction_bits >> 1)) >> fraction_bits;
    return (interpolated(table, position, 8, INT16_MAX) + (1 << 7)) >> 8;
}

static void add_share(gate_block gates, const kiln_int8_gates *from, const int8_t *operand, int32_t units,
                      int32_t first, int32_t count) {
    int32_t sums[BLOCK];
    for (int32_t gate = 0, row = first; gate < KILN_INT8_GATES; ++gate, row += units) {
        const kiln_int8_rows rows = {from->weights + row * from->depth, count, from->depth, from->depth};
        kiln_int8_dots(sums, kiln_int8_biases_from(from->biases, row), operand, from->zero_point, &rows);
        for (int32_t i = 0; i < count; ++i) {
            const int32_t share = saturated(kiln_int8_scaled(sums[i], from->multipliers[gate], from->shifts[gate]));
            gates[gate][i] = (int16_t)saturated(gates[gate][i] + share);
        }
    }
}

/* Updates the cell, and returns the unit's hidden state. */
static int8_t advance_unit(const kiln_int8_recurrence *layer, gate_block gates, int32_t i, int8_t *cell_bytes) {
    const int16_t *table = layer->sigmoid;
    const int32_t before = cell_bytes[1] * 256 + (uint8_t)cell_bytes[0];
    const int32_t news = sigmoid_of(table, gates[INPUT_GATE][i]) * tanh_of(table, gates[CELL_GATE][i], GATE_BITS);
    const int32_t kept = kiln_int8_scaled(sigmoid_of(table, gates[FORGET_GATE][i]) * before, ONE_HALF, -14);
    const int32_t admitted = kiln_int8_scaled(news, ONE_HALF, layer->cell_bits - 29);
    const int32_t cell = kiln_clamp32(saturated(kept + admitted), -layer->cell_limit, layer->cell_limit);
    cell_bytes[0] = (int8_t)cell, cell_bytes[1] = (int8_t)(cell >> 8);

    const int32_t emitted = sigmoid_of(table, gates[OUTPUT_GATE][i]) * tanh_of(table, cell, layer->cell_bits);
    const kiln_int8_levels levels = {layer->recurrent.zero_point, INT8_MIN, INT8_MAX};
    return kiln_int8_level(kiln_int8_scaled(emitted, layer->hidden_scale.multiplier, layer->hidden_scale.shift),
                           levels);
}

static void advance(const kiln_int8_recurrence *layer, int8_t *out, int8_t *cells, const int8_t *input,
                    const int8_t *hidden) {
    for (int32_t first = 0; first < layer->units; first += BLOCK) {
        const int32_t count = kiln_min32(layer->units - first, BLOCK);
        gate_block gates = {{0}};
        add_share(gates, &layer->input, input, layer->units, first, count);
        add_share(gates, &layer->recurrent, hidden, layer->units, first, count);
        for (int32_t i = 0; i < count; ++i) {
            out[first + i] = advance_unit(layer, gates, i, cells + 2 * (first + i));
        }
    }
}

void kiln_int8_lstm(const kiln_int8_recurrence *layer, int8_t *out, const int8_t *sequences, const int8_t *hidden,
                    const int8_t *cells) {
    const int32_t units = layer->units;
    for (int32_t batch = 0; batch < layer->batches; ++batch) {
        int8_t *const new_cells = out;
        while (out != new_cells + 2 * units) {
            *out++ = *cells++;
        }
        const int8_t *previous = hidden + batch * units;
        for (int32_t step = 0; step < layer->steps; ++step, sequences += layer->input.depth, out += units) {
            advance(layer, out, new_cells, sequences, previous);
            previous = out;
        }
    }
}
