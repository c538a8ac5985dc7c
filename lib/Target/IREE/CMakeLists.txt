ck_add_mlir_library(CKIREE
  Dispatches.cpp
  IREE.cpp
  LinalgExt.cpp
  Programs.cpp
  LINK CKCompiler CKTransformOps)
