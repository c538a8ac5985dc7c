ck_add_mlir_library(CKReference
  Attention.cpp
  ComputedFactor.cpp
  FloatFormat.cpp
  FloatRules.cpp
  Folds.cpp
  IntegerRules.cpp
  Interval.cpp
  Product.cpp
  Reduction.cpp
  Reference.cpp
  ScalarCode.cpp
  SumKernel.cpp
  SummationToLinalg.cpp
  Tensor.cpp
  LINK CKRuntimeCore CKTransforms)
