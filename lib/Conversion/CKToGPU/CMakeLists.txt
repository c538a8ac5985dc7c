ck_add_mlir_library(CKToGPU
  CKToGPU.cpp
  TensorMaps.cpp
  LINK CKAMDGPU CKNVPTX)
