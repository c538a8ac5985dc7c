add_executable(ck-profiler ck-profiler.cpp)
target_link_libraries(ck-profiler PRIVATE CKProfiler MLIR LLVM)
# It loads the simulator at run time.
add_dependencies(ck-profiler ckhipsim)
