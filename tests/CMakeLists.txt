find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, so optimising their own code only slows the build.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(support/files.cpp PROPERTIES
  COMPILE_DEFINITIONS SNAPFIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC snapfit GTest::gtest)

# Makes the program FOLDER_tests from FOLDER/*_test.cpp.
function(snapfit_test_folder folder)
  string(REPLACE "/" "_" name ${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

# A folder with a CMakeLists.txt builds itself. Any other that holds tests becomes one program.
file(GLOB_RECURSE markers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp CMakeLists.txt)
list(FILTER markers EXCLUDE REGEX "^(CMakeLists.txt|fixtures/)")
list(TRANSFORM markers REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  else()
    snapfit_test_folder(${folder})
  endif()
endforeach()
