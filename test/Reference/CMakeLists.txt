add_ck_unittest(ReferenceTests FloatFormatTest.cpp)
target_link_libraries(ReferenceTests PRIVATE CKReference MLIR LLVM)

add_executable(ck-test-reference ck-test-reference.cpp)
target_link_libraries(ck-test-reference PRIVATE CKRunner MLIR LLVM)
target_include_directories(ck-test-reference PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Runner)
set_target_properties(ck-test-reference PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
