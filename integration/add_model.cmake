# ptekiln_add_model(<name> MODEL <file> TARGET <npu>
#                   [WEIGHTS <file>] [CALIBRATION <file>...] [SECTIONS <preset or key=name>...] [KERNELS <file>...]
#                   [OPTIONS <variable=value>...] [LINK <target>...] [DIRECTORY <where paths start>])
#
# Adds the static library <name>, with the header <name>.h. ptekiln generates its sources, and this build compiles them.
# All models share the library ptekiln::runtime. ptekiln::driver is an NPU driver, for a tree that has none.
# Under Zephyr's module, TARGET and LINK come from Zephyr.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20)

function(_ptekiln_add_library name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS ON POSITION_INDEPENDENT_CODE OFF INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF
  )
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../runner_src")
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    # The model's numbers were checked without fast maths and fused multiply-adds. LTO would lose .incbin's symbol.
    target_compile_options(${name} PRIVATE
      -fno-fast-math -ffp-contract=off -fno-math-errno -fno-lto -ffunction-sections -fdata-sections -w
      $<$<C_COMPILER_ID:GNU>:-fno-single-precision-constant>
    )
  endif()
endfunction()

function(_ptekiln_add_runtime)
  set(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../runner_src")
  string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${root}")
  file(GLOB sources "${pattern}/runtime/*.c" "${pattern}/kernels/*.c")
  _ptekiln_add_library(ptekiln_runtime ${sources})
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    target_link_libraries(ptekiln_runtime PRIVATE m)
  endif()
  _ptekiln_add_library(ptekiln_driver "${root}/driver/ethosu_driver.c")
  target_include_directories(ptekiln_driver INTERFACE "${root}/driver")
  add_library(ptekiln::runtime ALIAS ptekiln_runtime)
  add_library(ptekiln::driver ALIAS ptekiln_driver)
endfunction()

function(ptekiln_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;TARGET;WEIGHTS;DIRECTORY" "CALIBRATION;SECTIONS;KERNELS;OPTIONS;LINK")
  if(COMMAND _ptekiln_zephyr_arguments)
    _ptekiln_zephyr_arguments()
  endif()
  if(NOT arg_MODEL OR NOT arg_TARGET OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "ptekiln_add_model(${name}) cannot take: ${ARGN}\n"
      "Write it as ptekiln_add_model(kws MODEL kws.py TARGET ethos-u55-128), with any other variable after OPTIONS."
    )
  endif()
  if(NOT TARGET ptekiln_runtime)
    _ptekiln_add_runtime()
  endif()

  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  set(kernels "")
  foreach(file IN LISTS arg_KERNELS)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${arg_DIRECTORY}")
    list(APPEND kernels "${file}")
  endforeach()
  set(variables "")
  foreach(keyword IN ITEMS MODEL TARGET WEIGHTS CALIBRATION SECTIONS KERNELS)
    if(arg_${keyword})
      string(TOLOWER ${keyword} variable)
      list(JOIN arg_${keyword} "," value)
      list(APPEND variables "${variable}=${value}")
    endif()
  endforeach()

  # Dates cannot tell whether a model has changed, so ptekiln decides on every build.
  # A source that comes out the same keeps its date, and is not compiled again.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/ptekiln/${name}")
  set(sources "${folder}/${name}.c" "${folder}/${name}_scratch.c" "${folder}/${name}_pte.c")
  add_custom_target(${name}_sources
    BYPRODUCTS ${sources} "${folder}/${name}.h" "${folder}/${name}.pte" "${folder}/${name}.bin"
    COMMAND "${PTEKILN_EXECUTABLE}" -s "build_dir=${folder}/build" ${variables} ${arg_OPTIONS}
            "library=${name}" compile=0 "output=${folder}"
    WORKING_DIRECTORY "${arg_DIRECTORY}"
    COMMENT "Checking the model ${name} for ${arg_TARGET}"
    USES_TERMINAL VERBATIM
  )

  _ptekiln_add_library(${name} ${sources} ${kernels})
  target_compile_definitions(${name} PRIVATE "KILN_PROGRAM_FOLDER=\"${folder}\"")
  set_target_properties(${name} PROPERTIES PTEKILN_UPDATE "${folder}/${name}.update")
  add_dependencies(${name} ${name}_sources)
  target_include_directories(${name} PUBLIC "${folder}")
  target_link_libraries(${name} PUBLIC ${arg_LINK} PRIVATE ptekiln_runtime)
  target_link_libraries(ptekiln_runtime PRIVATE ${arg_LINK})
  list(FILTER arg_LINK EXCLUDE REGEX "^ptekiln(::|_)driver$")
  target_link_libraries(ptekiln_driver PRIVATE ${arg_LINK})
  if(COMMAND _ptekiln_zephyr_connect)
    _ptekiln_zephyr_connect(${name} "${folder}/${name}.h" "${arg_TARGET}" "${arg_OPTIONS}")
  endif()
endfunction()
