# How all of our C is compiled.

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# A fused multiply-add rounds once where the host rounds twice, and the outputs are compared bit for bit.
add_compile_options(-Wall -Wextra -Werror -ffp-contract=off -fno-math-errno)
# Debug information names our sources and the generated ones the same way in every checkout.
add_compile_options("-ffile-prefix-map=${CMAKE_CURRENT_LIST_DIR}=runner_src" "-ffile-prefix-map=${CMAKE_BINARY_DIR}=.")
include_directories("${CMAKE_CURRENT_LIST_DIR}")
