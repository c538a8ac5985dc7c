ck_add_mlir_library(CKIREE
  IREE.cpp
  Outline.cpp
  LINK CKCompiler)
