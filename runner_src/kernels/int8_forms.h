/* Which instructions the int8 kernels may use. -DKILN_NO_DSP and -DKILN_NO_HELIUM select plain C, with the same bits.
 */
#ifndef KILN_INT8_FORMS_H
#define KILN_INT8_FORMS_H

#include "runtime/helium.h"

/* Whether a word may lie at any address. By default Clang assumes not, even on a core where it may. So firmware that
 * traps such an access, and is built with Clang, must define this as 0. */
#ifndef KILN_UNALIGNED_WORDS
#if defined(__ARM_FEATURE_UNALIGNED) || (defined(__clang__) && defined(__thumb2__)) || !defined(__arm__)
#define KILN_UNALIGNED_WORDS 1
#else
#define KILN_UNALIGNED_WORDS 0
#endif
#endif

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && KILN_UNALIGNED_WORDS && !defined(KILN_NO_DSP)
#define KILN_DSP 1
#else
#define KILN_DSP 0
#endif

/* For what an inner loop calls, which -Os would leave as calls. */
#define KILN_INLINE static inline __attribute__((always_inline, unused))

/* Has two values in registers at this point. Otherwise GCC does all of an unrolled loop's loads first, and spills. */
#define KILN_SETTLE(a, b) __asm volatile("" : "+r"(a), "+r"(b)::"memory")

/* Begins a function that is all assembly, and gets its job in r0. The hot loops need every register, and a compiler
 * keeps back some, depending on its flags. Such a function has no operands other than constants. */
#define KILN_ASSEMBLY(name, job_type)                                                                                  \
    __attribute__((naked, noinline)) static void name(const job_type *job __attribute__((unused)))

/* Skips as many bytes of the code after it as `reg` says. So an unrolled loop serves any count, with no loop for the
 * rest. The PC reads as 4 bytes ahead, which is past the nop. */
#define KILN_SKIP(reg) "add pc, " reg "\nnop.n\n"

/* The bytes to skip, so that passes through `unrolled` steps add up to `steps`. No steps at all skip the whole pass. */
static inline int kiln_bytes_to_skip(int steps, int unrolled, int step_bytes) {
    return (steps ? unrolled - 1 - (steps - 1) % unrolled : unrolled) * step_bytes;
}

#endif
