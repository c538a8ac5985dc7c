ck_add_mlir_library(CKReference
  Attention.cpp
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
if(CK_SANITIZERS)
  # That check reads the bytes before a function, which the JIT does not map.
  set_source_files_properties(SumKernel.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=function)
endif()
