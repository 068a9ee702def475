/* On the host, the build serves each delegate call over a socket.
 *
 * A call is a count of buffers, then each one's size and bytes. The reply is the number of leading buffers that were
 * only read, then the new bytes of all the others. Numbers have 64 bits. */
#ifndef KILN_REMOTE_H
#define KILN_REMOTE_H

#include "runtime/call.h"

void kiln_remote_connect(int descriptor);

/* For TOSA and VGF. Its buffers are the payload and the call's tensors. */
bool kiln_remote_delegate(kiln_call *call);

#endif
