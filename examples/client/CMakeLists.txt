# Clients of an installed ck-mlir whose library has int8 and fp16:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DGPU_TARGETS=gfx942
#   cmake --build build
#   CK_HIP_LIBRARY=PREFIX/lib/libckhipsim.so ctest --test-dir build  # without a GPU
cmake_minimum_required(VERSION 3.25)
project(ck_mlir_clients CXX)
enable_testing()

find_package(ck_mlir 0.1 REQUIRED
  COMPONENTS bundle device_conv_operations device_gemm_operations)

function(add_client name source)
  add_executable(client_${name} ${source}.cpp)
  target_link_libraries(client_${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND client_${name})
endfunction()

foreach(name gemm gemm_quantization)
  add_client(${name} ${name} ck_mlir::device_gemm_operations)
endforeach()
foreach(name conv2d_fwd conv2d_bwd_data conv2d_bwd_weight)
  add_client(${name} ${name} ck_mlir::device_conv_operations)
endforeach()

set(activations None Relu Tanh)
set(prefixes conv2d_fwd conv2d_fwd_bias_relu conv2d_fwd_bias_tanh)
foreach(activation prefix IN ZIP_LISTS activations prefixes)
  foreach(scaling perlayer perchannel)
    set(name ${prefix}_${scaling}_quantization)
    add_client(${name} conv2d_fwd_quantization ck_mlir::device_conv_operations)
    target_compile_definitions(client_${name} PRIVATE
      ACTIVATION=${activation} PER_CHANNEL=$<STREQUAL:${scaling},perchannel>)
  endforeach()
endforeach()

ck_mlir_add_library(own_kernels SOURCES dense.mlir)
add_client(own_kernel own_kernel own_kernels ck_mlir::utility)
