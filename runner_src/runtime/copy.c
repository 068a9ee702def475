#include "runtime/copy.h"

#include <stdint.h>
#include <string.h>

#include "runtime/helium.h"

void kiln_copy(void *to, const void *from, size_t bytes) {
#if KILN_HELIUM
    __asm volatile(KILN_HELIUM_LOOP(8, "vldrb.8 q0, [%[from]], #16\n"
                                       "vstrb.8 q0, [%[to]], #16\n")
                   : [to] "+r"(to), [from] "+r"(from)
                   : [count] "r"(bytes)
                   : "q0", "lr", "memory");
#else
    uint8_t *target = to;
    const uint8_t *source = from;
    for (uint32_t word; bytes >= sizeof word; bytes -= sizeof word, target += sizeof word, source += sizeof word) {
        memcpy(&word, source, sizeof word); /* one load, at any alignment */
        memcpy(target, &word, sizeof word);
    }
    while (bytes--) {
        *target++ = *source++;
    }
#endif
}
