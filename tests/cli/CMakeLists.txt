snapfit_test_folder(cli)
target_sources(cli_tests PRIVATE workspace.cpp samples.cpp)
set_source_files_properties(workspace.cpp PROPERTIES COMPILE_DEFINITIONS SNAPFIT_PROGRAM_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(cli_tests snapfit_cli)
