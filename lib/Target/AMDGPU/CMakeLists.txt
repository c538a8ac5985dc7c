# An installed ROCm's math library, or else the distribution's.
find_file(CK_OCML_BITCODE ocml.bc REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${LLVM_LIBRARY_DIR}/clang/22
  PATH_SUFFIXES amdgcn/bitcode)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${CK_OCML_BITCODE})
file(READ ${CK_OCML_BITCODE} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(CONFIGURE OUTPUT ocml.inc CONTENT "${bytes}")

# The archives alone: their targets would bring in the shared LLVM.
ck_add_mlir_library(CKAMDGPU
  AMDGPU.cpp
  Optimizer.cpp
  Toolchain.cpp
  LINK CKLaunchPlan $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>
       ZLIB::ZLIB zstd::libzstd_shared)
target_include_directories(CKAMDGPU PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
