ck_add_mlir_library(CKLaneCommon
  LaneCommon.cpp
  NarrowFloats.cpp
  ScalarMath.cpp
  ToLLVM.cpp
  LINK CKKernelScheduling CKLaneDialect)
