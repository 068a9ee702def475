# The CPU kernels, and the parts of the runtime that serve them.
file(GLOB KILN_KERNEL_SOURCES "${CMAKE_CURRENT_LIST_DIR}/*.c")
list(APPEND KILN_KERNEL_SOURCES runtime/arguments.c runtime/copy.c)
target_sources(kiln PRIVATE ${KILN_KERNEL_SOURCES})
