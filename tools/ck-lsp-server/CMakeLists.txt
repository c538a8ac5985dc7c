add_executable(ck-lsp-server ck-lsp-server.cpp)
target_link_libraries(ck-lsp-server PRIVATE CKCompiler CKTransformOps MLIR LLVM)
