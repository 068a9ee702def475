/* Load a program, run its bundled test cases and the loader's inputs, and report on the console. */
#ifndef KILN_RUNNER_H
#define KILN_RUNNER_H

#include "runtime/lite.h"

/* Whatever loads the firmware can put this at the symbol kiln_inputs, followed by the bytes of each input of each
 * call. Without it, a program that has no test cases runs once, on zeros. */
typedef struct {
    char magic[8];
    uint32_t calls;
    uint32_t program_size;  /* 0 if the loader does not know it */
    uint32_t print_outputs; /* 0 if the loader reads them from memory */
    uint32_t iterations;    /* of the first call, timed. Only the second magic has this field */
} kiln_request;

#define KILN_REQUEST_MAGIC "KILNINP1"
#define KILN_BENCHMARK_MAGIC "KILNINP2"

typedef struct {
    kiln_config config; /* its program may be a bundle, and its size is only an upper bound */
    const uint8_t *request;
    const uint8_t *request_limit;
    uint32_t iterations; /* to time if there is no request */
    void (*pause)(void); /* after each call's report, while its outputs are in memory; may be null */
    double atol;         /* for a bundle's expected outputs */
    double rtol;
    bool (*start_npu)(void); /* both null if nothing runs on an NPU */
    void (*report_npu)(void);
} kiln_runner;

/* A method's `instruction`, if generated code stands in for lite. */
#define KILN_NO_INSTRUCTION UINT32_MAX

extern const kiln_kernel kiln_kernel_table[];

/* Returns the exit status. */
int kiln_run(const kiln_runner *runner);

#endif
