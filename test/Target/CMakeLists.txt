add_ck_unittest(TargetTests InstructionsTest.cpp)
target_link_libraries(TargetTests PRIVATE CKTarget MLIR LLVM)
target_compile_definitions(TargetTests PRIVATE
  LAYOUTS_DIR="${PROJECT_SOURCE_DIR}/test/Inputs/matrix-layouts")
