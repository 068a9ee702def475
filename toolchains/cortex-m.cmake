# What the toolchain files for bare-metal Cortex-M share.
#   KILN_CPU          the value of -mcpu
#   KILN_FLOAT_ABI    the value of -mfloat-abi
#   CMAKE_C_COMPILER  the compiler, if it is not the one on PATH

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)

set(KILN_CPU cortex-m55 CACHE STRING "The value of -mcpu")
set(KILN_FLOAT_ABI hard CACHE STRING "The value of -mfloat-abi")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES KILN_CPU KILN_FLOAT_ABI)
# Nothing links without a linker script, so CMake's own probes must not try.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

set(machine -mcpu=${KILN_CPU})
if(KILN_CPU STREQUAL "cortex-m85" AND DEFINED CMAKE_C_COMPILER_VERSION AND CMAKE_C_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 does not know the Cortex-M85. These give the same instructions, less pointer authentication.
  set(machine -march=armv8.1-m.main+mve.fp+fp.dp -mtune=cortex-m55)
endif()
list(APPEND machine -mthumb -mfloat-abi=${KILN_FLOAT_ABI})

# As options, and not in CMAKE_C_FLAGS, so that setting that adds to them. CMake reads this file more than once.
get_directory_property(options COMPILE_OPTIONS)
if(NOT "-mthumb" IN_LIST options)
  add_compile_options(${machine} --specs=${KILN_SPECS} -ffunction-sections -fdata-sections)
  add_link_options(${machine} --specs=${KILN_SPECS} -nostartfiles LINKER:--gc-sections)
endif()
