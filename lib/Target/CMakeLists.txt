ck_add_mlir_library(CKTarget
  Instructions.cpp
  Targets.cpp
  LINK CKDialect)
