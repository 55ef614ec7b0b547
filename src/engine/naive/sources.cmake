target_sources(snapfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/backend.cpp)
snapfit_add_kernels(engine/naive/kernels.cu)
