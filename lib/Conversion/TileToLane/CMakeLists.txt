ck_add_mlir_library(CKTileToLane
  Addresses.cpp
  Folds.cpp
  Maps.cpp
  Registers.cpp
  SharedAddresses.cpp
  TileToLane.cpp
  LINK CKLaneDialect)
