ck_add_mlir_library(CKProfiler
  BlasArguments.cpp
  CkProfilerArguments.cpp
  Commands.cpp
  Files.cpp
  Flags.cpp
  MIOpenConvolutions.cpp
  MIOpenPooling.cpp
  Problem.cpp
  Profiler.cpp
  Program.cpp
  Results.cpp
  Table.cpp
  LINK CKRunner)
target_include_directories(CKProfiler PRIVATE ../Runner)
