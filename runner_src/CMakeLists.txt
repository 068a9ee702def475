# libkiln.a: everything in the firmware that does not depend on the model. All models for one board share it, and the
# linker takes only the members that a model uses. Without KILN_CPU, it is built for the host.
#   KILN_UART_BASE, KILN_NPU_BASE, KILN_NPU_IRQ  from the board file, if it has them
#   KILN_EXECUTORCH                              to have ExecuTorch's runtime in place of lite

cmake_minimum_required(VERSION 3.24)
include(options.cmake)
project(kiln LANGUAGES C)

file(GLOB kernels kernels/*.c)
add_library(kiln STATIC
  ${kernels}
  runner/bundle.c
  runner/print.c
  runner/runner.c
  runtime/cache.c
  runtime/call.c
  runtime/copy.c
  runtime/direct.c
  runtime/ethosu_delegate.c
  runtime/flatbuffer.c
  runtime/npu_job.c
)
target_compile_options(kiln PRIVATE "$<$<COMPILE_LANGUAGE:C>:-Werror>")

if(KILN_EXECUTORCH)
  include(adapter/executorch.cmake)
  target_sources(kiln PRIVATE
    adapter/arguments.cpp adapter/backends.cpp adapter/method.cpp adapter/operators.cpp adapter/platform.cpp
  )
  target_link_libraries(kiln PRIVATE kiln_executorch)
else()
  target_sources(kiln PRIVATE
    runtime/any_program.c
    runtime/arguments.c
    runtime/method.c
    runtime/rare_arguments.c
    runtime/state.c
    runtime/values.c
  )
endif()

if(KILN_TRACE AND KILN_EXECUTORCH)
  target_sources(kiln PRIVATE trace/block.c adapter/trace.cpp)
elseif(KILN_TRACE)
  target_sources(kiln PRIVATE trace/block.c trace/lite.c trace/records.c)
endif()

if(KILN_CPU)
  target_sources(kiln PRIVATE
    platform/caches.c
    platform/clock.c
    platform/console.c
    platform/fault.c
    platform/startup.c
  )
  target_compile_definitions(kiln PRIVATE $<$<BOOL:${KILN_UART_BASE}>:KILN_UART_BASE=${KILN_UART_BASE}u>)
  if(DEFINED KILN_NPU_BASE)
    target_sources(kiln PRIVATE driver/ethosu_counters.c driver/ethosu_driver.c platform/npu.c platform/timing_adapter.c)
    target_compile_definitions(kiln PRIVATE KILN_NPU_BASE=${KILN_NPU_BASE}u KILN_NPU_IRQ=${KILN_NPU_IRQ})
  endif()
else()
  target_sources(kiln PRIVATE host/clock.c host/main.c host/remote.c)
endif()

if(KILN_CPU AND CMAKE_BUILD_TYPE MATCHES "^(Address|Undefined)Sanitizer$")
  string(TOLOWER "sanitizers/${CMAKE_MATCH_1}.c" sanitizer)
  target_sources(kiln PRIVATE ${sanitizer})
  # A check must not check itself, and neither must the console that it reports on.
  set_source_files_properties(${sanitizer} platform/console.c runner/print.c PROPERTIES COMPILE_OPTIONS
    "--param=asan-instrument-reads=0;--param=asan-instrument-writes=0;--param=asan-stack=0;--param=asan-globals=0"
  )
endif()
