/* The Ethos-U55 registers that the driver uses, as indices of 32-bit words. */
#ifndef ETHOSU_REGISTERS_H
#define ETHOSU_REGISTERS_H

enum {
    NPU_ID = 0x00 / 4,
    NPU_STATUS = 0x04 / 4,
    NPU_CMD = 0x08 / 4,
    NPU_RESET = 0x0C / 4,
    NPU_QBASE = 0x10 / 4, /* two words */
    NPU_QREAD = 0x18 / 4,
    NPU_QCONFIG = 0x1C / 4,
    NPU_QSIZE = 0x20 / 4,
    NPU_PROT = 0x24 / 4,
    NPU_CONFIG = 0x28 / 4,
    NPU_REGIONCFG = 0x3C / 4,
    NPU_AXI_LIMIT = 0x40 / 4, /* NPU_AXI_LIMITS words */
    NPU_BASEP = 0x80 / 4,     /* two words for each of NPU_REGIONS */
};

#define NPU_AXI_LIMITS 4
#define NPU_REGIONS 8

#define ID_ARCHITECTURE_MAJOR(id) ((id) >> 28)
#define ID_ARCHITECTURE_MINOR(id) ((id) >> 20 & 0xFFu)

#define STATUS_BUS_FAULT (1u << 2)
#define STATUS_IN_RESET (1u << 3)
#define STATUS_PARSE_ERROR (1u << 4)
#define STATUS_END_REACHED (1u << 5)
#define STATUS_WEIGHT_FAULT (1u << 7)
#define STATUS_ECC_FAULT (1u << 8)
#define STATUS_ANY_FAULT (STATUS_BUS_FAULT | STATUS_PARSE_ERROR | STATUS_WEIGHT_FAULT | STATUS_ECC_FAULT)

#define CMD_START (1u << 0)
#define CMD_CLEAR_IRQ (1u << 1)
#define CMD_CLOCK_AND_POWER (3u << 2)

/* Requested in RESET, and read back from PROT. */
#define ACCESS_PRIVILEGED (1u << 0)
#define ACCESS_NON_SECURE (1u << 1)

#define CONFIG_MACS_AND_STREAM_VERSION 0xFFu
#define CONFIG_PRODUCT (0xFu << 28)
#define CONFIG_PRODUCT_U55 0u

#define REGIONCFG_FIELD(region, port) ((uint32_t)(port) << 2 * (region))

#define AXI_LIMIT_OUTSTANDING(reads, writes) (((reads) - 1u) << 16 | ((writes) - 1u) << 24)

#endif
