ck_add_mlir_library(CKLinalgToCK
  Convolutions.cpp
  Elementwise.cpp
  LinalgToCK.cpp
  Products.cpp
  Tosa.cpp
  Views.cpp
  LINK CKPlanDialect)
