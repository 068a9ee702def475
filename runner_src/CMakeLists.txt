# libkiln.a: everything in the firmware that does not depend on the model. All models for one board share it, and the
# linker takes only the members that a model uses.
#   KILN_UART_BASE, KILN_NPU_BASE, KILN_NPU_IRQ  from the board file

cmake_minimum_required(VERSION 3.24)
project(kiln LANGUAGES C)
include(options.cmake)

add_library(kiln STATIC
  runtime/ethosu_delegate.c
  runtime/flatbuffer.c
  runtime/method.c
  runtime/values.c
  driver/ethosu_driver.c
  platform/console.c
  platform/fault.c
  platform/npu.c
  platform/startup.c
  runner/runner.c
)
include(kernels/sources.cmake)
target_compile_definitions(kiln PRIVATE
  KILN_UART_BASE=${KILN_UART_BASE}u KILN_NPU_BASE=${KILN_NPU_BASE}u KILN_NPU_IRQ=${KILN_NPU_IRQ}
)
