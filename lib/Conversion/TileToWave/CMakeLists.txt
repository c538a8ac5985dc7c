ck_add_mlir_library(CKTileToWave
  Accesses.cpp
  Mmas.cpp
  TileToWave.cpp
  Values.cpp
  LINK CKKernelToWave CKTileTransforms)
