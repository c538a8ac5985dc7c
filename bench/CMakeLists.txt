add_executable(launch-overhead EXCLUDE_FROM_ALL launch-overhead.cpp)
target_link_libraries(launch-overhead PRIVATE CKRuntimeCore)
set_target_properties(launch-overhead PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(estimate-cost EXCLUDE_FROM_ALL estimate-cost.cpp)
target_include_directories(estimate-cost PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(estimate-cost PRIVATE CKCompiler MLIR LLVM)
set_target_properties(estimate-cost PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
