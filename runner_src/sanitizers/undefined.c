/* What -fsanitize=undefined calls. The first finding ends the run. */
#include "platform/platform.h"

/* Each handler's first argument starts with this. */
typedef struct {
    const char *file;
    uint32_t line;
    uint32_t column;
} source_location;

static __attribute__((noreturn)) void report(const char *finding, const source_location *where) {
    kiln_print("\nE UndefinedBehaviorSanitizer: %s at %s:%u:%u\n", finding, where->file ? where->file : "?",
               where->line, where->column);
    kiln_exit(1);
}

/* GCC knows these names with other parameters, so they are given only to the assembler. */
#define HANDLER(name, finding)                                                                                         \
    void kiln_##name(const source_location *where) __asm("__ubsan_handle_" #name);                                     \
    void kiln_##name(const source_location *where) {                                                                   \
        report(finding, where);                                                                                        \
    }

HANDLER(add_overflow_abort, "signed overflow in an addition")
HANDLER(sub_overflow_abort, "signed overflow in a subtraction")
HANDLER(mul_overflow_abort, "signed overflow in a multiplication")
HANDLER(negate_overflow_abort, "signed overflow in a negation")
HANDLER(divrem_overflow_abort, "a division by zero, or one that overflows")
HANDLER(shift_out_of_bounds_abort, "a shift out of range")
HANDLER(out_of_bounds_abort, "an index out of bounds")
HANDLER(type_mismatch_v1_abort, "a null or misaligned pointer, or an object that is too small")
HANDLER(pointer_overflow_abort, "overflow in pointer arithmetic")
HANDLER(load_invalid_value_abort, "an invalid bool or enum")
HANDLER(vla_bound_not_positive_abort, "an array size that is not positive")
HANDLER(nonnull_arg_abort, "a null argument")
HANDLER(nonnull_return_v1_abort, "a null result")
HANDLER(invalid_builtin_abort, "an invalid argument to a builtin")
HANDLER(builtin_unreachable, "code marked unreachable")
HANDLER(missing_return, "a missing return")
