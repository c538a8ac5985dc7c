ck_add_mlir_library(CKToGPU
  CKToGPU.cpp
  LINK CKAMDGPU)
