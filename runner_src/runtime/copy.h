/* A memcpy for large blocks. newlib-nano's own moves one byte at a time. */
#ifndef KILN_COPY_H
#define KILN_COPY_H

#include <stddef.h>

/* At any alignment. The blocks may be the same, but must not overlap otherwise. */
void kiln_copy(void *to, const void *from, size_t bytes);

#endif
