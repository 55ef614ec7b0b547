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

# The emulator switches stacks in x86-64 assembly, and its kernels use GCC's _Float16.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
    AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(SNAPFIT_CAN_EMULATE ON)
endif()

# Makes the program FOLDER_tests from FOLDER/*_test.cpp. Those named *_gpu_test.cpp also make
# FOLDER_emulated_tests, which runs them on the emulator.
function(snapfit_test_folder folder)
  string(REPLACE "/" "_" name ${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.cpp)
  file(GLOB gpu_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_gpu_test.cpp)
  if(gpu_sources AND SNAPFIT_CAN_EMULATE)
    string(REGEX REPLACE "_tests$" "_emulated_tests" emulated ${name})
    add_library(${name}_objects OBJECT ${gpu_sources})
    target_link_libraries(${name}_objects PRIVATE test_support)
    add_executable(${emulated} $<TARGET_OBJECTS:${name}_objects>)
    target_link_libraries(${emulated} PRIVATE emulator GTest::gtest_main)
    gtest_discover_tests(${emulated} TEST_PREFIX emulated. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
    list(REMOVE_ITEM sources ${gpu_sources})
    list(APPEND sources $<TARGET_OBJECTS:${name}_objects>)
  endif()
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
