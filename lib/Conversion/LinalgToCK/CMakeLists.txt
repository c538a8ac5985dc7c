ck_add_mlir_library(CKLinalgToCK
  Attention.cpp
  Combiners.cpp
  Convolutions.cpp
  Elementwise.cpp
  Gathers.cpp
  LinalgToCK.cpp
  Products.cpp
  Prologues.cpp
  Reductions.cpp
  Schedules.cpp
  Softmax.cpp
  Tosa.cpp
  Views.cpp
  LINK CKPlanDialect)
