ck_add_mlir_library(CKProfiler
  CkProfilerArguments.cpp
  Files.cpp
  MIOpenArguments.cpp
  Problem.cpp
  Profiler.cpp
  Results.cpp
  Table.cpp
  LINK CKRunner)
target_include_directories(CKProfiler PRIVATE ../Runner)
