ck_add_mlir_library(CKKernelToWave
  Epilogue.cpp
  Grid.cpp
  Groups.cpp
  KernelToWave.cpp
  Matmul.cpp
  Mmas.cpp
  Reduction.cpp
  SharedOperands.cpp
  SimtLoop.cpp
  Tma.cpp
  Workgroup.cpp
  ZeroPoints.cpp
  LINK CKKernelScheduling CKLaneDialect)
