# firmware.elf: one model's sources, linked with the shared library.
# The binary folder must hold libkiln.a and the files that KILN_SOURCES names, and for a board link.ld.

cmake_minimum_required(VERSION 3.24)
include(../options.cmake)
project(firmware LANGUAGES C ASM)

list(TRANSFORM KILN_SOURCES PREPEND "${CMAKE_BINARY_DIR}/" OUTPUT_VARIABLE sources)
add_executable(firmware.elf ${sources})
target_link_libraries(firmware.elf PRIVATE "${CMAKE_BINARY_DIR}/libkiln.a" m)
if(KILN_EXECUTORCH)
  include(../adapter/executorch.cmake)
  target_link_libraries(firmware.elf PRIVATE kiln_executorch)
  set_target_properties(firmware.elf PROPERTIES LINKER_LANGUAGE CXX)
endif()
target_link_options(firmware.elf PRIVATE LINKER:-Map=firmware.map)
if(KILN_CPU)
  target_link_options(firmware.elf PRIVATE -Tlink.ld)
  set_target_properties(firmware.elf PROPERTIES LINK_DEPENDS "${CMAKE_BINARY_DIR}/link.ld")
endif()
