/* Whether to use Helium (MVE). -DKILN_NO_HELIUM selects the scalar code, which gives the same bits.
 *
 * The loops are assembly: GCC 12 makes no tail-predicated loop from intrinsics, and is slow to read their header. */
#ifndef KILN_HELIUM_H
#define KILN_HELIUM_H

#if defined(__ARM_FEATURE_MVE) && !defined(KILN_NO_HELIUM)
#define KILN_HELIUM 1
#define KILN_HELIUM_FLOAT (__ARM_FEATURE_MVE & 2)
#else
#define KILN_HELIUM 0
#define KILN_HELIUM_FLOAT 0
#endif

/* Repeats `body` over the operand [count] in lanes of `bits`, masking those past the end. It clobbers lr. */
#define KILN_HELIUM_LOOP(bits, body) "wlstp." #bits " lr, %[count], 2f\n1:\n" body "letp lr, 1b\n2:\n"

#endif
