# firmware.elf: one model's generated sources, linked with the shared library.
# The binary folder must hold main.c, kernel_table.c, link.ld, model.h, model.S, model.pte and libkiln.a.

cmake_minimum_required(VERSION 3.24)
project(firmware LANGUAGES C ASM)
include(../options.cmake)

add_executable(firmware.elf
  "${CMAKE_BINARY_DIR}/main.c"
  "${CMAKE_BINARY_DIR}/kernel_table.c"
  "${CMAKE_BINARY_DIR}/model.S"
)
target_link_libraries(firmware.elf PRIVATE "${CMAKE_BINARY_DIR}/libkiln.a" m)
target_link_options(firmware.elf PRIVATE -Tlink.ld LINKER:-Map=firmware.map)
