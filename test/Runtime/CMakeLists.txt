find_path(CK_HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED
  HINTS $ENV{ROCM_PATH}/include /opt/rocm/include)

add_ck_unittest(RuntimeTests CudaTest.cpp HipTest.cpp LaunchTest.cpp PlanTest.cpp)
target_link_libraries(RuntimeTests PRIVATE CKRuntimeCore)
target_include_directories(RuntimeTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(RuntimeTests SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
target_compile_definitions(RuntimeTests PRIVATE
  __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__
  SIMULATOR="$<TARGET_FILE:ckhipsim>" TWO_GPU_HIP="$<TARGET_FILE:TwoGpuHip>"
  CUDA_11="$<TARGET_FILE:Cuda11>" CUDA_12="$<TARGET_FILE:Cuda12>")
add_dependencies(RuntimeTests TwoGpuHip Cuda11 Cuda12)

add_library(Cuda11 MODULE AnyCuda.c)
add_library(Cuda12 MODULE AnyCuda.c)
target_compile_definitions(Cuda12 PRIVATE WITH_TENSOR_MAPS)

add_library(TwoGpuHip MODULE TwoGpuHip.c)
target_link_libraries(TwoGpuHip PRIVATE ckhipsim)
target_link_options(TwoGpuHip PRIVATE LINKER:--no-as-needed)
target_include_directories(TwoGpuHip SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
target_compile_definitions(TwoGpuHip PRIVATE __HIP_PLATFORM_AMD__)
set_target_properties(TwoGpuHip Cuda11 Cuda12 PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(launch-threads launch-threads.cpp)
target_link_libraries(launch-threads PRIVATE CKRuntimeCore Threads::Threads)
set_target_properties(launch-threads PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(gemm-client ${PROJECT_SOURCE_DIR}/examples/runtime/gemm.c)
target_link_libraries(gemm-client PRIVATE ckruntime ckhipsim)
target_include_directories(gemm-client SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
target_compile_definitions(gemm-client PRIVATE __HIP_PLATFORM_AMD__)
set_target_properties(gemm-client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
