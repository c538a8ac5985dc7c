//===- Problem.cpp - What the host knows of attention ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Hardware/Instructions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::attention;

static bool isTensor(Value value) {
  return value && isa<TensorType>(value.getType());
}

Value attention::getDefaultScale(ImplicitLocOpBuilder &b, Int head) {
  Type f32 = b.getF32Type();
  // Without a head, all scores are 0.
  head = max(head, 1);
  if (std::optional<int64_t> known = head.getConstant())
    return createFloat(b, f32, 1 / std::sqrt(*known));
  return math::RsqrtOp::create(
      b, arith::SIToFPOp::create(b, f32, head.get(b, b.getI32Type())));
}

LogicalResult Problem::bindTensor(Value value, StringRef term,
                                  StringRef unmatched) {
  if (!isTensor(value))
    return success();
  for (auto [letter, extent] :
       llvm::zip_equal(term, storages.get(value).extents))
    if (!unmatched.contains(letter) &&
        failed(extents.bind(letter, extent, "in '" + term + "'")))
      return failure();
  return success();
}

/// Tensors take the letters' extents, so that kernels see which are equal.
Tensor Problem::getTensor(Value value, StringRef term,
                          StringRef unmatched) const {
  if (!value)
    return {};
  Tensor tensor = {storages.get(value), term.str()};
  for (auto [letter, extent] : llvm::zip_equal(term, tensor.storage.extents))
    if (!unmatched.contains(letter))
      extent = getExtent(letter);
  // Wide accesses need a head, or else extents and strides that are known.
  auto isKnown = [](Int number) { return number.getConstant().has_value(); };
  tensor.isMinor =
      !tensor.has(letters.head) && !tensor.has(letters.value) &&
      !(tensor.has(letters.key) && tensor.has(letters.query) &&
        llvm::all_of(tensor.storage.strides.value_or(tensor.storage.extents),
                     isKnown));
  return tensor;
}

Tensor Problem::getTensor(const AttentionClauses::Input &input) const {
  return getTensor(input.value, input.term, clauses.getUnmatchedLetters());
}

LogicalResult Problem::bindSequences() {
  std::string term(1, letters.sequence);
  if (failed(bindTensor(clauses.pages.value, clauses.pages.term,
                        {&letters.page, 1})))
    return failure();
  std::array ranges = {clauses.queries, clauses.keys};
  std::array axes = {&queries, &keys};
  for (auto [own, axis] : llvm::zip_equal(ranges, axes))
    if (failed(bindTensor(own.lengths, term)) ||
        (!axis->isPacked && failed(bindTensor(own.offsets, term))))
      return failure();
  for (auto [own, axis] : llvm::zip_equal(ranges, axes)) {
    if (!axis->isPacked)
      continue;
    Int entries = storages.get(own.offsets).extents.front();
    if (!extents.isBound(letters.sequence))
      (void)extents.bind(letters.sequence, max(entries - 1, 0),
                         "by the offsets");
    Int sequences = getExtent(letters.sequence);
    // With lengths, the end of the last sequence may be left out.
    if (failed(addCheck(b,
                        isEqual(entries, sequences + 1) |
                            (own.lengths ? isEqual(entries, sequences) : 0),
                        "{} packed sequences need {} offsets, but have {}",
                        {sequences, sequences + 1, entries})))
      return failure();
  }
  for (auto [own, axis] : llvm::zip_equal(ranges, axes)) {
    axis->offsets = getTensor(own.offsets, term, term);
    axis->lengths = getTensor(own.lengths, term, "");
  }
  return success();
}

LogicalResult Problem::bind() {
  for (const AttentionClauses::Input &input :
       {clauses.query, clauses.key, clauses.value})
    if (failed(bindTensor(input.value, input.term)))
      return failure();
  auto isPacked = [&](Value offsets, StringRef term) {
    return offsets && !term.contains(letters.sequence);
  };
  queries.isPacked = isPacked(clauses.queries.offsets, clauses.query.term);
  keys.isPacked =
      isPacked(clauses.keys.offsets, clauses.key.term) && !clauses.pages.value;
  if (letters.sequence && failed(bindSequences()))
    return failure();
  for (const AttentionClauses::Input &input : clauses.getOtherInputs())
    if (failed(
            bindTensor(input.value, input.term, clauses.getUnmatchedLetters())))
      return failure();

  query = getTensor(clauses.query.value, clauses.query.term, "");
  key = getTensor(clauses.key.value, clauses.key.term, "");
  value = getTensor(clauses.value.value, clauses.value.term, "");
  pages =
      getTensor(clauses.pages.value, clauses.pages.term, {&letters.page, 1});
  queries.letter = letters.query;
  queries.extent = getExtent(letters.query);
  keys.letter = letters.key;
  keys.extent =
      getExtent(letters.key) * (pages ? pages.getExtent(letters.page) : 1);

  // 8-bit floats take their partners' type, or else bf16.
  weightType = b.getBF16Type();
  for (const Tensor *operand : {&query, &key, &value})
    if (!isFloat8(operand->getElementType()))
      weightType = operand->getElementType();

  std::string scores = letters.getScores();
  const std::pair<Int, StringRef> counts[] = {
      {queries.extent * count(letters.groups), "queries in all their groups"},
      {keys.extent, "keys"},
      {max(getExtent(letters.head), getExtent(letters.value)),
       "elements in a head"},
      {count(StringRef(scores).drop_back(2)), "heads in all its sequences"}};
  for (auto [number, what] : counts)
    if (failed(addCheck(b, isAtMost(number, TileProgram::kMaxExtent),
                        "attention takes at most {} " + what + ", but has {}",
                        {TileProgram::kMaxExtent, number})))
      return failure();
  return findSeenKeys(*this);
}

FailureOr<Tensor> Problem::addInput(Value value, StringRef term) {
  if (failed(bindTensor(value, term)))
    return failure();
  return getTensor(value, term, "");
}

FailureOr<Tensor> Problem::addResult(Value value, StringRef term,
                                     ArrayRef<Int> shape) {
  for (auto [letter, extent, known] : llvm::zip_equal(
           term, shape, cast<ShapedType>(value.getType()).getShape()))
    if (ShapedType::isStatic(known) &&
        failed(addCheck(b, isEqual(extent, known),
                        "extents of '" + Twine(letter) +
                            "' must match, but are {} and {} in the result",
                        {extent, known})))
      return failure();
  if (failed(storages.addComputed(value, shape)))
    return failure();
  return getTensor(value, term, term);
}

FailureOr<Tensor> Problem::addResult(Value value, StringRef term) {
  return addResult(value, term, extents.getExtents(term));
}

FailureOr<Tensor> Problem::allocate(Type element, StringRef term) {
  FailureOr<Storage> storage =
      storages.allocate(element, extents.getExtents(term));
  if (failed(storage))
    return failure();
  return Tensor{*storage, term.str(),
                /*isMinor=*/term.back() != letters.head &&
                    term.back() != letters.value};
}

Int Problem::count(StringRef term) const {
  return getProduct(extents.getExtents(term));
}

std::string Problem::getOuterLetters(const SequenceAxis &axis) const {
  return std::string(letters.sequence && !axis.isPacked, letters.sequence) +
         letters.batch;
}

bool Problem::isBounded(int direction) const {
  return (direction == 1 && clauses.isCausal) ||
         (!clauses.window.empty() &&
          getConstantIntValue(clauses.window[direction]).value_or(0) >= 0);
}

bool Problem::hasMatrixInstruction() const {
  return llvm::any_of(getInstructions(target, b.getContext()),
                      [&](const Instruction &row) {
                        return row.isMatrix() && row.accType.isF32() &&
                               isExactlyConvertible(weightType, row.aType);
                      });
}

HeadParts Problem::cutHead(char letter, int mostBytes, int width) const {
  // Without a matrix instruction, a whole head would unroll into too much code.
  constexpr int kMostUnrolled = 128;
  int most = mostBytes / plan::getStorageBytes(weightType);
  if (!hasMatrixInstruction()) {
    most = std::min(most, kMostUnrolled);
    width = std::min(width, kMostUnrolled);
  }
  // What pads a head to whole instructions is loaded as zeros.
  int unit = target.has(Feature::Mfma4 | Feature::WmmaDeep) ? 32 : 16;
  Int extent = max(getExtent(letter), 1);
  if (std::optional<int64_t> known = extent.getConstant())
    width = llvm::alignTo(
        *known <= most
            ? *known
            : llvm::divideCeil(*known, llvm::divideCeil(*known, width)),
        unit);
  return {width, ceilDiv(extent, width)};
}

FailureOr<kernel::Schedule> Problem::getSchedule() const {
  kernel::Schedule schedule = clauses.schedule;
  if (!schedule.tile.empty() && schedule.tile[2] != 1)
    return b.emitError(
               "cannot meet the schedule: attention's tile is [queries, "
               "keys, 1], but its last entry is ")
           << schedule.tile[2];
  schedule.splitK.reset();
  return schedule;
}
