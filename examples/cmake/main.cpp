// The model is built with io=int8, so the application quantizes its inputs, and no kernel is linked.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "kws.h"

static kws_input0_t quantize(float value) {
    return static_cast<kws_input0_t>(
        std::clamp(std::lrint(value * (1 / KWS_INPUT0_SCALE)) + KWS_INPUT0_ZERO_POINT, -128L, 127L));
}

int main() {
    if (kws_init()) {
        std::generate_n(kws_input0(), KWS_INPUT0_ELEMENTS,
                        [i = 0]() mutable { return quantize((i++ % 21 - 10) / 10.f); });
    }
    if (!kws_run()) {
        std::printf("E %s\n", kws_error());
        return 1;
    }
    for (unsigned i = 0; i < KWS_OUTPUT0_ELEMENTS; ++i) {
        const float score = (kws_output0()[i] - KWS_OUTPUT0_ZERO_POINT) * KWS_OUTPUT0_SCALE;
        std::printf("score %u: %d millionths\n", i, static_cast<int>(score * 1e6f));
    }
}
