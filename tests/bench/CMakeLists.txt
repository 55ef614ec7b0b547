if(NOT SNAPFIT_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME bench.scripts COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(bench.scripts PROPERTIES ENVIRONMENT SNAPFIT_PROGRAM=$<TARGET_FILE:snapfit_cli>)
