# The Zephyr SDK's compiler, with picolibc.

if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER arm-zephyr-eabi-gcc)
endif()
set(KILN_SPECS picolibc.specs)
include("${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake")
