//===- ChannelsFirst.cpp - Channels-last copies ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Windows over a channels-first image, and the taps of such a filter, leave a
// tile with accesses of single elements. A transposing copy takes wide accesses
// on both sides, and reads each element once.
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"

using namespace mlir;
using namespace mlir::ck;
using enum kernel::AxisKind;

/// The letter along which `access`, whose coordinates have `term`, runs through
/// memory.
static char getFastestLetter(const kernel::Access &access, StringRef term,
                             const Letters &letters) {
  char fastest = 0;
  double nearest = INFINITY;
  for (auto [letter, coordinate] : llvm::zip_equal(term, access.view))
    if (double stride = kernel::estimate(coordinate.stride);
        !letters.getExtent(letter).is(1) && stride <= nearest)
      std::tie(fastest, nearest) = std::pair(letter, stride);
  return fastest;
}

/// Whether a tile takes wide loads along the pixels of the tensor of `role`.
static bool hasWidePixels(ConvOpInterface op, ConvRole role, int bytes,
                          Letters &letters) {
  constexpr int kWideBytes = 8;
  ConvGeometry geometry = op.getGeometry();
  // The gradient of a filter takes the output's pixels as they come.
  bool hasNoWindows =
      role == ConvRole::Output && op.getRoles()[2] == ConvRole::Filter;
  AffineExpr pixels = letters.getExpression(1);
  for (auto [i, image, filter] :
       llvm::enumerate(op.getImageLetters(), op.getFilterLetters())) {
    if (!hasNoWindows && (!letters.getExtent(filter).is(1) ||
                          !isOneInteger(geometry.strides[i]) ||
                          !isZeroInteger(geometry.padBegin[i]) ||
                          !isZeroInteger(geometry.padEnd[i])))
      return false;
    pixels = pixels * letters.getExpression(letters.getExtent(image));
  }
  return !kernel::getConstant(pixels) ||
         (pixels * bytes).isMultipleOf(kWideBytes);
}

/// Whether single-element loads of an operand take longer than a copy of it.
static bool paysToCopy(const kernel::KernelSpec &spec, int position,
                       const Storage &storage, const Target &target) {
  // The side of a tile that takes such loads, and the bytes that each costs.
  constexpr double kTile = 128, kLoadBytes = 8, kUnknownExtent = 64;
  if (storage.buffer.getDefiningOp<plan::ConstantOp>())
    return true;
  auto count = [&](kernel::AxisKind kind) {
    return kernel::estimate(spec.getExtent(kind));
  };
  double loads = count(Batch) * count(Step) * count(K) *
                 count(position ? N : M) *
                 std::ceil(count(position ? M : N) / kTile);
  double bytes = plan::getStorageBytes(
      cast<plan::BufferType>(storage.buffer.getType()).getElementType());
  for (Int extent : storage.extents)
    bytes *= extent.getConstant().value_or(kUnknownExtent);
  return loads * kLoadBytes / (target.numCUs * target.speeds.cacheReads) >
         2 * bytes / target.memoryBytesPerCycle + target.speeds.launch / 2.0;
}

/// `term` with `channels` last, and an image's groups before them.
static std::string putLast(StringRef term, char channels, ConvRole role) {
  std::string last(1, channels);
  if (role != ConvRole::Filter && term.contains('g'))
    last = 'g' + last;
  return getOtherLetters(term, last) + last;
}

/// Copies a tensor into another order of its letters.
static LogicalResult createCopy(Letters &letters, const Storage &from,
                                StringRef fromTerm, const Storage &to,
                                StringRef toTerm) {
  Letters copy(letters.b);
  if (failed(copy.bind(toTerm, letters.getExtents(toTerm))))
    return failure();
  for (char letter : toTerm)
    copy.addAxis(letter, M);
  copy.spec.inputs = {copy.getAccess(from, fromTerm)};
  copy.spec.outputs = {copy.getAccess(to, toTerm)};
  copy.spec.create(letters.b, [](ImplicitLocOpBuilder &, ValueRange elements) {
    return kernel::Elements(elements);
  });
  return success();
}

/// Whether a filter's gradient has narrow groups, which share an MMA's tile if
/// they are channels last.
static bool mergesGroups(ConvOpInterface op, const Letters &letters) {
  constexpr int64_t kLeast = 4;
  return op.getRoles()[2] == ConvRole::Filter && letters.isBound('g') &&
         !letters.getExtent('g').is(1) &&
         llvm::all_of(StringRef("ck"), [&](char letter) {
           int64_t count = letters.getExtent(letter).getConstant().value_or(0);
           return count >= kLeast && count < kLeastChannels;
         });
}

LogicalResult KernelConverter::addConvolutionOperand(ConvOpInterface op,
                                                     int position,
                                                     StringRef term) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  const Storage storage = storages.get(op->getOperand(position));
  kernel::Access &access =
      spec.operands.emplace_back(letters.getAccess(storage, term));
  ConvRole role = op.getRoles()[position];
  // A filter takes the channels that are summed.
  char channels =
      role == ConvRole::Output ||
              (role == ConvRole::Filter && op.getRoles()[2] == ConvRole::Input)
          ? 'k'
          : 'c';
  char fastest = getFastestLetter(access, term, letters);
  if (fastest == 0 || StringRef("ngck").contains(fastest) ||
      access.getStoredBytes() < 1)
    return success();
  // Both operands of merged groups are copied, or neither.
  bool merges = mergesGroups(op, letters);
  if (merges
          ? !paysToCopy(spec, 1, storages.get(op->getOperand(1)), *id->target)
          : letters.getExtent(channels).getConstant().value_or(kLeastChannels) <
                    kLeastChannels ||
                (role != ConvRole::Filter &&
                 hasWidePixels(op, role, access.getElementBytes(), letters)) ||
                !paysToCopy(spec, position, storage, *id->target))
    return success();

  std::string last = putLast(term, channels, role);
  FailureOr<Storage> packed =
      storages.allocate(access.getElementType(), letters.getExtents(last));
  if (failed(packed) ||
      failed(createCopy(letters, storage, term, *packed, last)))
    return failure();
  access = letters.getAccess(*packed, last);
  return success();
}

/// Whether the result of `op` takes stores of single elements, and so many that
/// a copy is faster.
static bool paysToCopyResult(ConvOpInterface op, const kernel::KernelSpec &spec,
                             StringRef term, char channels, Letters &letters,
                             const Target &target) {
  // What such a store takes of a CU, beyond its share of a copy.
  constexpr double kStoreCycles = 0.6, kUnknownExtent = 64;
  const kernel::Access &output = spec.getOutput();
  char fastest = getFastestLetter(output, term, letters);
  // Elsewhere neighbouring lanes can take neighbouring elements.
  if (!target.has(Feature::Ldmatrix) || fastest == 0 ||
      StringRef("ngck").contains(fastest) ||
      letters.getExtent(channels).getConstant().value_or(0) < kLeastChannels ||
      llvm::any_of(spec.inputs, [&](const kernel::Access &input) {
        return input.view.size() == output.view.size();
      }))
    return false;
  double elements = 1;
  AffineExpr pixels = letters.getExpression(1);
  for (char letter : term) {
    Int extent = letters.getExtent(letter);
    elements *= extent.getConstant().value_or(kUnknownExtent);
    if (!StringRef("ngck").contains(letter))
      pixels = pixels * letters.getExpression(extent);
  }
  ConvRole role = op.getRoles()[2];
  bool isWide = role != ConvRole::Filter &&
                (!kernel::getConstant(pixels) || pixels.isMultipleOf(2)) &&
                (role == ConvRole::Output ||
                 llvm::all_of(op.getGeometry().strides, isOneInteger));
  return !isWide &&
         elements * kStoreCycles / target.numCUs > target.speeds.launch / 2.0;
}

LogicalResult
KernelConverter::storeConvolution(ConvOpInterface op, StringRef term,
                                  function_ref<void()> createKernel) {
  ConvRole role = op.getRoles()[2];
  char channels = role == ConvRole::Output ? 'k' : 'c';
  if (spec.outputs.size() != 1 || !fused.getConsumers(term).empty() ||
      spec.getAxes(K).empty() ||
      !paysToCopyResult(op, spec, term, channels, letters,
                        *getTargetId(op)->target)) {
    createKernel();
    return success();
  }
  std::string last = putLast(term, channels, role);
  FailureOr<Storage> packed = storages.allocate(
      spec.getOutput().getElementType(), letters.getExtents(last));
  if (failed(packed))
    return failure();
  spec.getOutput() = letters.getAccess(*packed, last);
  createKernel();
  return createCopy(letters, *packed, last,
                    storages.get(fused.getStored(op->getResult(0))), term);
}
