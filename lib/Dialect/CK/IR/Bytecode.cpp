//===- Bytecode.cpp - Versions of stored programs -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Bytecode stores an op's properties by position, so a change to those of any
// op needs a new version and an upgrade here. Text has no version, and is
// upgraded by its shape.
//
//   0  Bytecode without a version.
//   1  ck.gemm has operands of their own for zero points and for groups.
//   2  ck.attention has clauses beyond scale, bias and causal.
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"

#include "CK/Dialect/CK/IR/BytecodeVersion.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// From version 0 to 1
//===----------------------------------------------------------------------===//

using Segments = GemmOp::Properties::operandSegmentSizesTy;
using OldSegments = std::array<int32_t, 4>;

/// The third segment held either two zero points or one tensor of groups'
/// sizes.
static Segments upgrade(const OldSegments &old) {
  bool hasGroups = old[2] == 1;
  return {old[0], old[1], hasGroups ? 0 : old[2], hasGroups, old[3]};
}

static Attribute upgrade(Attribute segments) {
  auto sizes = dyn_cast<DenseI32ArrayAttr>(segments);
  OldSegments old;
  if (!sizes || sizes.size() != std::ssize(old))
    return segments;
  llvm::copy(sizes.asArrayRef(), old.begin());
  return DenseI32ArrayAttr::get(sizes.getContext(), upgrade(old));
}

LogicalResult
ck::convertFromAttribute(Segments &segments, Attribute attr,
                         function_ref<InFlightDiagnostic()> emitError) {
  return mlir::convertFromAttribute(MutableArrayRef<int32_t>(segments),
                                    upgrade(attr), emitError);
}

// Before its own version 5, MLIR's bytecode has properties among the
// attributes.
void GemmOp::populateDefaultAttrs(const OperationName &, NamedAttrList &attrs) {
  if (Attribute segments = attrs.get(getOperandSegmentSizeAttr()))
    attrs.set(getOperandSegmentSizeAttr(), upgrade(segments));
}

static LogicalResult readVersion0(DialectBytecodeReader &reader,
                                  GemmOp::Properties &stored) {
  // MLIR's bytecode has the segments as plain numbers from its version 6 on.
  bool isPlain = reader.getBytecodeVersion() >= 6;
  OldSegments old = {};
  DenseI32ArrayAttr boxed;
  if (failed(reader.readOptionalAttribute(stored.compute)) ||
      failed(reader.readOptionalAttribute(stored.epilogue_layout)) ||
      failed(reader.readAttribute(stored.layout)) ||
      (!isPlain && failed(reader.readAttribute(boxed))) ||
      failed(reader.readOptionalAttribute(stored.schedule)) ||
      (isPlain &&
       failed(reader.readSparseArray(MutableArrayRef<int32_t>(old)))))
    return failure();
  if (boxed)
    llvm::copy(boxed.asArrayRef().take_front(old.size()), old.begin());
  stored.operandSegmentSizes = upgrade(old);
  return old[2] == 1 ? reader.readOptionalAttribute(stored.group_letters)
                     : success();
}

LogicalResult GemmOp::readProperties(DialectBytecodeReader &reader,
                                     OperationState &state) {
  Properties &stored = state.getOrAddProperties<Properties>();
  if (failed(reader.getDialectVersion<CKDialect>()))
    return readVersion0(reader, stored);
  return success(
      succeeded(reader.readOptionalAttribute(stored.compute)) &&
      succeeded(reader.readOptionalAttribute(stored.epilogue_layout)) &&
      succeeded(reader.readOptionalAttribute(stored.group_letters)) &&
      succeeded(reader.readAttribute(stored.layout)) &&
      succeeded(reader.readOptionalAttribute(stored.schedule)) &&
      succeeded(reader.readSparseArray(
          MutableArrayRef<int32_t>(stored.operandSegmentSizes))));
}

void GemmOp::writeProperties(DialectBytecodeWriter &writer) {
  const Properties &stored = getProperties();
  writer.writeOptionalAttribute(stored.compute);
  writer.writeOptionalAttribute(stored.epilogue_layout);
  writer.writeOptionalAttribute(stored.group_letters);
  writer.writeAttribute(stored.layout);
  writer.writeOptionalAttribute(stored.schedule);
  writer.writeSparseArray(ArrayRef<int32_t>(stored.operandSegmentSizes));
}

//===----------------------------------------------------------------------===//
// From version 1 to 2
//===----------------------------------------------------------------------===//

/// The operands up to the bias, after which all later ones come.
constexpr size_t kOldAttentionSegments = 5;

static Attribute padSegments(Attribute segments) {
  auto sizes = dyn_cast<DenseI32ArrayAttr>(segments);
  if (!sizes || sizes.size() != kOldAttentionSegments)
    return segments;
  AttentionOp::Properties::operandSegmentSizesTy padded = {};
  llvm::copy(sizes.asArrayRef(), padded.begin());
  return DenseI32ArrayAttr::get(sizes.getContext(), padded);
}

LogicalResult ck::convertFromAttribute(
    AttentionOp::Properties::operandSegmentSizesTy &segments, Attribute attr,
    function_ref<InFlightDiagnostic()> emitError) {
  return mlir::convertFromAttribute(MutableArrayRef<int32_t>(segments),
                                    padSegments(attr), emitError);
}

void AttentionOp::populateDefaultAttrs(const OperationName &,
                                       NamedAttrList &attrs) {
  if (Attribute segments = attrs.get(getOperandSegmentSizeAttr()))
    attrs.set(getOperandSegmentSizeAttr(), padSegments(segments));
}

static LogicalResult readVersion1(DialectBytecodeReader &reader,
                                  AttentionOp::Properties &stored) {
  auto old = MutableArrayRef<int32_t>(stored.operandSegmentSizes)
                 .take_front(kOldAttentionSegments);
  if (failed(reader.readOptionalAttribute(stored.bias_layout)) ||
      failed(reader.readOptionalAttribute(stored.causal)) ||
      failed(reader.readAttribute(stored.layout)))
    return failure();
  if (reader.getBytecodeVersion() >= 6)
    return reader.readSparseArray(old);
  DenseI32ArrayAttr boxed;
  if (failed(reader.readAttribute(boxed)))
    return failure();
  llvm::copy(boxed.asArrayRef().take_front(old.size()), old.begin());
  return success();
}

/// From version 2 on, the properties are one dictionary.
LogicalResult AttentionOp::readProperties(DialectBytecodeReader &reader,
                                          OperationState &state) {
  Properties &stored = state.getOrAddProperties<Properties>();
  auto version = reader.getDialectVersion<CKDialect>();
  if (failed(version) ||
      static_cast<const BytecodeVersion<kBytecodeVersion>::Version *>(*version)
              ->number < 2)
    return readVersion1(reader, stored);
  DictionaryAttr all;
  return success(succeeded(reader.readAttribute(all)) &&
                 succeeded(setPropertiesFromAttr(
                     stored, all, [&] { return reader.emitError(); })));
}

void AttentionOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeAttribute(getPropertiesAsAttr(getContext(), getProperties()));
}
