add_executable(fused_plans EXCLUDE_FROM_ALL fused_plans.cpp)
target_include_directories(fused_plans PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fused_plans PRIVATE snapfit)

add_executable(cpu_limits EXCLUDE_FROM_ALL cpu_limits.cpp)
target_include_directories(cpu_limits PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cpu_limits PRIVATE snapfit)

add_executable(trainer_step EXCLUDE_FROM_ALL trainer_step.cpp)
target_include_directories(trainer_step PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(trainer_step PRIVATE snapfit)
