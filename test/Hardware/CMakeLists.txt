add_ck_unittest(HardwareTests InstructionsTest.cpp)
target_link_libraries(HardwareTests PRIVATE CKHardware MLIR LLVM)
target_compile_definitions(HardwareTests PRIVATE
  LAYOUTS_DIR="${PROJECT_SOURCE_DIR}/test/Inputs/matrix-layouts")
