/* What ExecuTorch and the libraries under it ask of a board. The host's defaults need no help. */
#include <cerrno>

#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>

#include "adapter/adapter.h"

void kiln::start_platform() {
    executorch::runtime::runtime_init();
}

#ifdef KILN_BARE_METAL
extern "C" {
#include "platform/platform.h"
#include "runner/clock.h"
#include "runner/print.h"

/* C++ registers destructors under it. The start-up files that define it are not linked. */
void *__dso_handle;

void et_pal_init(void) {
}

void et_pal_abort(void) {
    kiln_print("E ExecuTorch gave up\n");
    kiln_exit(1);
}

et_timestamp_t et_pal_current_ticks(void) {
    KILN_IF_TRACED(return kiln_clock());
    return 0;
}

et_tick_ratio_t et_pal_ticks_to_ns_multiplier(void) {
    return {1, 1};
}

void et_pal_emit_log_message(et_timestamp_t, et_pal_log_level_t level, const char *file, const char *, size_t line,
                             const char *message, size_t) {
    kiln_print("%s %s:%u: %s\n", level == kError || level == kFatal ? "E" : "I", file, (uint32_t)line, message);
}

void *et_pal_allocate(size_t) {
    return nullptr;
}

void et_pal_free(void *) {
}

/* The C library formats floats on a heap. */
void *_sbrk(ptrdiff_t size) {
    alignas(8) static char heap[4096];
    static size_t used;
    const size_t start = used;
    if (start + size > sizeof heap) {
        return reinterpret_cast<void *>(-1);
    }
    used += size;
    return heap + start;
}

#ifdef KILN_TRACE
/* ETDumpGen refers to it and, having a static buffer, never calls it. Some builds of newlib lack it. */
__attribute__((weak)) int posix_memalign(void **, size_t, size_t) {
    return ENOMEM;
}
#endif

void *sbrk(ptrdiff_t size) __attribute__((alias("_sbrk")));
}
#endif
