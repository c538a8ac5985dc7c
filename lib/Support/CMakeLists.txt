# Without the precompiled header, which would make ck-bundle need MLIR.
add_library(CKSupport STATIC
  CommandLine.cpp
  FatalErrors.cpp
  Filter.cpp
  InputFiles.cpp
  OutputFiles.cpp
  Process.cpp)
target_compile_options(CKSupport PRIVATE -fno-exceptions)
target_link_libraries(CKSupport PUBLIC CKLLVMHeaders)
