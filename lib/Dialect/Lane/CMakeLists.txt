ck_add_mlir_library(CKLaneDialect
  IR/Lane.cpp
  LINK CKWaveDialect)

ck_add_mlir_library(CKLaneTransforms
  Transforms/LoopBody.cpp
  Transforms/OverlapLoops.cpp
  LINK CKLaneDialect)
