# The Zephyr module. Not built against Zephyr: its test uses stand-ins for Zephyr's CMake functions.

if(CONFIG_PTEKILN)
  find_package(ptekiln REQUIRED CONFIG PATHS "${CMAKE_CURRENT_LIST_DIR}/../integration" NO_CMAKE_FIND_ROOT_PATH)
endif()

if(CONFIG_PTEKILN AND CONFIG_PTEKILN_MODEL)
  separate_arguments(options UNIX_COMMAND "${CONFIG_PTEKILN_OPTIONS}")
  # zephyr_interface carries the CPU's flags. The linker finds the driver among Zephyr's own libraries.
  ptekiln_add_model(${CONFIG_PTEKILN_NAME}
    MODEL "${CONFIG_PTEKILN_MODEL}"
    TARGET "${CONFIG_PTEKILN_TARGET}"
    SECTIONS "${CONFIG_PTEKILN_SECTIONS}"
    OPTIONS ${options}
    LINK zephyr_interface
    DIRECTORY "${APPLICATION_SOURCE_DIR}"
  )
  add_dependencies(ptekiln_runtime zephyr_generated_headers)
  target_link_libraries(app PRIVATE ${CONFIG_PTEKILN_NAME})
endif()
