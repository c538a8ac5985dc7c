add_executable(ck-iree ck-iree.cpp)
target_link_libraries(ck-iree PRIVATE CKIREE MLIR LLVM)
