ck_add_mlir_library(CKTileDialect
  IR/KernelOp.cpp
  IR/Shapes.cpp
  IR/TileDialect.cpp
  IR/TileOps.cpp
  LINK CKDialect)
