add_executable(ck-translate ck-translate.cpp)
target_link_libraries(ck-translate PRIVATE CKCompiler MLIR LLVM)
