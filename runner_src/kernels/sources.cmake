# The CPU kernels, and the parts of the runtime that came with them.
file(GLOB KILN_KERNEL_SOURCES "${CMAKE_CURRENT_LIST_DIR}/*.c")
list(APPEND KILN_KERNEL_SOURCES runtime/copy.c)
target_sources(kiln PRIVATE ${KILN_KERNEL_SOURCES})
