# The GNU Arm Embedded toolchain, for bare-metal Cortex-M with newlib-nano.
#   KILN_CPU          the value of -mcpu
#   CMAKE_C_COMPILER  the compiler, if it is not the one on PATH

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)

set(KILN_CPU cortex-m55 CACHE STRING "The value of -mcpu")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES KILN_CPU)
# Nothing links without a linker script, so CMake's own probes must not try.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER arm-none-eabi-gcc)
endif()

set(CMAKE_C_FLAGS_INIT "-mcpu=${KILN_CPU} -mthumb -mfloat-abi=hard -ffunction-sections -fdata-sections")
set(CMAKE_ASM_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_EXE_LINKER_FLAGS_INIT "--specs=nano.specs -nostartfiles -Wl,--gc-sections")
