# The implementation of runtime.hpp: over the CUDA driver, or one that says that there is none.
if(SNAPFIT_HAS_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
  list(REMOVE_ITEM cuda_sources ${CMAKE_CURRENT_LIST_DIR}/absent.cpp)
  target_sources(snapfit PRIVATE ${cuda_sources})
  set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS "${SNAPFIT_CUDA_INCLUDE_FLAG}")
  set_source_files_properties(engine/gpu/libraries.cpp PROPERTIES
    COMPILE_DEFINITIONS SNAPFIT_CUDA_ROOT="${SNAPFIT_CUDA_ROOT}")

  # All that a kernel compiled at run time may include.
  file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    *.cuh core/*.hpp engine/*_plan.hpp engine/*_arguments.hpp)
  foreach(kernel_source IN LISTS kernel_sources ITEMS model/node.hpp model/fields.hpp)
    snapfit_embed(${kernel_source} ${CMAKE_CURRENT_SOURCE_DIR}/${kernel_source})
  endforeach()
  snapfit_embed(snapfit/kinds.hpp ${PROJECT_SOURCE_DIR}/include/snapfit/kinds.hpp)
  cmake_language(DEFER CALL snapfit_write_embedded_files)
else()
  target_sources(snapfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/absent.cpp)
endif()
