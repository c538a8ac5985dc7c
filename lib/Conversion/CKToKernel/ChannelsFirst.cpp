//===- ChannelsFirst.cpp - Channels-last copies ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Windows over a channels-first image, and the taps of such a filter, leave a
// tile with loads of single elements. A transposing copy takes wide accesses on
// both sides, and reads each element once.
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

LogicalResult KernelConverter::addConvolutionOperand(ConvOpInterface op,
                                                     int position,
                                                     StringRef term) {
  // Fewer channels than this make no wide load, or are a stencil's.
  constexpr int64_t kLeastChannels = 16;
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
      access.getStoredBytes() < 1 ||
      letters.getExtent(channels).getConstant().value_or(kLeastChannels) <
          kLeastChannels ||
      (role != ConvRole::Filter &&
       hasWidePixels(op, role, access.getElementBytes(), letters)) ||
      !paysToCopy(spec, position, storage, *id->target))
    return success();

  std::string last = getOtherLetters(term, {&channels, 1}) + channels;
  FailureOr<Storage> packed =
      storages.allocate(access.getElementType(), letters.getExtents(last));
  Letters copy(b);
  if (failed(packed) || failed(copy.bind(term, letters.getExtents(term))))
    return failure();
  for (char letter : last)
    copy.addAxis(letter, M);
  copy.spec.inputs = {copy.getAccess(storage, term)};
  copy.spec.outputs = {copy.getAccess(*packed, last)};
  copy.spec.create(b, [](ImplicitLocOpBuilder &, ValueRange elements) {
    return kernel::Elements(elements);
  });
  access = letters.getAccess(*packed, last);
  return success();
}
