ck_add_mlir_library(CKDialect
  IR/CKDialect.cpp
  IR/ElementwiseOps.cpp
  IR/Notation.cpp
  IR/ProductOps.cpp
  IR/Verification.cpp
  Utils/Epilogues.cpp
  Utils/ScalarTypes.cpp)

ck_add_mlir_library(CKTransforms
  Transforms/ExpandElementwise.cpp
  Transforms/FuseEpilogues.cpp
  Transforms/SetTarget.cpp
  Transforms/SinkReshapes.cpp
  LINK CKDialect CKTarget)
