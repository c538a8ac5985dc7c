# An installed ROCm's math library, or else the distribution's.
find_file(CK_OCML_BITCODE ocml.bc REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${LLVM_LIBRARY_DIR}/clang/22
  PATH_SUFFIXES amdgcn/bitcode)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${CK_OCML_BITCODE})
ck_embed_bytes(${CK_OCML_BITCODE} ocml.inc)

# The archives alone: their targets would bring in the shared LLVM.
ck_add_mlir_library(CKAMDGPU
  AMDGPU.cpp
  Toolchain.cpp
  Workarounds.cpp
  LINK CKLLVMBackend $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>
       ZLIB::ZLIB zstd::libzstd_shared)
target_include_directories(CKAMDGPU PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
