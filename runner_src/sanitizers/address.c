/* What -fsanitize=kernel-address calls before each access. The first finding ends the run.
 *
 * A shadow of the whole address space would take 512 MiB. So only the stack has one, which compiled code keeps at
 * KILN_SHADOW_OFFSET + address / 8. Static variables are looked up in the lists that their files register. */
#include <stddef.h>

#include "platform/platform.h"

enum {
    GRANULE = 8,
    MAX_FILES = 128,
    REMEMBERED = 8,
};

typedef struct {
    uintptr_t start;
    size_t size;
    size_t size_with_red_zone;
    const char *name;
    uintptr_t unused[4];
} variable;

extern char kiln_stack_limit[], kiln_stack_top[];

void *__real_memcpy(void *to, const void *from, size_t size);
void *__real_memmove(void *to, const void *from, size_t size);
void *__real_memset(void *to, int value, size_t size);

static struct {
    const variable *variables;
    size_t count;
} files[MAX_FILES];
static size_t file_count;

/* Spans that hold no red zone, so that a loop does not search the lists for each element. */
static struct {
    uintptr_t start, end;
} remembered[REMEMBERED];
static size_t next_to_forget;

static bool checking;

static int8_t *shadow_of(uintptr_t address) {
    return (int8_t *)(address / GRANULE + KILN_SHADOW_OFFSET);
}

static void report(const char *access, uintptr_t address, size_t size, const char *place, const char *name, void *pc) {
    checking = false;
    kiln_print("\nE AddressSanitizer: a %s of %u bytes at 0x%x is %s%s, from PC=0x%x\n", access, (uint32_t)size,
               (uint32_t)address, place, name, (uint32_t)(uintptr_t)pc & ~1u);
    kiln_exit(1);
}

static void check_stack(const char *access, uintptr_t address, size_t size, void *pc) {
    for (uintptr_t byte = address; byte < address + size; ++byte) {
        const int8_t usable = *shadow_of(byte); /* 0 for the whole granule, negative for none of it */
        if (usable && (int8_t)(byte % GRANULE) >= usable) {
            report(access, address, size, "outside any variable on the stack", "", pc);
        }
    }
}

static void check_statics(const char *access, uintptr_t address, size_t size, void *pc) {
    for (size_t index = 0; index < REMEMBERED; ++index) {
        if (remembered[index].start <= address && address + size <= remembered[index].end) {
            return;
        }
    }
    uintptr_t start = 0, end = UINTPTR_MAX;
    for (size_t file = 0; file < file_count; ++file) {
        for (const variable *v = files[file].variables; v < files[file].variables + files[file].count; ++v) {
            const uintptr_t zone = v->start + v->size, zone_end = v->start + v->size_with_red_zone;
            if (zone_end <= address) {
                start = zone_end > start ? zone_end : start;
            } else if (address + size <= zone) {
                end = zone < end ? zone : end;
            } else {
                report(access, address, size, "past the end of ", v->name, pc);
            }
        }
    }
    remembered[next_to_forget].start = start;
    remembered[next_to_forget].end = end;
    next_to_forget = (next_to_forget + 1) % REMEMBERED;
}

static void check(const char *access, const void *pointer, size_t size, void *pc) {
    const uintptr_t address = (uintptr_t)pointer;
    if (checking && size) {
        const bool on_stack = (uintptr_t)kiln_stack_limit <= address && address < (uintptr_t)kiln_stack_top;
        (on_stack ? check_stack : check_statics)(access, address, size, pc);
    }
}

#define READ(pointer, size) check("read", pointer, size, __builtin_return_address(0))
#define WRITE(pointer, size) check("write", pointer, size, __builtin_return_address(0))

#define CHECKS(suffix, parameters, size)                                                                               \
    void __asan_load##suffix##_noabort parameters {                                                                    \
        READ(pointer, size);                                                                                           \
    }                                                                                                                  \
    void __asan_store##suffix##_noabort parameters {                                                                   \
        WRITE(pointer, size);                                                                                          \
    }

CHECKS(1, (void *pointer), 1)
CHECKS(2, (void *pointer), 2)
CHECKS(4, (void *pointer), 4)
CHECKS(8, (void *pointer), 8)
CHECKS(16, (void *pointer), 16)
CHECKS(N, (void *pointer, ptrdiff_t size), (size_t)size)

/* The C library is not instrumented, so the linker sends these calls here. */

void *__wrap_memcpy(void *to, const void *from, size_t size) {
    READ(from, size);
    WRITE(to, size);
    return __real_memcpy(to, from, size);
}

void *__wrap_memmove(void *to, const void *from, size_t size) {
    READ(from, size);
    WRITE(to, size);
    return __real_memmove(to, from, size);
}

void *__wrap_memset(void *to, int value, size_t size) {
    WRITE(to, size);
    return __real_memset(to, value, size);
}

/* Each instrumented file has a constructor that calls this. */
void __asan_register_globals(void *variables, ptrdiff_t count) {
    if (file_count == MAX_FILES) {
        kiln_print("E AddressSanitizer: more than %u files have static variables\n", (uint32_t)MAX_FILES);
        kiln_exit(1);
    }
    files[file_count].variables = variables;
    files[file_count++].count = (size_t)count;
}

void __asan_unregister_globals(void *variables, ptrdiff_t count) {
    (void)variables, (void)count;
}

void __asan_handle_no_return(void) {
}

/* After the other constructors, which have a priority. */
static __attribute__((constructor)) void start_checking(void) {
    __real_memset(shadow_of((uintptr_t)kiln_stack_limit), 0, (size_t)(kiln_stack_top - kiln_stack_limit) / GRANULE);
    checking = true;
}
