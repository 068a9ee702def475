"""From a `.pte` to an ELF: the memory plan, the generated sources, CMake, and what the linker made."""
