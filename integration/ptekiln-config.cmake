# find_package(ptekiln). pip also puts this file under its prefix, where CMake looks if that prefix's bin is on PATH.

find_program(PTEKILN_EXECUTABLE ptekiln HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" NO_CMAKE_FIND_ROOT_PATH)
if(NOT PTEKILN_EXECUTABLE)
  set(ptekiln_FOUND FALSE)
  set(ptekiln_NOT_FOUND_MESSAGE "There is no program ptekiln. Put it on PATH, or set PTEKILN_EXECUTABLE.")
  return()
endif()

execute_process(
  COMMAND "${PTEKILN_EXECUTABLE}" --cmake-dir
  OUTPUT_VARIABLE _ptekiln_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY
)
include("${_ptekiln_dir}/add_model.cmake")
