ck_add_mlir_library(CKKernelsToROCDL
  KernelsToROCDL.cpp
  LINK CKLaneCommon)
