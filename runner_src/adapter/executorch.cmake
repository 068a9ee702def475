# The target kiln_executorch: ExecuTorch's runtime and kernels.
#   KILN_EXECUTORCH  the wheel's package folder for the host, or the user's install prefix for a board

enable_language(CXX)
find_package(executorch CONFIG REQUIRED NAMES executorch ExecuTorch PATHS "${KILN_EXECUTORCH}" NO_DEFAULT_PATH)

add_library(kiln_executorch INTERFACE)
target_compile_features(kiln_executorch INTERFACE cxx_std_17)
if(KILN_CPU)
  # Not the *_ops_lib targets, which register every kernel. The generated source registers the model's.
  foreach(library IN ITEMS executorch portable_kernels quantized_kernels)
    target_link_libraries(kiln_executorch INTERFACE $<TARGET_NAME_IF_EXISTS:${library}>)
  endforeach()
  set(headers "${KILN_EXECUTORCH}/include")
  target_include_directories(kiln_executorch SYSTEM INTERFACE
    "${headers}" "${headers}/executorch/runtime/core/portable_type/c10"
  )
  target_compile_definitions(kiln_executorch INTERFACE C10_USING_CUSTOM_GENERATED_MACROS KILN_BARE_METAL)
  target_compile_options(kiln_executorch INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-Wno-psabi>"
  )
  if(KILN_SPECS STREQUAL "nano.specs")
    target_link_options(kiln_executorch INTERFACE --specs=nosys.specs)
  endif()
  if(KILN_TRACE)
    if(NOT TARGET etdump)
      message(FATAL_ERROR "etdump=1 needs an ExecuTorch built with EXECUTORCH_BUILD_DEVTOOLS and EXECUTORCH_ENABLE_EVENT_TRACER")
    endif()
    target_link_libraries(kiln_executorch INTERFACE etdump $<TARGET_NAME_IF_EXISTS:flatccrt>)
    target_compile_definitions(kiln_executorch INTERFACE ET_EVENT_TRACER_ENABLED)
  endif()
else()
  # Beside the int8 kernels, a file may have others, which need more of runtime/call.h than the adapter has.
  target_compile_options(kiln_executorch INTERFACE -ffunction-sections)
  target_link_options(kiln_executorch INTERFACE LINKER:--gc-sections)
  target_link_libraries(kiln_executorch INTERFACE
    executorch::runtime executorch::kernels_optimized executorch::kernels_quantized
    $<$<BOOL:${KILN_TRACE}>:executorch::etdump>
  )
endif()
