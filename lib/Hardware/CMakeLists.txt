ck_add_mlir_library(CKHardware
  Instructions.cpp
  Targets.cpp)
