//===- Forward.cpp - Two matmuls around an online softmax -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A workgroup keeps a tile of queries and its accumulator, and walks along the
// keys. With few queries, as in decoding, the groups of a key's head share a
// tile and the keys are split among workgroups. A second kernel merges their
// parts.
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::attention;
using std::numbers::log2e;
using tile::Extent;

namespace {
/// The softmax of some keys. For each query it has a score that is about the
/// greatest, the sum of the weights relative to that, and their sum of values.
struct Softmax {
  Value rowMax, rowSum, acc;
};

class Forward {
public:
  Forward(Problem &problem, const kernel::FusedOps &fused)
      : problem(problem), letters(problem.letters), fused(fused),
        op(cast<AttentionOp>(problem.clauses.op)) {}

  LogicalResult convert();

private:
  LogicalResult addResults();
  /// Into how many parts the keys should be split to fill the GPU.
  Int countParts(int rows) const;
  /// With `splits`, all groups share the rows of a tile, and the keys may be in
  /// parts.
  void buildKernel(Int condition, Extent rows, bool splits,
                   const kernel::Schedule &schedule);
  Softmax attend(Workgroup &w, const Span &queries, const Place &rows,
                 bool splits);
  /// Adds a tile of scores, in units of `unit`, and returns its weights.
  Value update(Workgroup &w, Softmax &softmax, Value scores, Value unit) const;
  void buildMerge(Int condition);
  /// Normalizes, and stores the results of `rows`.
  void conclude(Workgroup &w, Softmax softmax, const Place &rows);
  void runEpilogue(Workgroup &w, Value result, const Place &place);

  Problem &problem;
  const AttentionLetters &letters;
  const kernel::FusedOps &fused;
  AttentionOp op;
  HeadParts head = {}, value = {};
  SmallVector<kernel::Consumer, 0> consumers;
  /// The tensors that the consumers read, and those that are stored.
  DenseMap<std::pair<Operation *, size_t>, Tensor> inputs;
  llvm::SmallMapVector<Value, Tensor, 2> outputs;
  Tensor lse;
  /// Each part's `Softmax`.
  Tensor partMaxima, partSums, partAccs;
};
} // namespace

/// A maximum that can be subtracted: a row that has seen no key has -infinity.
static Value makeFinite(Workgroup &w, Value rowMax) {
  return w.where(w.isEqual(rowMax, -INFINITY), 0.0, rowMax);
}

static Value exp(Workgroup &w, Value x) { return w.exp2(w.mul(x, log2e)); }

//===----------------------------------------------------------------------===//
// The main loop
//===----------------------------------------------------------------------===//

Value Forward::update(Workgroup &w, Softmax &softmax, Value scores,
                      Value unit) const {
  Value factor = w.mul(unit, log2e), before = softmax.rowMax;
  softmax.rowMax = w.max(w.reduce(FoldKind::Max, scores, 1), before);
  // Where the vector ALU is the limit, the maximum stays until a weight would
  // pass 2^8, so that the accumulator is seldom rescaled.
  constexpr double kMostExponent = 8;
  if (!problem.target.has(Feature::WarpgroupMma) &&
      !problem.clauses.dropout.body)
    softmax.rowMax = w.where(
        w.isLess(kMostExponent, w.mul(w.sub(softmax.rowMax, before), factor)),
        softmax.rowMax, before);
  Value shift = makeFinite(w, softmax.rowMax);
  Value rescale = w.exp2(w.mul(w.sub(before, shift), factor));

  // One FMA scales and shifts a score, and misses 0 at the maximum by the
  // rounding of their product. Where that would overflow a weight, neighbouring
  // scores are far apart, and a power of two is as good a factor.
  constexpr double kHuge = 0x1p26;
  constexpr int kExponentBits = 0x7F800000;
  Value power = w.bitcast(
      w.apply<arith::AndIOp>({w.bitcast(factor, w.i32), kExponentBits}), w.f32);
  factor =
      w.where(w.isLess(w.apply<math::AbsFOp>({shift}), w.div(kHuge, factor)),
              factor, power);
  Value weights = w.exp2(w.apply<math::FmaOp>(
      {scores, factor, w.apply<arith::NegFOp>({w.mul(shift, factor)})}));
  softmax.rowSum = w.apply<math::FmaOp>(
      {softmax.rowSum, rescale, w.reduce(FoldKind::Sum, weights, 1)});
  softmax.acc = w.mul(softmax.acc, rescale);
  return weights;
}

Softmax Forward::attend(Workgroup &w, const Span &queries, const Place &rows,
                        bool splits) {
  Extent size = rows.shape[0];
  Int step = w.getSize(kKeys);
  auto [begin, end] = w.getSeenKeys(queries);
  if (splits) {
    Int parts = max(w.pass(problem.getExtent(kKeyPart)), 1);
    Int share = ceilDiv(ceilDiv(max(end - begin, 0), step), parts) * step;
    begin = max(min(begin + w.place.indices[kKeyPart].first * share, end), 0);
    end = min(begin + share, end);
  }

  // A plain score is not scaled until it is shifted, unless the scale would
  // turn the maximum into a minimum.
  Value scale = w.getScale(), isPositive = w.isLess(0.0, scale);
  Value unit = problem.isPlain() ? w.where(isPositive, scale, 1.0)
                                 : createFloat(w.b, w.f32, 1);
  Int scalesEarly = problem.isPlain() ? !Int(w.b, isPositive) : 0;
  Value early = w.where(scalesEarly.getBool(w.b), scale, 1.0);

  // A query's row has no effect on another's, so its loads need no end.
  Place loaded = rows;
  loaded.indices[letters.query].end.reset();
  auto multiplyKeys =
      w.prepareProduct(problem.query, loaded, problem.key, letters.head, head);
  Softmax softmax = {w.fill({size, 1}, -INFINITY), w.fill({size, 1}, 0),
                     w.fill({size, value.width}, 0)};
  w.loop(begin, end, step, {&softmax.rowMax, &softmax.rowSum, &softmax.acc},
         [&](Int first) {
           Span keys = w.getSpan(first, kKeys, 1);
           Place memory = w.locateKeys(first, kKeys);
           Place place = w.locateScores(queries, keys, {size, kKeys});
           Value scores = multiplyKeys(memory, nullptr);
           if (!problem.isPlain())
             scores = w.getScores(scores, place);
           scores =
               w.hide(scores, queries, keys, -INFINITY, scalesEarly, early);
           scores = w.where(w.getMask(place), scores, -INFINITY);

           Value weights = update(w, softmax, scores, unit);
           if (Value factors = w.getDropout(place))
             weights = w.mul(weights, factors);
           softmax.acc = w.multiply(
               w.roundWeights(weights),
               w.loadHead(problem.value, memory, letters.value, value.width,
                          w.place.indices[kHeadPart].first),
               softmax.acc);
         });

  softmax.rowMax = w.mul(softmax.rowMax, unit);
  // A row outside its sequence is one that sees no key.
  Value exists = w.isInSequence(queries);
  return {w.where(exists, softmax.rowMax, -INFINITY),
          w.where(exists, softmax.rowSum, 0.0),
          w.where(exists, softmax.acc, 0.0)};
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

void Forward::runEpilogue(Workgroup &w, Value result, const Place &place) {
  DenseMap<Value, Value> computed = {
      {op.getResult(),
       w.convert(result, getElementTypeOrSelf(op.getResult()))}};
  for (const kernel::Consumer &consumer : consumers) {
    Block &body = consumer.op->getRegion(0).front();
    IRMapping mapping;
    for (auto [number, input] : llvm::enumerate(consumer.inputs))
      mapping.map(body.getArgument(number),
                  computed.contains(input) ? computed[input]
                  : isa<TensorType>(input.getType())
                      ? w.load(inputs[{consumer.op, number}], place)
                      : w.capture(input));
    Value own = w.inlineCode(body, mapping);
    computed[consumer.op->getResult(0)] = own;
  }
  for (auto &[tensor, output] : outputs)
    w.store(computed[tensor], output, place);
}

void Forward::conclude(Workgroup &w, Softmax softmax, const Place &rows) {
  Value numerator = createFloat(w.b, w.f32, 1);
  if (problem.clauses.sink.value) {
    // The sink is one more key, whose value is zero.
    Value sink =
        w.convert(w.load(problem.getTensor(problem.clauses.sink), rows), w.f32);
    Value before = std::exchange(softmax.rowMax, w.max(softmax.rowMax, sink));
    Value shift = makeFinite(w, softmax.rowMax);
    numerator = exp(w, w.sub(before, shift));
    softmax.rowSum = w.apply<math::FmaOp>(
        {softmax.rowSum, numerator, exp(w, w.sub(sink, shift))});
  }
  Int part = w.place.indices[kHeadPart].first;
  Value factor = w.where(w.isEqual(softmax.rowSum, 0.0), 0.0,
                         w.div(numerator, softmax.rowSum));
  runEpilogue(w, w.mul(softmax.acc, factor),
              w.locateHead(rows, letters.value, value.width, part));
  if (lse)
    w.branch(isEqual(part, 0), {}, [&] {
      w.store(w.add(softmax.rowMax, w.apply<math::LogOp>({softmax.rowSum})),
              lse, rows);
    });
}

LogicalResult Forward::addResults() {
  const std::string &term = problem.clauses.result;
  consumers = fused.getConsumers(term);
  llvm::SmallMapVector<Value, std::string, 4> members;
  members[op.getResult()] = term;
  for (const kernel::Consumer &consumer : consumers) {
    for (auto [number, input, own] :
         llvm::enumerate(consumer.inputs, consumer.terms.operands)) {
      if (members.contains(input) || !isa<TensorType>(input.getType()))
        continue;
      FailureOr<Tensor> tensor = problem.addInput(input, own);
      if (failed(tensor))
        return failure();
      inputs[{consumer.op, number}] = *tensor;
    }
    members[consumer.op->getResult(0)] = consumer.terms.results.front();
  }
  for (auto &[member, own] : members) {
    Value stored = fused.getStored(member);
    if (!stored)
      continue;
    FailureOr<Tensor> tensor = problem.addResult(stored, own);
    if (failed(tensor))
      return failure();
    outputs[member] = *tensor;
  }
  if (!op.getLse())
    return success();
  FailureOr<Tensor> tensor =
      problem.addResult(op.getLse(), problem.clauses.getRowTerm());
  lse = tensor.value_or(Tensor());
  return tensor;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Forward::buildKernel(Int condition, Extent size, bool splits,
                          const kernel::Schedule &schedule) {
  if (condition.is(0))
    return;
  bool packs = splits && !problem.count(letters.groups).is(1);
  std::string outer = problem.getOuterLetters(problem.queries) +
                      (packs ? "" : letters.groups) +
                      std::string(splits, kKeyPart) + kHeadPart;
  Workgroup w(problem);
  w.forEachTile(
      outer, problem.queries, size, packs ? letters.groups : "",
      [&](const Span &queries, const Place &rows) {
        Softmax softmax = attend(w, queries, rows, splits);
        Int isSplit =
            splits ? isLess(1, w.pass(problem.getExtent(kKeyPart))) : 0;
        w.branch(!isSplit, {}, [&] { conclude(w, softmax, rows); });
        Int part = w.place.indices[kHeadPart].first;
        w.branch(isSplit, {}, [&] {
          w.store(softmax.acc, partAccs,
                  w.locateHead(rows, letters.value, value.width, part));
        });
        w.branch(isSplit && isEqual(part, 0), {}, [&] {
          w.store(softmax.rowMax, partMaxima, rows);
          w.store(softmax.rowSum, partSums, rows);
        });
      });
  w.finish(condition, schedule.getAttr(op.getContext()));
}

/// A workgroup takes one query, and its parts are the rows of a tile.
void Forward::buildMerge(Int condition) {
  constexpr int kMostRows = 32;
  if (condition.is(0))
    return;
  Workgroup w(problem);
  w.b.setLoc(NameLoc::get(w.b.getStringAttr("merge"), w.b.getLoc()));
  for (char letter : problem.clauses.getRowTerm() + kHeadPart)
    w.place.indices[letter] = w.addAxis(problem.getExtent(letter));
  Int parts = w.pass(problem.getExtent(kKeyPart));
  int size = std::clamp<int64_t>(parts.getConstant().value_or(kMostRows), 2,
                                 kMostRows);
  Softmax softmax = {w.fill({1, 1}, -INFINITY), w.fill({1, 1}, 0),
                     w.fill({1, value.width}, 0)};
  w.loop(
      0, ceilDiv(parts, size), 1,
      {&softmax.rowMax, &softmax.rowSum, &softmax.acc}, [&](Int step) {
        Place rows =
            w.place.withShape({size, 1}).with(kKeyPart, {step * size, 0});
        Value maxima =
            w.load(partMaxima, rows, createFloat(w.b, w.f32, -INFINITY));
        Value before = std::exchange(
            softmax.rowMax,
            w.max(softmax.rowMax, w.reduce(FoldKind::Max, maxima, 0)));
        Value shift = makeFinite(w, softmax.rowMax);
        Value weights = exp(w, w.sub(maxima, shift));
        Value rescale = exp(w, w.sub(before, shift));
        auto addParts = [&](Value sum, Value own) {
          return w.apply<math::FmaOp>(
              {sum, rescale, w.reduce(FoldKind::Sum, w.mul(own, weights), 0)});
        };
        softmax.rowSum = addParts(softmax.rowSum, w.load(partSums, rows));
        softmax.acc = addParts(
            softmax.acc, w.loadHead(partAccs, rows, letters.value, value.width,
                                    w.place.indices[kHeadPart].first));
      });
  conclude(w, softmax, w.place);
  w.finish(condition);
}

Int Forward::countParts(int rows) const {
  // Fewer keys do not repay the second launch.
  constexpr int kLeastKeys = 1024, kLeastKeysOfPart = 256, kMostParts = 64;
  const AttentionClauses &clauses = problem.clauses;
  Int sequences =
      letters.sequence ? max(problem.getExtent(letters.sequence), 1) : 1;
  auto getUsual = [&](const SequenceAxis &axis) {
    return axis.isPacked ? ceilDiv(axis.extent, sequences) : axis.extent;
  };
  Int queries = getUsual(problem.queries), keys = getUsual(problem.keys);
  if (clauses.isCausal && !clauses.isBottomRight)
    keys = min(keys, queries);
  if (problem.isBounded(0) && (clauses.isCausal || clauses.isBottomRight))
    if (std::optional<int64_t> left = getConstantIntValue(clauses.window[0]))
      keys = min(keys, queries + std::min(*left, TileProgram::kMaxExtent));
  Int tiles = max(sequences * problem.count(letters.batch + kHeadPart) *
                      ceilDiv(queries * problem.count(letters.groups), rows),
                  1);
  int units = problem.target.numCUs;
  return select(
      isAtMost(kLeastKeys, keys) && isAtMost(2 * tiles, units),
      min(min(2 * units / tiles, keys / kLeastKeysOfPart), kMostParts), 1,
      problem.b.getIndexType());
}

LogicalResult Forward::convert() {
  // What a product takes of a head that does not stay on the chip, and the
  // values that an accumulator takes of a dynamic one.
  constexpr int kStreamed = 64, kUsualValues = 128;
  // The most rows of a kernel for few queries, and the most positions that it
  // is the better one for.
  constexpr int kFewRows = 64, kLeastRows = 16, kFewPositions = 32;
  if (failed(problem.bind()) || failed(addResults()))
    return failure();
  FailureOr<kernel::Schedule> schedule = problem.getSchedule();
  if (failed(schedule))
    return failure();
  int bytes = plan::getStorageBytes(problem.weightType);
  HeadLimits limits = problem.target.heads;
  head = problem.cutHead(letters.head, limits.queryBytes, kStreamed);
  value = problem.cutHead(letters.value, limits.values * bytes,
                          problem.getExtent(letters.value).getConstant()
                              ? limits.values
                              : kUsualValues);
  (void)problem.extents.bind(kHeadPart, value.count, "");

  int rows = std::clamp<int>(
      llvm::bit_floor<unsigned>(problem.target.shared.bytesPerWorkgroup / 2 /
                                (head.width * bytes)),
      kLeastRows, kFewRows);
  std::optional<int> fixed = kernel::Schedule(problem.clauses.schedule).splitK;
  Int parts = fixed ? Int(*fixed) : countParts(rows),
      isSplit = isLess(1, parts);
  (void)problem.extents.bind(kKeyPart, parts, "");
  Int isFew = isSplit | isAtMost(problem.queries.extent,
                                 kFewPositions *
                                     (problem.queries.isPacked
                                          ? problem.getExtent(letters.sequence)
                                          : 1));

  if (!isSplit.is(0)) {
    std::string term = kKeyPart + problem.clauses.getRowTerm();
    for (Tensor *tensor : {&partMaxima, &partSums, &partAccs}) {
      *tensor = {{},
                 tensor == &partAccs ? term + letters.value : term,
                 /*isMinor=*/tensor != &partAccs};
      SmallVector<Int> shape = problem.extents.getExtents(tensor->term);
      shape.front() = select(isSplit, parts, 0);
      FailureOr<Storage> storage =
          problem.storages.allocate(problem.b.getF32Type(), shape);
      if (failed(storage))
        return failure();
      tensor->storage = *storage;
      tensor->storage.extents.front() = parts;
    }
  }

  // The user's schedule is for the kernel that takes many queries, if any does.
  kernel::Schedule own = isFew.is(1) ? *schedule : kernel::Schedule();
  if (!own.tile.empty() && own.tile[0] != 1)
    rows = std::exchange(own.tile[0], 1);
  buildKernel(isFew, rows, /*splits=*/true, own);
  buildMerge(isSplit);
  buildKernel(!isFew, kQueries, /*splits=*/false, *schedule);
  return success();
}

LogicalResult attention::convert(ImplicitLocOpBuilder &b, Storages &storages,
                                 const kernel::FusedOps &fused,
                                 AttentionOp op) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  Problem problem(b, storages, op, *id->target);
  return Forward(problem, fused).convert();
}
