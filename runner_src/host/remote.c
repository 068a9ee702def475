#define _POSIX_C_SOURCE 200809L

#include "host/remote.h"

#include <stdio.h>

#include "driver/ethosu_driver.h"

static FILE *calls, *replies;

void kiln_remote_connect(int descriptor) {
    calls = fdopen(descriptor, "wb");
    replies = fdopen(descriptor, "rb");
}

/* An error in sending shows when no reply comes. */
static void send_number(uint64_t number) {
    fwrite(&number, sizeof number, 1, calls);
}

static void send_buffer(const void *data, size_t size) {
    send_number(size);
    if (size) {
        fwrite(data, 1, size, calls);
    }
}

static bool receive(void *data, size_t size) {
    return fflush(calls) == 0 && (!size || fread(data, 1, size, replies) == size);
}

bool kiln_remote_delegate(kiln_call *call) {
    const uint32_t count = call->arguments.count;
    KILN_IF_TRACED(const uint64_t start = kiln_trace_now());
    send_number(1 + (uint64_t)count);
    send_buffer(call->payload.data, call->payload.size);
    for (uint32_t index = 0; index < count; ++index) {
        const kiln_tensor tensor = kiln_tensor_argument(call, index);
        send_buffer(tensor.data, tensor.bytes);
    }
    uint64_t only_read;
    bool answered = !call->method->error && receive(&only_read, sizeof only_read);
    for (uint64_t buffer = answered ? only_read : 0; answered && buffer <= count; ++buffer) {
        const kiln_tensor tensor = kiln_result_argument(call, (uint32_t)buffer - 1);
        answered = receive(tensor.data, tensor.bytes);
    }
#ifdef KILN_TRACE
    if (answered) {
        const uint32_t inputs = (uint32_t)only_read - 1;
        kiln_trace_span("host", KILN_NO_ID, start, &call->payload.size, sizeof call->payload.size);
        kiln_trace_tensors("host", KILN_NO_ID, call, inputs, count - inputs);
    }
#endif
    return kiln_require(call->method, answered, "the delegate gave no answer");
}

/* The NPU's driver. Its buffers are the commands and the regions. */

struct ethosu_driver *ethosu_reserve_driver(void) {
    static struct ethosu_driver driver;
    return &driver;
}

void ethosu_release_driver(struct ethosu_driver *drv) {
    (void)drv;
}

int ethosu_invoke_v3(struct ethosu_driver *drv, const void *custom_data_ptr, const int custom_data_size,
                     uint64_t *const base_addr, const size_t *base_addr_size, const int num_base_addr, void *user_arg) {
    (void)drv, (void)user_arg;
    const uint64_t count = (uint64_t)num_base_addr;
    send_number(1 + count);
    send_buffer(custom_data_ptr, (size_t)custom_data_size);
    for (uint64_t region = 0; region < count; ++region) {
        send_buffer((const void *)(uintptr_t)base_addr[region], base_addr_size[region]);
    }
    uint64_t only_read;
    bool answered = receive(&only_read, sizeof only_read);
    for (uint64_t buffer = answered ? only_read : 0; answered && buffer <= count; ++buffer) {
        answered = receive((void *)(uintptr_t)base_addr[buffer - 1], base_addr_size[buffer - 1]);
    }
    return answered ? 0 : -1;
}
