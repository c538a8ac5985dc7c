ck_add_mlir_library(CKWaveToLane
  Accesses.cpp
  Addresses.cpp
  Conversions.cpp
  Folds.cpp
  Maps.cpp
  Registers.cpp
  Scans.cpp
  SharedAddresses.cpp
  WaveToLane.cpp
  LINK CKLaneDialect)
