#include <stdio.h>

#include "digits.h"

/* Draw a digit of your own: # is ink, and + is half as dark. */
/* clang-format off */
static const char picture[8][9] = {
    "  #####+",
    "     ## ",
    "    +#+ ",
    "  ##### ",
    "  +##+  ",
    "   ##   ",
    "  +#+   ",
    "  ##    ",
};
/* clang-format on */

int main(void) {
    if (!digits_init()) {
        printf("error: %s\n", digits_error());
        return 1;
    }

    float *pixels = digits_input0();
    for (unsigned i = 0; i < DIGITS_INPUT0_ELEMENTS; ++i) {
        const char ink = picture[i / 8][i % 8];
        pixels[i] = ink == '#' ? 1.0f : ink == '+' ? 0.5f : 0.0f;
    }

    if (!digits_run()) {
        printf("error: %s\n", digits_error());
        return 1;
    }

    const float *scores = digits_output0();
    unsigned best = 0;
    for (unsigned digit = 1; digit < DIGITS_OUTPUT0_ELEMENTS; ++digit) {
        if (scores[digit] > scores[best]) {
            best = digit;
        }
    }
    printf("the picture shows a %u\n", best);
    return 0;
}
