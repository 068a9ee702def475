# firmware.elf: one model's generated sources, linked with the shared library.
#   KILN_MODEL_DIR      holds model.h, model.S and model.pte
#   KILN_GENERATED_DIR  holds main.c, kernel_table.c and link.ld
#   KILN_LIBRARY        libkiln.a

cmake_minimum_required(VERSION 3.24)
project(firmware LANGUAGES C ASM)
include(../options.cmake)

add_executable(firmware.elf
  "${KILN_GENERATED_DIR}/main.c"
  "${KILN_GENERATED_DIR}/kernel_table.c"
  "${KILN_MODEL_DIR}/model.S"
)
target_include_directories(firmware.elf PRIVATE "${KILN_MODEL_DIR}")
target_link_libraries(firmware.elf PRIVATE "${KILN_LIBRARY}" m)
target_link_options(firmware.elf PRIVATE "-T${KILN_GENERATED_DIR}/link.ld" LINKER:-Map=firmware.map)
