/* A library that holds no model, on the host, for the sanitizers.
 *
 * Each image on stdin follows its size. It is offered from a heap block of exactly that size, and then whichever model
 * is loaded runs. A line for each gives the load's status and error, and the run's first output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "net.h"

#define PAGE 4096

void *ethosu_reserve_driver(void) {
    static int driver;
    return &driver;
}

void ethosu_release_driver(void *driver) {
    (void)driver;
}

static void touch(const volatile uint8_t *data, size_t size) {
    if (size) {
        (void)data[0], (void)data[size - 1];
    }
}

/* Computes nothing. It touches both ends of everything that it is given. */
int ethosu_invoke_v3(void *driver, const void *commands, int size, uint64_t *bases, const size_t *sizes, int count,
                     void *user) {
    (void)driver, (void)user;
    touch(commands, (size_t)size);
    for (int region = 0; region < count; ++region) {
        touch((const uint8_t *)(uintptr_t)bases[region], sizes[region]);
    }
    return 0;
}

static void run(void) {
    if (net_input0()) {
        for (unsigned i = 0; i < NET_INPUT0_ELEMENTS; ++i) {
            net_input0()[i] = 1;
        }
    }
    if (net_run()) {
        touch((const uint8_t *)net_output0(), NET_OUTPUT0_SIZE);
        printf("%g\n", (double)net_output0()[0]);
    } else {
        printf("failed\n");
    }
}

static void report(void) {
    printf("%d|%s|", net_status(), net_error());
    run();
}

int main(void) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    memset(mmap((void *)NET_IMAGE_ADDRESS, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0), 0xFF, PAGE); /* erased flash */
    net_load(NET_IMAGE_ADDRESS, PAGE);
    report();
    net_init();
    report();

    void *loaded = NULL;
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
        void *image = malloc(size);
        if (fread(image, 1, size, stdin) != size) {
            return 1;
        }
        const bool is_taken = net_load(image, size);
        free(is_taken ? loaded : image);
        loaded = is_taken ? image : loaded;
        report();
    }
    return 0;
}
