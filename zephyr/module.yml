# Not built against Zephyr: its test uses stand-ins for Zephyr's CMake functions.
name: ptekiln
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
