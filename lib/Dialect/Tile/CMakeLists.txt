ck_add_mlir_library(CKTileDialect
  IR/KernelIndices.cpp
  IR/Layout.cpp
  IR/MmaOp.cpp
  IR/TileAttrs.cpp
  IR/TileBuilder.cpp
  IR/TileOps.cpp
  LINK CKKernelDialect CKModuleTarget)
