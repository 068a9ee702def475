# How all of our C is compiled. Include it before project().
#   KILN_SHADOW_OFFSET  for an AddressSanitizer build on a board; see sanitizers/address.c
#   KILN_TRACE          to record an ETDump

set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")

# A fused multiply-add rounds once where the host rounds twice, and the outputs are compared bit for bit.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno "$<$<COMPILE_LANGUAGE:C>:-std=c99>")
# Debug information names our sources and the generated ones the same way in every checkout.
add_compile_options("-ffile-prefix-map=${CMAKE_CURRENT_LIST_DIR}=runner_src" "-ffile-prefix-map=${CMAKE_BINARY_DIR}=.")
include_directories("${CMAKE_CURRENT_LIST_DIR}")

if(KILN_TRACE)
  add_compile_definitions(KILN_TRACE)
endif()

# On a board, sanitizers/ stands in for the sanitizers' libraries.
if(CMAKE_BUILD_TYPE STREQUAL "UndefinedSanitizer")
  add_compile_options(-O1 -g -fsanitize=undefined -fno-sanitize-recover=all)
  if(NOT KILN_CPU)
    add_link_options(-fsanitize=undefined)
  endif()
elseif(CMAKE_BUILD_TYPE STREQUAL "AddressSanitizer" AND NOT KILN_CPU)
  add_compile_options(-O1 -g -fsanitize=address)
  add_link_options(-fsanitize=address)
elseif(CMAKE_BUILD_TYPE STREQUAL "AddressSanitizer")
  add_compile_options(
    -O1 -g -fsanitize=kernel-address -fasan-shadow-offset=${KILN_SHADOW_OFFSET} "-fsanitize-sections=.bss.kiln_*"
    --param=asan-stack=1 --param=asan-globals=1 --param=asan-instrumentation-with-call-threshold=0
  )
  add_compile_definitions(KILN_NO_HELIUM KILN_SHADOW_OFFSET=${KILN_SHADOW_OFFSET}u) # vector accesses go unchecked
  add_link_options(LINKER:--wrap=memcpy,--wrap=memmove,--wrap=memset)
endif()
