/* Four levels in one word, at any address. */
#ifndef KILN_INT8_WORDS_H
#define KILN_INT8_WORDS_H

#include <stdint.h>

#include "kernels/int8_forms.h"

#if KILN_UNALIGNED_WORDS && defined(__arm__) && !defined(__ARM_FEATURE_UNALIGNED)

KILN_INLINE uint32_t kiln_load_word(const int8_t *from) {
    uint32_t word;
    __asm("ldr %0, %1" : "=r"(word) : "m"(*(const int8_t (*)[4])from));
    return word;
}

KILN_INLINE void kiln_store_word(int8_t *to, uint32_t word) {
    __asm("str %1, %0" : "=m"(*(int8_t (*)[4])to) : "r"(word));
}

#else

KILN_INLINE uint32_t kiln_load_word(const int8_t *from) {
    uint32_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return word;
}

KILN_INLINE void kiln_store_word(int8_t *to, uint32_t word) {
    __builtin_memcpy(to, &word, sizeof word);
}

#endif

KILN_INLINE uint32_t kiln_in_each_byte(int32_t level) {
    return (uint8_t)level * 0x01010101u;
}

#if KILN_DSP

KILN_INLINE uint32_t kiln_greater_bytes(uint32_t a, uint32_t b) {
    uint32_t result;
    __asm("ssub8 %0, %1, %2\nsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}

KILN_INLINE uint32_t kiln_lesser_bytes(uint32_t a, uint32_t b) {
    uint32_t result;
    __asm("ssub8 %0, %1, %2\nsel %0, %2, %1" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}

#endif

#endif
