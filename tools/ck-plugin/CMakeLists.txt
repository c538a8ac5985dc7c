add_library(ckplugin MODULE ck-plugin.cpp)
target_link_libraries(ckplugin PRIVATE CKCompiler CKTransformOps MLIR LLVM)
target_link_options(ckplugin PRIVATE LINKER:--exclude-libs,ALL)
