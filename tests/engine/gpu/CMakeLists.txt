snapfit_test_folder(engine/gpu)

add_library(old_driver SHARED old_driver.cpp)
set_target_properties(old_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_dependencies(engine_gpu_tests old_driver)
set_source_files_properties(driver_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "SNAPFIT_HAS_CUDA=$<BOOL:${SNAPFIT_HAS_CUDA}>;SNAPFIT_OLD_DRIVER=\"$<TARGET_FILE:old_driver>\"")
