#include <stdio.h>

#include "kws.h"
#include "voice.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The two models never run at the same time. */
static uint8_t scratch[MAX(KWS_SCRATCH_SIZE, VOICE_SCRATCH_SIZE)] KWS_SCRATCH_ATTRIBUTES;

static int fail(const char *reason) {
    printf("E %s\n", reason);
    return 1;
}

int main(void) {
    if (!kws_init_with_scratch(scratch, sizeof scratch, NULL, 0)) {
        return fail(kws_error());
    }
    if (!voice_init_with_scratch(scratch, sizeof scratch, NULL, 0)) {
        return fail(voice_error());
    }
    for (int i = 0; i < (int)KWS_INPUT0_ELEMENTS; ++i) {
        kws_input0()[i] = (float)(i % 21 - 10) / 10;
    }
    for (unsigned i = 0; i < VOICE_INPUT0_ELEMENTS; ++i) {
        voice_input0()[i] = kws_input0()[i];
    }
    if (!kws_run() || !voice_run()) {
        return fail(*kws_error() ? kws_error() : voice_error());
    }
    printf("voice: %d%%\n", (int)(voice_output0()[0] * 100));
    for (unsigned i = 0; i < KWS_OUTPUT0_ELEMENTS; ++i) {
        printf("score %u: %d millionths\n", i, (int)(kws_output0()[i] * 1e6f));
    }
    return 0;
}
