# The Arm GNU Toolchain, with newlib-nano.

if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER arm-none-eabi-gcc)
endif()
set(KILN_SPECS nano.specs)
include("${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake")
