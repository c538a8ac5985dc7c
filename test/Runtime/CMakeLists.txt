find_path(CK_HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED
  HINTS $ENV{ROCM_PATH}/include /opt/rocm/include)

add_ck_unittest(RuntimeTests HipTest.cpp LaunchTest.cpp PlanTest.cpp)
target_link_libraries(RuntimeTests PRIVATE CKRuntimeCore)
target_include_directories(RuntimeTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(RuntimeTests SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
target_compile_definitions(RuntimeTests PRIVATE
  __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)
