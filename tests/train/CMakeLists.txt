snapfit_test_folder(train)

add_executable(sweep_rank sweep_rank.cpp)
target_link_libraries(sweep_rank PRIVATE snapfit)
target_include_directories(sweep_rank PRIVATE ${PROJECT_SOURCE_DIR}/src)

find_program(SNAPFIT_MPIRUN mpirun.openmpi)
add_dependencies(train_tests sweep_rank)
set_source_files_properties(ranks_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "SNAPFIT_SWEEP_RANK=\"$<TARGET_FILE:sweep_rank>\";SNAPFIT_MPIRUN=\"${SNAPFIT_MPIRUN}\"")
