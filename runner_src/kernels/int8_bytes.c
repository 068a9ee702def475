#include "kernels/int8_bytes.h"

#include "kernels/int8_words.h"

#if KILN_HELIUM

void kiln_int8_copy_runs(int8_t *to, const int8_t *from, int32_t length, int32_t count, int32_t to_stride,
                         int32_t from_stride) {
    if (length <= 16) {
        __asm volatile(
            "vctp.8 %[length]\n"
            "dls lr, %[count]\n"
            "1: vpstt\n"
            "vldrbt.8 q0, [%[from]]\n"
            "vstrbt.8 q0, [%[to]]\n"
            "add %[from], %[from_stride]\n"
            "add %[to], %[to_stride]\n"
            "le lr, 1b\n"
            : [to] "+&r"(to), [from] "+&r"(from)
            : [length] "r"(length), [count] "r"(count), [to_stride] "r"(to_stride), [from_stride] "r"(from_stride)
            : "q0", "lr", "memory");
        return;
    }
    const int32_t advance = (length + 15) & ~15;
    __asm volatile("1: dlstp.8 lr, %[length]\n"
                   "2: vldrb.8 q0, [%[from]], #16\n"
                   "vstrb.8 q0, [%[to]], #16\n"
                   "letp lr, 2b\n"
                   "add %[from], %[from_gap]\n"
                   "add %[to], %[to_gap]\n"
                   "subs %[count], #1\n"
                   "bne 1b\n"
                   : [to] "+&r"(to), [from] "+&r"(from), [count] "+&r"(count)
                   : [length] "r"(length), [to_gap] "r"(to_stride - advance), [from_gap] "r"(from_stride - advance)
                   : "q0", "lr", "cc", "memory");
}

void kiln_int8_fill(int8_t *to, int32_t value, int32_t length) {
    __asm volatile("vdup.8 q0, %[value]\n" KILN_HELIUM_LOOP(8, "vstrb.8 q0, [%[to]], #16\n")
                   : [to] "+&r"(to)
                   : [value] "r"(value), [count] "r"(length)
                   : "q0", "lr", "memory");
}

#else

KILN_INLINE void copy_word(int8_t *to, const int8_t *from) {
    kiln_store_word(to, kiln_load_word(from));
}

/* What is left after blocks of 16 bytes is short, so there the inner loop is the one over the runs. */
void kiln_int8_copy_runs(int8_t *to, const int8_t *from, int32_t length, int32_t count, int32_t to_stride,
                         int32_t from_stride) {
    int32_t done = 0;
#if KILN_UNALIGNED_WORDS
    if (length >= 16) {
        done = length & ~15;
        for (int32_t run = 0; run < count; ++run) {
            int8_t *target = to + run * to_stride;
            const int8_t *source = from + run * from_stride, *const end = source + done;
            do {
                copy_word(target, source);
                copy_word(target + 4, source + 4);
                copy_word(target + 8, source + 8);
                copy_word(target + 12, source + 12);
                target += 16, source += 16;
            } while (source != end);
        }
    }
    for (; length - done >= 4; done += 4) {
        for (int32_t run = count, target = done, source = done; run--; target += to_stride, source += from_stride) {
            copy_word(to + target, from + source);
        }
    }
#endif
    for (; done < length; ++done) {
        for (int32_t run = count, target = done, source = done; run--; target += to_stride, source += from_stride) {
            to[target] = from[source];
        }
    }
}

void kiln_int8_fill(int8_t *to, int32_t value, int32_t length) {
#if KILN_UNALIGNED_WORDS
    for (const uint32_t word = kiln_in_each_byte(value); length >= 8; length -= 8, to += 8) {
        kiln_store_word(to, word);
        kiln_store_word(to + 4, word);
    }
#endif
    while (length--) {
        *to++ = (int8_t)value;
    }
}

#endif
