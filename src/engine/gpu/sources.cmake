file(GLOB gpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(snapfit PRIVATE ${gpu_sources})
# A fused multiply-add would round otherwise than the host does.
snapfit_add_kernels(engine/gpu/arrays.cu --fmad=false)
