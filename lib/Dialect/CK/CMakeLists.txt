ck_add_mlir_library(CKDialect
  IR/AttentionClauses.cpp
  IR/AttentionOps.cpp
  IR/Bytecode.cpp
  IR/Canonicalization.cpp
  IR/CKDialect.cpp
  IR/Derivatives.cpp
  IR/ElementwiseOps.cpp
  IR/Folders.cpp
  IR/IndexingOps.cpp
  IR/LayerOps.cpp
  IR/Notation.cpp
  IR/ProductOps.cpp
  IR/NamedReductions.cpp
  IR/Reductions.cpp
  IR/Shapes.cpp
  IR/Verification.cpp
  IR/Windows.cpp
  Utils/Aliases.cpp
  Utils/Epilogues.cpp
  Utils/KernelLimits.cpp
  Utils/ScalarTypes.cpp
  Utils/Signature.cpp
  Utils/Slices.cpp)

# Apart, so that the dialect can be installed without the hardware tables.
ck_add_mlir_library(CKModuleTarget
  Utils/GemmFusion.cpp
  Utils/ModuleTarget.cpp
  LINK CKDialect CKHardware)

ck_add_mlir_library(CKTransforms
  Transforms/AttentionLayouts.cpp
  Transforms/Concatenations.cpp
  Transforms/ConstantCode.cpp
  Transforms/ExpandDequant.cpp
  Transforms/ExpandElementwise.cpp
  Transforms/ExpandLayers.cpp
  Transforms/ExpandReductions.cpp
  Transforms/ExpandTensorOps.cpp
  Transforms/FoldConstants.cpp
  Transforms/FuseEpilogues.cpp
  Transforms/FuseMaps.cpp
  Transforms/FuseReductions.cpp
  Transforms/Fusion.cpp
  Transforms/HoistViews.cpp
  Transforms/InlineCalls.cpp
  Transforms/LoadedScalars.cpp
  Transforms/NormalizeLoops.cpp
  Transforms/SetTarget.cpp
  Transforms/SinkReshapes.cpp
  Transforms/SplitLetters.cpp
  Transforms/UnfuseAttention.cpp
  LINK CKModuleTarget CKTileDialect)

ck_add_mlir_library(CKTransformOps
  TransformOps/CKTransformOps.cpp
  LINK CKTileDialect)
