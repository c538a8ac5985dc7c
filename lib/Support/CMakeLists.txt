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

# For what a wheel carries, which must run on systems older than the build's.
add_library(CKManylinux STATIC Manylinux.c)
target_link_options(CKManylinux INTERFACE
  LINKER:--wrap=arc4random,--wrap=hypot
  LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
# The shared libgcc converts f16 only from GCC 12 on.
target_link_libraries(CKManylinux INTERFACE gcc)
