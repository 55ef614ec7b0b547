find_package(Threads REQUIRED)
snapfit_find_header(FMT_INCLUDE_DIR fmt/core.h)

add_library(snapfit STATIC)
add_library(snapfit::snapfit ALIAS snapfit)
target_compile_features(snapfit PUBLIC cxx_std_20)
target_include_directories(snapfit
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${FMT_INCLUDE_DIR})
target_link_libraries(snapfit PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Parsing the standard headers is a quarter of the library's compile time. Each source still includes what it uses.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_precompile_headers(snapfit PRIVATE
    <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <optional> <span> <string> <variant> <vector>)
endif()

# For code that runs so seldom that optimising it would only slow the build. The precompiled headers are optimised.
function(snapfit_leave_unoptimised)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Rows are expanded in every step, by loops that -O2 leaves scalar.
set_source_files_properties(core/samples.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)

# A folder with a sources.cmake lists its own sources and libraries there. From any other, every
# .cpp file joins the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE own_lists CONFIGURE_DEPENDS sources.cmake)
foreach(own_list IN LISTS own_lists)
  get_filename_component(folder ${own_list} DIRECTORY)
  file(GLOB listed_there ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${listed_there})
  include(${own_list})
endforeach()
target_sources(snapfit PRIVATE ${sources})
