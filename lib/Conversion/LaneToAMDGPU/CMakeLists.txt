ck_add_mlir_library(CKLaneToAMDGPU
  Extremes.cpp
  LaneToAMDGPU.cpp
  Memory.cpp
  Mma.cpp
  Synchronization.cpp
  LINK CKLaneCommon)
