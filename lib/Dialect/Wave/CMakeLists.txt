ck_add_mlir_library(CKWaveDialect
  IR/SharedLayout.cpp
  IR/Shuffles.cpp
  IR/Swizzle.cpp
  IR/Wave.cpp
  LINK CKTileDialect)

ck_add_mlir_library(CKWaveTransforms
  Transforms/AllocateSharedMemory.cpp
  LINK CKWaveDialect)
