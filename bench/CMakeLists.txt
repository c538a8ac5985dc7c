add_executable(launch-overhead EXCLUDE_FROM_ALL launch-overhead.cpp)
target_link_libraries(launch-overhead PRIVATE CKRuntimeCore)
set_target_properties(launch-overhead PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
