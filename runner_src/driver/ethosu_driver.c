#include "driver/ethosu_driver.h"

#include <string.h>

#include "driver/ethosu_registers.h"

#define WEAK __attribute__((weak))

enum {
    BASE_ALIGNMENT = 16,
    FAST_MEMORY_REGION = 2,
    COMMAND_STREAM = -1,
    RESET_POLLS = 100000,
};

/* A payload is "COP1", then actions. Each starts with a word whose low byte says which. */
enum {
    ACTION_CONFIG = 1, /* the CONFIG and ID that the stream was compiled for follow */
    ACTION_STREAM = 2,
    ACTION_PADDING = 5,
};
#define ACTION_KIND(word) ((word) & 0xFFu)
#define STREAM_WORDS(word) ((word) >> 16 | ((word) & 0xFF00u) << 8)

typedef struct {
    const uint32_t *words;
    uint32_t count;
} command_stream;

static struct ethosu_driver *idle_driver;

static int fail(struct ethosu_driver *drv, const char *error) {
    drv->error = error;
    return -1;
}

static void write_address(volatile uint32_t *pair, uint64_t address) {
    pair[0] = (uint32_t)address;
    pair[1] = (uint32_t)(address >> 32);
}

static void configure_ports(struct ethosu_driver *drv) {
    if (drv->product != PRODUCT_U85) {
        const uint32_t limit =
            drv->product == PRODUCT_U55 ? AXI_LIMIT_OUTSTANDING(32, 16) : AXI_LIMIT_OUTSTANDING(64, 32);
        for (unsigned route = 0; route < NPU_ROUTES; ++route) {
            drv->registers[NPU_AXI_LIMIT + route] = limit;
        }
        return;
    }
    /* So that a route means the same port as on the others. */
    for (unsigned route = 0; route < NPU_ROUTES; ++route) {
        drv->registers[NPU_MEM_ATTR + route] = route >= ETHOSU_PORT_AXI1 ? MEM_ATTR_EXT_PORT : 0;
    }
    drv->registers[NPU_AXI_SRAM] = U85_AXI_OUTSTANDING(12, 16) | U85_AXI_BURSTS_OF_256_BYTES;
    drv->registers[NPU_AXI_EXT] = U85_AXI_OUTSTANDING(64, 32) | U85_AXI_BURSTS_OF_256_BYTES;
}

static int reset(struct ethosu_driver *drv) {
    drv->registers[NPU_RESET] = drv->access;
    for (int polls = 0; drv->registers[NPU_STATUS] & STATUS_IN_RESET; ++polls) {
        if (polls == RESET_POLLS) {
            return fail(drv, "the NPU stays in reset");
        }
    }
    if ((drv->registers[NPU_PROT] & (ACCESS_PRIVILEGED | ACCESS_NON_SECURE)) != drv->access) {
        return fail(drv, "the NPU refuses the security state or privilege");
    }
    drv->registers[NPU_CMD] = 0; /* forbids powering down, which would lose the settings */
    configure_ports(drv);
    return 0;
}

int ethosu_init(struct ethosu_driver *drv, void *const base_address, const void *fast_memory,
                const size_t fast_memory_size, uint32_t secure_enable, uint32_t privilege_enable) {
    *drv = (struct ethosu_driver){
        .registers = base_address,
        .fast_memory = (uintptr_t)fast_memory,
        .fast_memory_size = fast_memory_size,
        .access = (privilege_enable ? ACCESS_PRIVILEGED : 0) | (secure_enable ? 0 : ACCESS_NON_SECURE),
    };
    const uint32_t config = drv->registers[NPU_CONFIG];
    drv->product = CONFIG_PRODUCT(config);
    if (config == 0 || drv->product > PRODUCT_U85) {
        return fail(drv, "there is no Ethos-U at this address");
    }
    if (reset(drv) != 0) {
        return -1;
    }
    idle_driver = drv;
    return 0;
}

struct ethosu_driver *ethosu_reserve_driver(void) {
    struct ethosu_driver *drv = idle_driver;
    idle_driver = NULL;
    return drv;
}

void ethosu_release_driver(struct ethosu_driver *drv) {
    idle_driver = drv;
}

void ethosu_irq_handler(struct ethosu_driver *drv) {
    drv->registers[NPU_CMD] = CMD_CLEAR_IRQ;
    drv->status = drv->registers[NPU_STATUS];
    drv->finished = true;
}

static bool can_run(struct ethosu_driver *drv, uint32_t stream_config, uint32_t stream_id) {
    const uint32_t config = drv->registers[NPU_CONFIG];
    const uint32_t id = drv->registers[NPU_ID];
    return CONFIG_PRODUCT(stream_config) == drv->product &&
           !((config ^ stream_config) & CONFIG_MACS_AND_STREAM_VERSION) &&
           ID_ARCHITECTURE_MAJOR(stream_id) == ID_ARCHITECTURE_MAJOR(id) &&
           ID_ARCHITECTURE_MINOR(stream_id) <= ID_ARCHITECTURE_MINOR(id);
}

static int find_stream(struct ethosu_driver *drv, const void *payload, int size, command_stream *stream) {
    if (size < 4 || (uintptr_t)payload % 4 || memcmp(payload, "COP1", 4) != 0) {
        return fail(drv, "the payload does not start with COP1");
    }
    const uint32_t *word = (const uint32_t *)payload + 1;
    const uint32_t *end = (const uint32_t *)payload + size / 4;
    while (word < end) {
        const uint32_t action = *word++;
        const uint32_t remaining = (uint32_t)(end - word);
        if (ACTION_KIND(action) == ACTION_STREAM && STREAM_WORDS(action) <= remaining) {
            *stream = (command_stream){word, STREAM_WORDS(action)};
            return (uintptr_t)word % BASE_ALIGNMENT ? fail(drv, "the command stream is not aligned") : 0;
        }
        if (ACTION_KIND(action) == ACTION_CONFIG && remaining >= 2) {
            if (!can_run(drv, word[0], word[1])) {
                return fail(drv, "the model was compiled for another NPU");
            }
            word += 2;
        } else if (ACTION_KIND(action) != ACTION_PADDING) {
            break;
        }
    }
    return fail(drv, "the payload holds no whole command stream");
}

static void start(struct ethosu_driver *drv, command_stream stream, const uint64_t *bases, int count) {
    const uint64_t queue = ethosu_address_remap((uintptr_t)stream.words, COMMAND_STREAM);
    write_address(drv->registers + NPU_QBASE, queue);
    drv->registers[NPU_QSIZE] = stream.count * sizeof *stream.words;
    drv->registers[NPU_QCONFIG] = ethosu_config_select(queue, COMMAND_STREAM);
    uint32_t ports = 0;
    for (int region = 0; region < count; ++region) {
        const uint64_t base = ethosu_address_remap(bases[region], region);
        write_address(drv->registers + NPU_BASEP + 2 * region, base);
        ports |= REGIONCFG_FIELD(region, ethosu_config_select(base, region));
    }
    drv->registers[NPU_REGIONCFG] = ports;
    drv->finished = false;
    __asm volatile("dsb" ::: "memory"); /* the inputs must be in memory before the NPU reads them */
    drv->registers[NPU_CMD] = CMD_START;
}

int ethosu_invoke_v3(struct ethosu_driver *drv, const void *custom_data_ptr, const int custom_data_size,
                     uint64_t *const base_addr, const size_t *base_addr_size, const int num_base_addr, void *user_arg) {
    command_stream stream = {0};
    if (find_stream(drv, custom_data_ptr, custom_data_size, &stream) != 0) {
        return -1;
    }
    if (num_base_addr > NPU_REGIONS) {
        return fail(drv, "there are too many regions");
    }
    if (drv->fast_memory && num_base_addr > FAST_MEMORY_REGION) {
        if (base_addr_size[FAST_MEMORY_REGION] > drv->fast_memory_size) {
            return fail(drv, "the fast memory is too small");
        }
        base_addr[FAST_MEMORY_REGION] = drv->fast_memory;
    }
    for (int region = 0; region < num_base_addr; ++region) {
        if (base_addr[region] % BASE_ALIGNMENT) {
            return fail(drv, "a region is not aligned");
        }
    }

    ethosu_flush_dcache(base_addr, base_addr_size, num_base_addr);
    ethosu_inference_begin(drv, user_arg);
    start(drv, stream, base_addr, num_base_addr);
    while (!drv->finished) {
        /* Returning from the interrupt sets the event, so one that comes just before this is not missed. */
        __asm volatile("wfe" ::: "memory");
    }
    ethosu_inference_end(drv, user_arg);
    ethosu_invalidate_dcache(base_addr, base_addr_size, num_base_addr);

    if ((drv->status & (STATUS_END_REACHED | STATUS_ANY_FAULT)) != STATUS_END_REACHED) {
        drv->progress = drv->registers[NPU_QREAD];
        reset(drv); /* nothing else clears a fault */
        return fail(drv, drv->status & STATUS_BUS_FAULT
                             ? "the NPU stopped with a bus fault, as it does for a model of another memory mode"
                             : "the NPU stopped with a fault");
    }
    return 0;
}

WEAK void ethosu_inference_begin(struct ethosu_driver *drv, void *user_arg) {
    (void)drv, (void)user_arg;
}

WEAK void ethosu_inference_end(struct ethosu_driver *drv, void *user_arg) {
    (void)drv, (void)user_arg;
}

WEAK void ethosu_flush_dcache(const uint64_t *base_addr, const size_t *base_addr_size, int num_base_addr) {
    (void)base_addr, (void)base_addr_size, (void)num_base_addr;
}

WEAK void ethosu_invalidate_dcache(const uint64_t *base_addr, const size_t *base_addr_size, int num_base_addr) {
    (void)base_addr, (void)base_addr_size, (void)num_base_addr;
}

WEAK uint64_t ethosu_address_remap(uint64_t address, int index) {
    (void)index;
    return address;
}

/* As Vela assumes for Shared_Sram: the stream and the weights on AXI1, the rest on AXI0. */
WEAK unsigned int ethosu_config_select(uint64_t address, int index) {
    (void)address;
    return index <= 0 ? ETHOSU_PORT_AXI1 : ETHOSU_PORT_AXI0;
}
