#include "platform/platform.h"

typedef struct {
    uint32_t max_reads;
    uint32_t max_writes;
    uint32_t max_transactions;
    uint32_t read_latency;
    uint32_t write_latency;
    uint32_t pulse_on;
    uint32_t pulse_off;
    uint32_t bandwidth_cap;
    uint32_t counter_control;
    uint32_t counter;
    uint32_t mode;
} timing_adapter;

#define MODE_ENABLED 1u

void kiln_set_timing_adapter(uintptr_t base, const kiln_bus_timing *timing) {
    volatile timing_adapter *adapter = (volatile timing_adapter *)base;
    adapter->max_reads = timing->max_reads;
    adapter->max_writes = timing->max_writes;
    adapter->max_transactions = 0;
    adapter->read_latency = timing->read_latency;
    adapter->write_latency = timing->write_latency;
    adapter->pulse_on = timing->pulse_on;
    adapter->pulse_off = timing->pulse_off;
    adapter->bandwidth_cap = timing->bandwidth_cap;
    adapter->mode = MODE_ENABLED;
}
