ck_add_mlir_library(CKToKernel
  Attention.cpp
  CKToKernel.cpp
  ChannelsFirst.cpp
  Columns.cpp
  Consumers.cpp
  Convolutions.cpp
  KernelConverter.cpp
  Letters.cpp
  Products.cpp
  Reductions.cpp
  ScalarCode.cpp
  Storages.cpp
  TileKernels.cpp
  LINK CKKernelDialect CKTransforms)
