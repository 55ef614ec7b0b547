foreach(way IN ITEMS prefix deb)
  add_test(NAME install.${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND} ${CMAKE_CXX_COMPILER})
  # Both write the build folder's install manifest.
  set_tests_properties(install.${way} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK install)
endforeach()
