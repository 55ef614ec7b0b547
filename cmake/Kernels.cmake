# Finds the CUDA toolkit, and builds kernels into the library. Nothing of CUDA is linked: the driver and
# NVRTC are loaded at run time, so the same program starts on a machine without them.
set(SNAPFIT_CUDA AUTO CACHE STRING "Build the GPU engines: ON, OFF, or AUTO to do so if a toolkit is found")
set_property(CACHE SNAPFIT_CUDA PROPERTY STRINGS AUTO ON OFF)

# Sets `problem` to why there is no usable toolkit, or to nothing.
function(snapfit_find_toolkit problem)
  find_program(SNAPFIT_NVCC nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(NOT SNAPFIT_NVCC)
    set(${problem} "nvcc was not found" PARENT_SCOPE)
    return()
  endif()
  file(REAL_PATH ${SNAPFIT_NVCC} nvcc)
  get_filename_component(root ${nvcc}/../.. ABSOLUTE)
  set(SNAPFIT_CUDA_ROOT ${root} PARENT_SCOPE)
  find_path(SNAPFIT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${root}/include ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  if(NOT SNAPFIT_CUDA_INCLUDE_DIR OR NOT EXISTS ${SNAPFIT_CUDA_INCLUDE_DIR}/nvtx3/nvToolsExt.h)
    set(${problem} "the toolkit in ${root} lacks the headers of NVRTC or NVTX" PARENT_SCOPE)
    return()
  endif()
  # Preprocessing finds both a toolkit older than 12 and a host compiler that it rejects.
  execute_process(COMMAND ${SNAPFIT_NVCC} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} -x cu -E /dev/null
    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE output)
  if(failed)
    set(${problem} "${SNAPFIT_NVCC} cannot compile C++20 with ${CMAKE_CXX_COMPILER}: ${output}" PARENT_SCOPE)
  endif()
endfunction()

set(SNAPFIT_HAS_CUDA OFF)
if(SNAPFIT_CUDA)
  snapfit_find_toolkit(toolkit_problem)
  if(NOT toolkit_problem)
    set(SNAPFIT_HAS_CUDA ON)
  elseif(SNAPFIT_CUDA STREQUAL "AUTO")
    message(STATUS "Building without the GPU engines: ${toolkit_problem}")
  else()
    message(FATAL_ERROR "SNAPFIT_CUDA is on, but ${toolkit_problem}")
  endif()
endif()

# Sets `known` to those of the architectures after it that the toolkit has.
function(snapfit_known_architectures known)
  execute_process(COMMAND ${SNAPFIT_NVCC} --list-gpu-code OUTPUT_VARIABLE listed)
  foreach(architecture IN LISTS ARGN)
    string(REGEX MATCH "^[0-9]+" number ${architecture})
    if(listed MATCHES "sm_${number}\n" AND number GREATER_EQUAL 75)
      list(APPEND found ${architecture})
    else()
      message(STATUS "Building no machine code for sm_${architecture}, which snapfit or the toolkit lacks")
    endif()
  endforeach()
  set(${known} ${found} PARENT_SCOPE)
endfunction()

if(SNAPFIT_HAS_CUDA)
  # These headers must win over another toolkit's among the system's. Naming /usr/include again would break #include_next.
  if(NOT SNAPFIT_CUDA_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set(SNAPFIT_CUDA_INCLUDE_FLAG -isystem${SNAPFIT_CUDA_INCLUDE_DIR})
  endif()

  # Each architecture takes most of a minute, so Blackwell's are only for a machine that has such a card.
  set(usual_architectures 75 80 90a)
  if(NOT SNAPFIT_CUDA_ARCHITECTURES)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cards ERROR_QUIET)
    foreach(major IN ITEMS 10 11 12)
      if(cards MATCHES "(^|\n)${major}[.]")
        list(APPEND usual_architectures ${major}0)
      endif()
    endforeach()
  endif()
  set(SNAPFIT_CUDA_ARCHITECTURES "${usual_architectures}" CACHE STRING "Cards to build machine code for; others use PTX")
  snapfit_known_architectures(SNAPFIT_BUILT_ARCHITECTURES ${SNAPFIT_CUDA_ARCHITECTURES})
endif()

# Makes `file` available as gpu::embedded_files() under `name`.
function(snapfit_embed name file)
  set_property(GLOBAL APPEND PROPERTY SNAPFIT_EMBEDDED_NAMES ${name})
  set_property(GLOBAL APPEND PROPERTY SNAPFIT_EMBEDDED_FILES ${file})
endfunction()

# Builds the fatbin SOURCE@GENERATION: the generation's PTX, and machine code for the architectures below `next`.
function(snapfit_add_fatbin source generation next)
  set(targets "")
  foreach(architecture IN LISTS SNAPFIT_BUILT_ARCHITECTURES)
    string(REGEX MATCH "^[0-9]+" number ${architecture})
    if(number GREATER_EQUAL generation AND number LESS next)
      list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
    endif()
  endforeach()
  # Blackwell can also load Ampere's PTX.
  if(generation EQUAL 100 AND NOT targets)
    return()
  endif()
  list(PREPEND targets -gencode=arch=compute_${generation},code=compute_${generation})
  string(MAKE_C_IDENTIFIER ${source}@${generation} stem)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  # ccache stores objects but not fatbins, so the fatbin is cut out of an object.
  add_custom_command(OUTPUT ${stem}.fatbin BYPRODUCTS ${stem}.o
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${SNAPFIT_NVCC} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} ${targets}
      -Xfatbin=-compress-all --expt-relaxed-constexpr -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include
      ${ARGN} -MD -MF ${stem}.d -MT ${stem}.fatbin -c ${PROJECT_SOURCE_DIR}/src/${source} -o ${stem}.o
    COMMAND ${CMAKE_OBJCOPY} -O binary --only-section=.nv_fatbin ${stem}.o ${stem}.fatbin
    DEPENDS ${PROJECT_SOURCE_DIR}/src/${source}
    DEPFILE ${stem}.d
    COMMENT "Building CUDA kernels ${source} for sm_${generation} and later"
    VERBATIM)
  snapfit_embed(${source}@${generation} ${stem}.fatbin)
endfunction()

# snapfit_add_kernels(engine/naive/kernels.cu [NVCC_FLAG...]) compiles a file below src/ for
# Context::built_kernel. Without a toolkit it does nothing.
#
# Turing has a fatbin of its own, so that SNAPFIT_GPU_LIMITS can make a later card run it. Blackwell has one so that
# adding it leaves the others in ccache.
function(snapfit_add_kernels source)
  if(SNAPFIT_HAS_CUDA)
    snapfit_add_fatbin(${source} 75 80 ${ARGN})
    snapfit_add_fatbin(${source} 80 100 ${ARGN})
    snapfit_add_fatbin(${source} 100 1000 ${ARGN})
  endif()
endfunction()

# Adds to the library one source that holds every embedded file.
function(snapfit_write_embedded_files)
  get_property(names GLOBAL PROPERTY SNAPFIT_EMBEDDED_NAMES)
  get_property(files GLOBAL PROPERTY SNAPFIT_EMBEDDED_FILES)
  foreach(name file IN ZIP_LISTS names files)
    string(MAKE_C_IDENTIFIER snapfit_${name} symbol)
    string(APPEND definitions "SNAPFIT_EMBED(${symbol}, \"${file}\")\n")
    string(APPEND entries "      {\"${name}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded_files.cpp.in ${generated} @ONLY)
  set_source_files_properties(${generated} PROPERTIES OBJECT_DEPENDS "${files}")
  # ccache does not see what the assembler includes, and would answer with the kernels of an earlier build.
  add_library(snapfit_embedded OBJECT ${generated})
  set_target_properties(snapfit_embedded PROPERTIES CXX_COMPILER_LAUNCHER "")
  target_compile_features(snapfit_embedded PRIVATE cxx_std_20)
  target_include_directories(snapfit_embedded PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(TARGET snapfit_openacc)
    add_dependencies(snapfit_embedded snapfit_openacc)
  endif()
  target_sources(snapfit PRIVATE $<TARGET_OBJECTS:snapfit_embedded>)
endfunction()
