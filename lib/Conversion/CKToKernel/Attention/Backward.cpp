//===- Backward.cpp - The gradients of attention --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With P the weights and D = rowsum(dO * O), which a first kernel finds:
//
//     dS = P * (dO V^T - D)    dV = P^T dO    dK = dS^T Q    dQ = dS K
//
// A workgroup keeps a tile of keys with their dK and dV, and walks along the
// queries. Its tiles are transposed, so that P and dS feed the next MMAs from
// registers. It adds its part of dQ atomically, or else another kernel finds P
// and dS again for each tile of queries, which gives the same bits in every
// run.
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::attention;
using std::numbers::log2e;

namespace {
class Backward {
public:
  explicit Backward(Problem &problem)
      : problem(problem), letters(problem.letters),
        op(cast<AttentionBwdOp>(problem.clauses.op)) {}

  LogicalResult convert();

private:
  /// Whether the schedule allows them, and they pay.
  bool usesAtomics() const;
  LogicalResult addTensors();
  void buildRowSums();
  /// The gradients of the keys and the values, and with atomics the queries'.
  void buildKeys(const kernel::Schedule &schedule);
  void buildQueries();
  /// Emits a map that stores `scale * source`, or without a source zeros.
  void buildCopy(const Tensor &source, const Tensor &result);

  /// The weights after dropout, and the gradient of the products over the
  /// scale.
  struct Gradients {
    Value weights, products;
  };
  /// `sums` are `dO V^T`, and `rows` is where the queries are. If they are the
  /// columns of the tile, all is transposed.
  Gradients differentiate(Workgroup &w, const Span &queries, const Span &keys,
                          const Place &rows, Value products, Value sums);
  /// Where the gradients of the keys at `results` go.
  Place locateKeyResults(Workgroup &w, const Place &results);

  Problem &problem;
  const AttentionLetters &letters;
  AttentionBwdOp op;
  /// How a product takes the heads, and how their gradients are shared among
  /// workgroups.
  HeadParts head = {}, value = {}, headShare = {}, valueShare = {};
  Tensor output, lse, outputGradient;
  Tensor queryGradient, keyGradient, valueGradient, biasGradient;
  /// For each query: what is subtracted from a score, and `rowsum(dO * O)`.
  Tensor shifts, rowSums;
  /// With atomics, the queries' gradient in f32.
  Tensor querySums;
};
} // namespace

static void nameKernel(Workgroup &w, StringRef name) {
  w.b.setLoc(NameLoc::get(w.b.getStringAttr(name), w.b.getLoc()));
}

void Backward::buildRowSums() {
  Workgroup w(problem);
  nameKernel(w, "row sums");
  for (char letter :
       getOtherLetters(problem.clauses.getRowTerm(), {&letters.query, 1}))
    w.place.indices[letter] = w.addAxis(problem.getExtent(letter));
  Place rows = w.place.withShape({kQueries, 1})
                   .with(letters.query,
                         {w.addAxis(problem.queries.extent, kQueries), 0});
  Value sums = w.fill(rows.shape, 0);
  w.loop(0, w.pass(value.count), 1, &sums, [&](Int part) {
    auto load = [&](const Tensor &tensor) {
      return w.convert(
          w.loadHead(tensor, rows, letters.value, value.width, part), w.f32);
    };
    Value first = load(output);
    sums = w.add(
        sums, w.reduce(FoldKind::Sum, w.mul(first, load(outputGradient)), 1));
  });
  w.store(sums, rowSums, rows);
  // The weights of a query that sees no key must be 0.
  Value shift = w.load(lse, rows);
  w.store(w.where(w.isEqual(shift, -INFINITY), INFINITY,
                  problem.isPlain() ? w.mul(shift, log2e) : shift),
          shifts, rows);
  if (querySums)
    w.loop(0, w.pass(head.count), 1, {}, [&](Int part) {
      w.store(createFloat(w.b, w.f32, 0), querySums,
              w.locateHead(rows, letters.head, head.width, part));
    });
  w.finish(1);
}

Backward::Gradients Backward::differentiate(Workgroup &w, const Span &queries,
                                            const Span &keys, const Place &rows,
                                            Value products, Value sums) {
  bool isTransposed = queries.positions.side == 1;
  Place place =
      w.locateScores(queries, keys, tile::getShape(products.getType()));
  auto loadColumn = [&](const Tensor &tensor) {
    if (!isTransposed) {
      // It is the same for all keys.
      OpBuilder::InsertionGuard restore(w.b);
      w.b.setInsertionPoint(w.b.getInsertionBlock()->getParentOp());
      return w.load(tensor, rows);
    }
    return w.transpose(w.load(tensor, rows));
  };

  Value slope, shift = loadColumn(shifts);
  Value weights = w.exp2(
      problem.isPlain()
          ? w.apply<math::FmaOp>({products, w.mul(w.getScale(), log2e),
                                  w.apply<arith::NegFOp>({shift})})
          : w.mul(w.sub(w.getScores(products, place, &slope), shift), log2e));
  weights = w.hide(weights, queries, keys, 0);
  weights = w.where(w.getMask(place), weights, 0.0);

  Gradients gradients = {weights, {}};
  if (Value factors = w.getDropout(place)) {
    gradients.weights = w.mul(weights, factors);
    sums = w.mul(sums, factors);
  }
  gradients.products = w.mul(weights, w.sub(sums, loadColumn(rowSums)));
  if (biasGradient && isTransposed)
    w.branch(isEqual(w.place.indices[kHeadPart].first, 0), {},
             [&] { w.store(gradients.products, biasGradient, place); });
  if (slope)
    gradients.products = w.mul(gradients.products, slope);
  return gradients;
}

/// Each entry of a page table has a page of its own.
Place Backward::locateKeyResults(Workgroup &w, const Place &results) {
  if (!problem.pages)
    return results;
  const Index &index = results.indices.at(letters.key);
  Value position = w.getIndices(index, results.shape);
  Value exists = w.isLess(position, index.end.value_or(w.keys.end));
  Int slots = max(w.pass(problem.getExtent(letters.key)), 1);
  Type i64 = w.b.getI64Type();
  Int first = w.place.indices[letters.sequence].first.castTo(i64) *
              w.pass(problem.pages.getExtent(letters.page)).castTo(i64);
  return results
      .with(letters.page,
            Index(w.add(w.convert(w.div(position, slots), i64), first)))
      .with(letters.key, Index(w.where(exists, w.rem(position, slots), -1)));
}

void Backward::buildKeys(const kernel::Schedule &schedule) {
  Workgroup w(problem);
  auto buildTile = [&](const Span &keys, const Place &results) {
    Int part = w.place.indices[kHeadPart].first;
    Place memory = w.locateKeys(keys.first, kKeys, /*mayStartEarly=*/true);
    Value key;
    auto multiplyQueries = w.prepareProduct(problem.key, memory, problem.query,
                                            letters.head, head, &key);
    auto multiplyGradients = w.prepareProduct(
        problem.value, memory, outputGradient, letters.value, value);
    // A tile that a product has whole serves the gradients too.
    auto getShare = [&](Value whole, const Tensor &tensor, const Place &rows,
                        char letter, HeadParts share) {
      return whole && part.is(0)
                 ? whole
                 : w.loadHead(tensor, rows, letter, share.width, part);
    };
    key = getShare(key, problem.key, memory, letters.head, headShare);

    Value keySums = w.fill({kKeys, headShare.width}, 0);
    Value valueSums = w.fill({kKeys, valueShare.width}, 0);
    auto [begin, end] = w.getSeeingQueries(keys);
    auto addQueries = [&](Int first) {
      Place rows = w.locateQueries(first, kQueries);
      Value query, gradient;
      Value products = multiplyQueries(rows, &query);
      Value sums = multiplyGradients(rows, &gradient);
      Gradients own = differentiate(w, w.getSpan(first, kQueries, 1), keys,
                                    rows, products, sums);
      Value slopes = w.roundWeights(own.products);
      Value weights = w.roundWeights(own.weights);
      // The first MMA hides how the slopes reach shared memory, and the last
      // how the queries' part leaves.
      keySums = w.multiply(
          slopes, getShare(query, problem.query, rows, letters.head, headShare),
          keySums);
      // As a first operand the keys can stay in registers, but not for wgmma.
      Value queryPart;
      if (querySums)
        queryPart = problem.target.has(Feature::WarpgroupMma)
                        ? w.multiply(w.transpose(slopes), key)
                        : w.transpose(w.multiply(w.transpose(key), slopes));
      valueSums = w.multiply(
          weights,
          getShare(gradient, outputGradient, rows, letters.value, valueShare),
          valueSums);
      if (querySums)
        w.store(queryPart, querySums,
                w.locateHead(rows, letters.head, headShare.width, part),
                /*isAtomic=*/true);
    };
    w.loop(0, w.pass(problem.count(letters.groups)), 1, {&keySums, &valueSums},
           [&](Int group) {
             w.setDigits(letters.groups, group);
             w.loop(begin, end, w.getSize(kQueries), {&keySums, &valueSums},
                    addQueries);
           });

    Place rows = locateKeyResults(w, results);
    w.store(valueSums, valueGradient,
            w.locateHead(rows, letters.value, valueShare.width, part));
    w.store(w.mul(keySums, w.getScale()), keyGradient,
            w.locateHead(rows, letters.head, headShare.width, part));
  };
  w.forEachTile(problem.getOuterLetters(problem.keys) + kHeadPart, problem.keys,
                kKeys, "", buildTile);
  w.finish(1, schedule.getAttr(op.getContext()));
}

void Backward::buildQueries() {
  Workgroup w(problem);
  nameKernel(w, "query gradient");
  auto buildTile = [&](const Span &queries, const Place &results) {
    Int part = w.place.indices[kHeadPart].first;
    // A query's row has no effect on another's, so its loads need no end.
    Place rows = results;
    rows.indices[letters.query].end.reset();
    auto multiplyKeys =
        w.prepareProduct(problem.query, rows, problem.key, letters.head, head);
    auto multiplyValues = w.prepareProduct(outputGradient, rows, problem.value,
                                           letters.value, value);
    Value acc = w.fill({kQueries, headShare.width}, 0);
    auto [begin, end] = w.getSeenKeys(queries);
    w.loop(begin, end, w.getSize(kKeys), &acc, [&](Int first) {
      Place memory = w.locateKeys(first, kKeys);
      Value key, products = multiplyKeys(memory, &key);
      Value sums = multiplyValues(memory, nullptr);
      Gradients own = differentiate(w, queries, w.getSpan(first, kKeys, 1),
                                    rows, products, sums);
      if (!key || !part.is(0))
        key = w.loadHead(problem.key, memory, letters.head, headShare.width,
                         part);
      acc = w.multiply(w.roundWeights(own.products), key, acc);
    });
    w.store(w.where(w.isInSequence(queries), w.mul(acc, w.getScale()), 0.0),
            queryGradient,
            w.locateHead(results, letters.head, headShare.width, part));
  };
  w.forEachTile(problem.getOuterLetters(problem.queries) + letters.groups +
                    kHeadPart,
                problem.queries, kQueries, "", buildTile);
  w.finish(1);
}

void Backward::buildCopy(const Tensor &source, const Tensor &result) {
  ImplicitLocOpBuilder b(
      NameLoc::get(problem.b.getStringAttr("copy"), op.getLoc()), problem.b);
  Letters own(b);
  (void)own.bind(result.term, result.storage.extents);
  for (char letter : result.term)
    own.addAxis(letter, kernel::AxisKind::M);
  if (source)
    own.spec.inputs = {own.getAccess(source.storage, source.term)};
  own.spec.outputs = {own.getAccess(result.storage, result.term)};
  Type f32 = b.getF32Type(), type = result.getElementType();
  own.spec.create(
      b, [&](ImplicitLocOpBuilder &b, ValueRange x) -> kernel::Elements {
        if (!source)
          return {createFloat(b, type, 0)};
        Value scale = op.getScale()
                          ? op.getScale()
                          : getDefaultScale(b, problem.getExtent(letters.head));
        return {convertElement(b, arith::MulFOp::create(b, x[0], scale), f32,
                               type)};
      });
}

bool Backward::usesAtomics() const {
  // Atomics spare two of seven products. That pays only with the registers for
  // a tile of many keys, and beside the fastest matrix units in long loops or
  // never.
  constexpr int kMostElements = 128, kLeastQueriesOfWgmma = 4096;
  const Target &target = problem.target;
  int width = std::max(headShare.width, valueShare.width);
  if (!kernel::Schedule(problem.clauses.schedule).atomics ||
      !problem.getExtent(kHeadPart).is(1) || width > kMostElements)
    return false;
  if (!target.has(Feature::WarpgroupMma))
    return target.has(Feature::Mfma2 | Feature::Mfma3) &&
           !target.has(Feature::Mfma4);
  return width == kMostElements && !problem.queries.isPacked &&
         isAtMost(kLeastQueriesOfWgmma << problem.isBounded(1),
                  problem.queries.extent)
             .is(1);
}

LogicalResult Backward::addTensors() {
  const AttentionClauses &clauses = problem.clauses;
  auto set = [](Tensor &tensor, const FailureOr<Tensor> &found) {
    tensor = found.value_or(Tensor());
    return succeeded(found);
  };
  auto addLike = [&](Value result, const Tensor &operand) {
    SmallVector<Int> shape = operand.storage.extents;
    if (problem.pages && operand.has(letters.page))
      shape[operand.term.find(letters.page)] =
          problem.getExtent(letters.sequence) *
          problem.pages.getExtent(letters.page);
    return problem.addResult(result, operand.term, shape);
  };
  Type f32 = problem.b.getF32Type();
  std::string rows =
      getOtherLetters(clauses.getRowTerm(), {&letters.query, 1}) +
      letters.query;
  return success(
      set(output, problem.addInput(op.getOutput(), clauses.result)) &&
      set(lse, problem.addInput(op.getLse(), clauses.getRowTerm())) &&
      set(outputGradient,
          problem.addInput(op.getOutputGradient(), clauses.result)) &&
      set(queryGradient, addLike(op.getQueryGradient(), problem.query)) &&
      set(keyGradient, addLike(op.getKeyGradient(), problem.key)) &&
      set(valueGradient, addLike(op.getValueGradient(), problem.value)) &&
      (!op.getBiasGradient() ||
       set(biasGradient,
           addLike(op.getBiasGradient(), problem.getTensor(clauses.bias)))) &&
      set(shifts, problem.allocate(f32, rows)) &&
      set(rowSums, problem.allocate(f32, rows)) &&
      (!usesAtomics() ||
       set(querySums, problem.allocate(f32, rows + letters.head))));
}

LogicalResult Backward::convert() {
  // What a tile takes of a head that does not stay on the chip: for a product,
  // and of a gradient.
  constexpr int kStreamed = 64, kShare = 128;
  int heldBytes = problem.target.heads.gradientBytes;
  if (failed(problem.bind()))
    return failure();
  FailureOr<kernel::Schedule> schedule = problem.getSchedule();
  if (failed(schedule))
    return failure();
  head = problem.cutHead(letters.head, heldBytes, kStreamed);
  value = problem.cutHead(letters.value, heldBytes, kStreamed);
  headShare = problem.cutHead(letters.head, heldBytes, kShare);
  valueShare = problem.cutHead(letters.value, heldBytes, kShare);
  (void)problem.extents.bind(kHeadPart, max(headShare.count, valueShare.count),
                             "");

  if (failed(addTensors()))
    return failure();

  buildRowSums();
  // Tiles that are hidden are not visited.
  if (biasGradient)
    buildCopy({}, biasGradient);
  buildKeys(*schedule);
  if (querySums)
    buildCopy(querySums, queryGradient);
  else
    buildQueries();
  return success();
}

LogicalResult attention::convert(ImplicitLocOpBuilder &b, Storages &storages,
                                 const kernel::FusedOps &, AttentionBwdOp op) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  Problem problem(b, storages, op, *id->target);
  return Backward(problem).convert();
}
