/* Firmware that holds no model. It starts with the one in its first slot, and is then sent two updates. */
#include <math.h>
#include <stdio.h>

#include "bearing.h"

#define NEW_KIND_OF_WEAR 20 /* the bin of its peak */

/* A device would write each download to the slot that is not in use. Here the simulator has put them in place. */
#define FIRST_DOWNLOAD ((const void *)0x70200000u)
#define SECOND_DOWNLOAD ((const void *)0x70300000u)

/* Each model has a scale and a zero point of its own, and may have its input in another place. */
static void listen(void) {
    for (unsigned bin = 0; bin < BEARING_INPUT0_ELEMENTS; ++bin) {
        const float loudness = bin == NEW_KIND_OF_WEAR ? 1.0f : 0.125f;
        bearing_input0()[bin] = (int8_t)(lroundf(loudness / bearing_input0_scale()) + bearing_input0_zero_point());
    }
    if (!bearing_run()) {
        printf("E %s\n", bearing_error());
        return;
    }
    printf("the bearing is %s\n", bearing_output0()[1] > bearing_output0()[0] ? "worn" : "sound");
}

static void update(const void *image) {
    if (bearing_load(image, BEARING_IMAGE_ROOM)) {
        printf("update taken\n");
    } else {
        printf("update refused: %s\n", bearing_error());
    }
}

int main(void) {
    if (!bearing_init()) {
        printf("E %s\n", bearing_error());
        return 1;
    }
    listen();
    update(FIRST_DOWNLOAD);
    listen();
    update(SECOND_DOWNLOAD);
    listen();
    return 0;
}
