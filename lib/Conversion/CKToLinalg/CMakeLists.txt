ck_add_mlir_library(CKToLinalg
  Attention.cpp
  CKToLinalg.cpp
  Indexing.cpp
  Nest.cpp
  Products.cpp
  Reductions.cpp
  LINK CKPlanDialect CKTransforms)
