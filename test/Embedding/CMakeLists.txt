add_executable(compiler-test CompilerTest.c)
target_link_libraries(compiler-test PRIVATE ckcompiler ckruntime Threads::Threads)
target_compile_definitions(compiler-test PRIVATE
  TUNING_SAMPLE="${PROJECT_SOURCE_DIR}/test/Inputs/tuning/version-1"
  UNSELECTABLE="${CMAKE_CURRENT_SOURCE_DIR}/Inputs/unselectable.mlir")

add_executable(dialect-test DialectTest.c)
target_link_libraries(dialect-test PRIVATE
  CKDialectCAPI $<TARGET_FILE:MLIRCAPIIR> MLIR LLVM)
add_test(NAME dialect-test COMMAND dialect-test)

add_library(GpuWrappers SHARED GpuWrappers.c)
target_link_libraries(GpuWrappers PRIVATE ckhipsim)
find_path(CK_HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED
  HINTS $ENV{ROCM_PATH}/include /opt/rocm/include)
target_include_directories(GpuWrappers SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
target_compile_definitions(GpuWrappers PRIVATE __HIP_PLATFORM_AMD__)

add_library(LoggingHip MODULE LoggingHip.c)
target_link_libraries(LoggingHip PRIVATE ckhipsim ${CMAKE_DL_LIBS})
target_compile_definitions(LoggingHip PRIVATE _GNU_SOURCE)

add_library(LoggingCuda SHARED LoggingCuda.c)

set_target_properties(compiler-test dialect-test GpuWrappers LoggingCuda LoggingHip PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# test_package.py builds the examples; this gives clang-tidy their commands.
add_library(EmbeddingExamples OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/embedding/compile.c
  ${PROJECT_SOURCE_DIR}/examples/embedding/my-compiler.cpp)
target_link_libraries(EmbeddingExamples PRIVATE CKCompiler)
