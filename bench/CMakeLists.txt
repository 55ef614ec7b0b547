add_executable(fused_plans EXCLUDE_FROM_ALL fused_plans.cpp)
target_include_directories(fused_plans PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fused_plans PRIVATE snapfit)
