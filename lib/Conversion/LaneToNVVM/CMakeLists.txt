ck_add_mlir_library(CKLaneToNVVM
  LaneToNVVM.cpp
  Math.cpp
  Memory.cpp
  Mma.cpp
  Ptx.cpp
  Remainder.cpp
  Synchronization.cpp
  LINK CKLaneCommon)
