ck_add_mlir_library(CKWaveToLane
  Addresses.cpp
  Folds.cpp
  Maps.cpp
  Registers.cpp
  SharedAddresses.cpp
  WaveToLane.cpp
  LINK CKLaneDialect)
