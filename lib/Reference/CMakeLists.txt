ck_add_mlir_library(CKReference
  FloatFormat.cpp
  FloatRules.cpp
  IntegerRules.cpp
  Interval.cpp
  Product.cpp
  Reference.cpp
  ScalarCode.cpp
  SumKernel.cpp
  SummationToLinalg.cpp
  Tensor.cpp
  LINK CKRuntimeCore CKTransforms)
