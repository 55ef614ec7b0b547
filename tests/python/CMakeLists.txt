if(NOT SNAPFIT_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE test_ python. name ${name})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python/site;PYTHONDONTWRITEBYTECODE="
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endforeach()
# pytest's status when a whole file is skipped.
set_tests_properties(python.torch python.trainer_torch PROPERTIES SKIP_RETURN_CODE 5)
