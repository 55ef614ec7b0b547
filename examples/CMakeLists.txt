add_executable(example_arrays arrays.cpp)
target_link_libraries(example_arrays PRIVATE snapfit::snapfit)

add_test(NAME example_arrays COMMAND example_arrays)
set_tests_properties(example_arrays PROPERTIES PASS_REGULAR_EXPRESSION "accuracy (0\\.9[5-9][0-9]*|1)\ninside\noutside\n")
