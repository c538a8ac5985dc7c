add_executable(ck-run ck-run.cpp)
target_link_libraries(ck-run PRIVATE CKRunner MLIR LLVM)
# It loads the simulator at run time.
add_dependencies(ck-run ckhipsim)
