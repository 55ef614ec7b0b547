add_executable(example_arrays arrays.cpp)
target_link_libraries(example_arrays PRIVATE snapfit::snapfit)

add_test(NAME example_arrays COMMAND example_arrays)
set_tests_properties(example_arrays PROPERTIES PASS_REGULAR_EXPRESSION "accuracy (0\\.9[5-9][0-9]*|1)\ninside\noutside\n")

add_executable(example_derivatives derivatives.cpp)
target_link_libraries(example_derivatives PRIVATE snapfit::snapfit)

add_test(NAME example_derivatives COMMAND example_derivatives)
set_tests_properties(example_derivatives PROPERTIES PASS_REGULAR_EXPRESSION "slopes (2\\.9|3\\.0)[0-9] and -(1\\.9|2\\.0)[0-9]\n")

add_executable(example_trainer trainer.cpp)
target_link_libraries(example_trainer PRIVATE snapfit::snapfit)

add_test(NAME example_trainer COMMAND example_trainer)
set_tests_properties(example_trainer PROPERTIES PASS_REGULAR_EXPRESSION "rmse 0\\.0[01][0-9]\n")
