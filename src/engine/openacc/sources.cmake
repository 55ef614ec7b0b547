include(CheckCXXSourceCompiles)
include(CMakeDependentOption)
cmake_dependent_option(SNAPFIT_OPENACC "Build the openacc engine if the compiler can offload" ON
  "SNAPFIT_HAS_CUDA;NOT SKBUILD" OFF)

set(openacc_flags -fopenacc -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_75 -foffload-options=-lm
  -fcf-protection=none -fno-stack-protector -fno-sanitize=all)

function(snapfit_check_offloading)
  list(JOIN openacc_flags " " CMAKE_REQUIRED_FLAGS)
  string(APPEND CMAKE_REQUIRED_FLAGS " -fPIC -shared")
  # A failure is not remembered, so that installing the offload compiler later is noticed.
  if(NOT SNAPFIT_CAN_OFFLOAD)
    unset(SNAPFIT_CAN_OFFLOAD CACHE)
  endif()
  check_cxx_source_compiles("int main() { int one;\n#pragma acc serial copyout(one)\none = 1; return one; }"
    SNAPFIT_CAN_OFFLOAD)
endfunction()

if(SNAPFIT_OPENACC)
  snapfit_check_offloading()
endif()

target_sources(snapfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/backend.cpp)
if(SNAPFIT_OPENACC AND SNAPFIT_CAN_OFFLOAD)
  add_library(snapfit_openacc MODULE ${CMAKE_CURRENT_LIST_DIR}/loops.cpp)
  set_target_properties(snapfit_openacc PROPERTIES
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(snapfit_openacc PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  # A switch that becomes a table would leave that table on the host.
  target_compile_options(snapfit_openacc PRIVATE ${openacc_flags} -O2 -g0 -fno-exceptions -fno-tree-switch-conversion)
  # GCC 12 keeps its table of offloaded functions in a read-only section that the loader must patch.
  target_link_options(snapfit_openacc PRIVATE ${openacc_flags} -O2 -s LINKER:-z,notext)
  snapfit_embed(engine/openacc/loops.so ${CMAKE_CURRENT_BINARY_DIR}/libsnapfit_openacc.so)
  target_sources(snapfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/load.cpp)
else()
  target_sources(snapfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/absent.cpp)
endif()
