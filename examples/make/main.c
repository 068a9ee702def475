#include <stdio.h>

#include "ethosu_driver.h"
#include "kws.h"

static struct ethosu_driver driver;

void npu_irq_handler(void) {
    ethosu_irq_handler(&driver);
}

static bool classify(void) {
    kws_input0_t *features = kws_input0();
    for (int index = 0; index < (int)KWS_INPUT0_ELEMENTS; ++index) {
        features[index] = (index % 21 - 10) / 10.0f;
    }
    return kws_run();
}

int main(void) {
    if (ethosu_init(&driver, (void *)0x48102000, NULL, 0, 1, 1) != 0 || !kws_init() || !classify()) {
        printf("E %s\n", driver.error ? driver.error : kws_error());
        return 1;
    }
    const kws_output0_t *scores = kws_output0();
    for (unsigned word = 0; word < KWS_OUTPUT0_ELEMENTS; ++word) {
        printf("score %u: %d millionths\n", word, (int)(scores[word] * 1e6f));
    }
    return 0;
}
