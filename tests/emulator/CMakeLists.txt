# A third implementation of engine/gpu/runtime.hpp. Its objects come before the library in a link, so
# the library's own implementation is never pulled in.
if(NOT SNAPFIT_CAN_EMULATE)
  return()
endif()
add_library(emulator OBJECT compiler.cpp context.cpp fiber.cpp memory.cpp operations.cpp scheduler.cpp stream.cpp)
target_link_libraries(emulator PUBLIC test_support)
# Sanitizers do not follow a change of stack.
target_compile_options(emulator PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)
# Kernels call back into the program.
target_link_options(emulator INTERFACE -rdynamic)
set_source_files_properties(compiler.cpp PROPERTIES COMPILE_DEFINITIONS
  "SNAPFIT_CXX=\"${CMAKE_CXX_COMPILER}\";SNAPFIT_KERNEL_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}/kernels\"")

add_executable(emulator_tests emulator_test.cpp)
target_link_libraries(emulator_tests PRIVATE emulator GTest::gtest_main)
gtest_discover_tests(emulator_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
