ck_add_mlir_library(CKKernelToWave
  Attention.cpp
  Epilogue.cpp
  Grid.cpp
  Groups.cpp
  KernelToWave.cpp
  MultistageLoop.cpp
  Reduction.cpp
  SharedOperands.cpp
  SimtLoop.cpp
  TmaLoads.cpp
  WarpSpecialized.cpp
  Workgroup.cpp
  ZeroPoints.cpp
  LINK CKKernelScheduling CKLaneDialect)
