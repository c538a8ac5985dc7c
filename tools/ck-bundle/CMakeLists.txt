add_executable(ck-bundle ck-bundle.cpp)
target_link_libraries(ck-bundle PRIVATE CKLLVMHeaders CKRuntimeCore CKSupport LLVM)
