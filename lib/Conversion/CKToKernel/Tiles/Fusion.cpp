//===- Fusion.cpp - Kernels of GEMMs, gathers and scatters ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each result is stored at the kernel's points. What it needs is computed on
// demand, at the points where it is read: a gather reads at its indices, and a
// GEMM reads its operands inside its main loop.
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "TileGrid.h"

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/GemmFusion.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tiles;

namespace {
/// A tensor, and the grid's letters along its axes.
struct Read {
  bool operator<(const Read &other) const {
    return std::pair(tensor.getImpl(), term) <
           std::pair(other.tensor.getImpl(), other.term);
  }

  Value tensor;
  std::string term;
};

/// Letters of an op, and those of the grid that they stand for.
struct Renaming {
  std::string operator()(StringRef term) const {
    return renameLetters(term, from, to);
  }
  void add(char letter, char other) {
    from += letter;
    to += other;
  }

  std::string from, to;
};

/// A tensor that the kernel writes.
struct Output {
  /// The value inside the fusion, and the one by which other ops know it.
  Value inner, outer;
  /// That of the result, or of a scatter's updates.
  std::string term;
};

class Generator {
public:
  Generator(ImplicitLocOpBuilder &b, Storages &storages, Operation *fusion);
  LogicalResult emit();

private:
  bool isMember(Value value) const {
    return members.contains(value.getDefiningOp());
  }
  SmallVector<Int> getShape(Value tensor) const {
    return isMember(tensor) ? shapes.at(tensor) : storages.get(tensor).extents;
  }
  /// The parts that the updates of `op` are concatenated from, or else those.
  SmallVector<Value> getParts(ScatterOp op) const;
  /// Finds the extents of the results of `op`, and emits its checks.
  LogicalResult bind(Operation *op);

  /// Finds the GEMMs that are read at the kernel's points, and the letters that
  /// indices vary along.
  void survey(const Read &read, bool isIndex);
  void addGrid(StringRef letters);
  LogicalResult addGemmGrid(StringRef letters);
  LogicalResult addGroupedRows(GemmOp op, char letter);

  Value evaluate(const Read &read);
  void mapInputs(const Signature &signature, const Renaming &rename,
                 size_t skipped, Block &body, IRMapping &mapping);
  void evaluateCode(Operation *op, const Signature &signature, Renaming rename);
  /// Places the letters that `indices` give, and returns the indexed tensor's
  /// term.
  std::string locate(const Signature &signature, Renaming rename,
                     size_t firstIndex, Value isWanted = {});
  /// Runs one main loop for `gemms`, and keeps their sums.
  void multiply(ArrayRef<Read> gemms, tile::Extent step);
  LogicalResult store(const Output &output);

  ImplicitLocOpBuilder &b;
  Storages &storages;
  TileGrid w;
  SetVector<Operation *> members;
  SmallVector<Output> outputs;
  DenseMap<Value, SmallVector<Int>> shapes;

  SmallVector<Read> gemms;
  std::string indexLetters;
  /// The width of the columns of a GEMM's tile.
  tile::Extent width = kColumns;
  /// Of stacked groups: the letter of the workgroup's, and whether it has rows
  /// to multiply.
  char group = 0;
  Int hasWork = 1;
  std::map<Read, Value> tiles, sums;
};
} // namespace

Generator::Generator(ImplicitLocOpBuilder &b, Storages &storages, Operation *op)
    : b(b), storages(storages), w(b) {
  auto fusion = dyn_cast<kernel::TileFusionOp>(op);
  if (!fusion) {
    members.insert(op);
    Signature signature = *Signature::get(op);
    outputs.push_back(
        {op->getResult(0), op->getResult(0),
         isa<ScatterOp>(op) ? signature.operands[1] : signature.results[0]});
    return;
  }
  members.insert_range(
      llvm::make_pointer_range(fusion.getBody()->without_terminator()));
  for (auto [inner, outer, term] : llvm::zip_equal(
           fusion.getBody()->back().getOperands(), fusion.getResults(),
           fusion.getTerms().getAsValueRange<StringAttr>()))
    outputs.push_back({inner, outer, term.str()});
}

SmallVector<Value> Generator::getParts(ScatterOp op) const {
  auto concat = op.getUpdates().getDefiningOp<tensor::ConcatOp>();
  if (concat && members.contains(concat))
    return concat.getInputs();
  return {op.getUpdates()};
}

LogicalResult Generator::bind(Operation *op) {
  b.setLoc(op->getLoc());
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    FailureOr<SmallVector<Int>> shape = getConcatenatedShape(
        b, concat, llvm::map_to_vector(concat.getInputs(), [&](Value part) {
          return getShape(part);
        }));
    if (succeeded(shape))
      shapes[concat] = *shape;
    return shape;
  }
  Signature signature = *Signature::get(op);
  Letters letters(b);
  for (auto [input, term] : signature.getInputs())
    if (isa<TensorType>(input->get().getType()) &&
        failed(letters.bind(term, getShape(input->get()))))
      return failure();
  if (auto gemm = dyn_cast<GemmOp>(op);
      gemm && gemm.getGroupSizes() &&
      failed(letters.bind('g', getShape(gemm.getGroupSizes())[0],
                          "in the groups' sizes")))
    return failure();
  for (auto [result, term] :
       llvm::zip_equal(op->getResults(), signature.results)) {
    if (failed(letters.bindResult(result, term)))
      return failure();
    shapes[result] = letters.getExtents(term);
  }
  return success();
}

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

void Generator::survey(const Read &read, bool isIndex) {
  if (isIndex)
    indexLetters += read.term;
  Operation *op = read.tensor.getDefiningOp();
  if (isIndex || !members.contains(op) || !tiles.try_emplace(read).second)
    return;
  Signature signature = *Signature::get(op);
  StringRef result = signature.getTerm(read.tensor);
  if (isa<GemmOp>(op))
    gemms.push_back(read);
  // A GEMM's operands, and what a gather reads, are at other points.
  size_t skipped = isa<GemmOp>(op) ? 2 : isa<GatherOp>(op);
  for (auto [input, term] : llvm::drop_begin(signature.getInputs(), skipped)) {
    std::string own = term;
    for (char &letter : own)
      letter = result.contains(letter) ? read.term[result.find(letter)] : '~';
    survey({input->get(), own}, isa<GatherOp>(op));
  }
}

/// The columns follow memory, unless an index varies along the fastest letter.
void Generator::addGrid(StringRef letters) {
  std::string all = w.dropUnits(letters);
  size_t columns =
      !all.empty() && !llvm::is_contained(indexLetters, all.back());
  w.addRows(StringRef(all).drop_back(columns));
  w.addColumns(StringRef(all).take_back(columns));
}

/// Each group may leave a tile unfinished. The rows after the last are one more
/// group, of empty sums. Spare tiles come last: among the others they would let
/// some workgroups run ahead, and miss their neighbours' operands in L2.
LogicalResult Generator::addGroupedRows(GemmOp op, char letter) {
  const Storage &sizes = storages.get(op.getGroupSizes());
  FailureOr<Storage> offsets =
      findGroupOffsets(b, storages, sizes, w.getExtent(letter));
  if (failed(offsets))
    return failure();
  int64_t count =
      getShapeOf(op.getRhs())[Signature::get(op)->operands[1].find('g')];
  Int height = w.getSize(kRows), rows = w.pass(w.getExtent(letter));
  Int number = w.addAxis(w.getExtent(letter), kRows, count + 1) / height;
  std::string entry = w.addLetters(offsets->extents);
  auto countBefore = [&](Int which, Int unit) {
    w.setIndex(entry[0], (unit - 1).get(w.b, w.i32));
    w.setIndex(entry[1], which.get(w.b, w.i32));
    return max(
        min(Int(w.b, w.load(*offsets, entry, rows.get(w.b, w.i32))), rows), 0);
  };
  auto getOffset = [&](Int which) { return countBefore(which, 1); };
  auto getFirstTile = [&](Int which) { return countBefore(which, height); };
  Int found = 0;
  for (int64_t step = llvm::bit_floor<uint64_t>(count); step != 0; step /= 2)
    found = select(isAtMost(found + step, count) &&
                       isAtMost(getFirstTile(found + step), number),
                   found + step, found, w.i32);
  Int first = getOffset(found) + max(number - getFirstTile(found), 0) * height,
      end = getOffset(found + 1);
  w.setSide(letter, {first, 0, end}, kRows);
  group = w.addLetter(count);
  w.setIndex(group, found.get(w.b, w.i32));
  hasWork = isLess(found, count) && isLess(first, end);
  return success();
}

LogicalResult Generator::addGemmGrid(StringRef letters) {
  auto op = gemms[0].tensor.getDefiningOp<GemmOp>();
  Renaming rename = {Signature::get(op)->results[0], gemms[0].term};
  GemmLetters own(op);
  std::string rows = rename(own.m),
              columns = getCommonLetters(letters, rename(own.n));
  for (std::string *side : {&rows, &columns})
    *side =
        w.dropUnits(*side).empty() ? side->substr(0, 1) : w.dropUnits(*side);
  columns = columns.back();
  std::string outer = w.dropUnits(getOtherLetters(letters, rows + columns));

  // Workgroups that are numbered alike share their rows.
  std::string heads = getCommonLetters(outer, rename(own.n));
  w.addOuter(getOtherLetters(outer, heads));
  if (!op.getGroupSizes())
    w.addRows(rows);
  else if (failed(addGroupedRows(op, rows[0])))
    return failure();
  w.addOuter(heads);
  // A chained GEMM takes all its columns, or it would repeat the one before it.
  constexpr int kUnit = 16;
  if (op.getLhs().getDefiningOp<GemmOp>() && isMember(op.getLhs()))
    width = llvm::alignTo(*w.getExtent(columns[0]).getConstant(), kUnit);
  w.addColumns(columns, width);
  multiply(gemms, width.letter ? kDepth : kColumns);
  return success();
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

void Generator::multiply(ArrayRef<Read> reads, tile::Extent step) {
  auto first = reads[0].tensor.getDefiningOp<GemmOp>();
  Signature signature = *Signature::get(first);
  StringRef term = signature.operands[0];
  SmallVector<Int> shape = getShape(first.getLhs());
  // The last of the summed letters runs along the tiles of both operands.
  Renaming left = {signature.results[0], reads[0].term};
  std::string summed;
  for (char letter : GemmLetters(first).k)
    left.add(letter,
             summed.append(1, w.addLetter(shape[term.find(letter)])).back());
  char inner = summed.back(), depth = w.addLetter(w.getExtent(inner));
  std::string lhsTerm = left(term), shared = lhsTerm;
  llvm::replace(shared, inner, depth);

  // The indices of gathered rows are loaded once, or each step would wait for
  // them.
  if (auto gather = first.getLhs().getDefiningOp<GatherOp>();
      members.contains(gather)) {
    Signature own = *Signature::get(gather);
    for (auto [input, indexTerm] : llvm::drop_begin(own.getInputs()))
      evaluate(
          {input->get(), renameLetters(indexTerm, own.results[0], lhsTerm)});
  }

  // The first GEMM of a chain has the step of the second for its columns.
  tile::Extent columns = step.letter ? width : kColumns;
  SmallVector<Value> accs(reads.size(), w.fill({kRows, columns}, 0));
  SmallVector<Value *> carried(llvm::make_pointer_range(accs));
  auto buildStep = [&](Int position) {
    llvm::SaveAndRestore outside(tiles);
    w.setSide(inner, {position, 1}, step);
    w.setSide(depth, {position, 0}, step);
    Value lhs = evaluate({first.getLhs(), lhsTerm});
    // What is computed beyond the end need not be 0, nor finite.
    if (isMember(first.getLhs()) && !first.getLhs().getDefiningOp<GatherOp>())
      lhs = w.where(w.isInside(inner), lhs, 0.0);
    lhs = w.broadcast(lhs, {kRows, step});
    for (auto [read, acc] : llvm::zip_equal(reads, accs)) {
      Signature own = *Signature::get(read.tensor.getDefiningOp());
      Renaming right = {own.results[0] + own.operands[0], read.term + shared};
      if (group)
        right.add('g', group);
      acc = w.multiply(
          lhs, evaluate({own.inputs[1]->get(), right(own.operands[1])}), acc);
    }
  };
  auto buildLoops = [&](auto &self, StringRef letters) -> void {
    Int end = w.pass(w.getExtent(letters[0]));
    if (letters.size() == 1)
      return w.loop(0, step.letter ? select(hasWork, end, 0, w.i32) : 1,
                    w.getSize(step), carried, buildStep);
    w.loop(0, end, 1, carried, [&](Int position) {
      w.setIndex(letters[0], position.get(w.b, w.i32));
      self(self, letters.drop_front());
    });
  };
  buildLoops(buildLoops, summed);
  for (auto [read, acc] : llvm::zip_equal(reads, accs))
    sums[read] = acc;
}

void Generator::mapInputs(const Signature &signature, const Renaming &rename,
                          size_t skipped, Block &body, IRMapping &mapping) {
  size_t count = signature.inputs.size() - skipped;
  for (auto [entry, argument] :
       llvm::zip_equal(llvm::drop_begin(signature.getInputs(), skipped),
                       body.getArguments().take_back(count))) {
    auto [input, term] = entry;
    mapping.map(argument, isa<TensorType>(input->get().getType())
                              ? evaluate({input->get(), rename(term)})
                              : w.capture(input->get()));
  }
}

/// A reduction has one short sum at most, which is unrolled.
void Generator::evaluateCode(Operation *op, const Signature &signature,
                             Renaming rename) {
  Block &body = op->getRegion(0).front();
  auto getPosition = [&](StringRef letters) {
    Value position = createInteger(w.b, w.b.getI64Type(), 0);
    for (char letter : rename(letters))
      position = w.add(w.mul(position, w.pass(w.getExtent(letter))),
                       w.convert(w.getIndex(letter), w.b.getI64Type()));
    return position;
  };
  IRMapping mapping;
  Block::iterator rest = body.begin();
  if (isPointwise(op)) {
    mapInputs(signature, rename, 0, body, mapping);
  } else {
    FoldOp fold = *body.getOps<FoldOp>().begin();
    char over = cast<ReduceOp>(op).getOver()[0];
    Int extent;
    for (auto [input, term] : signature.getInputs())
      if (size_t axis = term.find(over);
          axis != std::string::npos && !extent.getConstant().value_or(0))
        extent = getShape(input->get())[axis];
    rename.add(over, w.addLetter(extent));
    Value total;
    for (int64_t number : llvm::seq(*extent.getConstant())) {
      llvm::SaveAndRestore outside(tiles);
      w.setIndex(rename.to.back(), Int(number).get(w.b, w.i32));
      mapInputs(signature, rename, 0, body, mapping);
      for (Operation &scalar :
           llvm::make_range(body.begin(), fold->getIterator()))
        w.inlineOp(scalar, mapping, getPosition);
      Value term = w.lookUp(mapping, fold.getOperand(0));
      total = total ? w.add(total, term) : term;
    }
    mapping.map(fold.getResult(0), total);
    rest = std::next(fold->getIterator());
  }
  for (Operation &scalar : llvm::make_range(rest, body.back().getIterator()))
    w.inlineOp(scalar, mapping, getPosition);
  for (auto [result, term, element] : llvm::zip_equal(
           op->getResults(), signature.results, body.back().getOperands()))
    tiles[{result, rename(term)}] = w.lookUp(mapping, element);
}

std::string Generator::locate(const Signature &signature, Renaming rename,
                              size_t firstIndex, Value isWanted) {
  StringRef term = signature.operands[0];
  SmallVector<Int> shape = getShape(signature.inputs[0]->get());
  for (auto [letter, entry] :
       llvm::zip_equal(getOtherLetters(term, rename.from),
                       llvm::drop_begin(signature.getInputs(), firstIndex))) {
    auto [input, own] = entry;
    Value index = evaluate({input->get(), rename(own)});
    rename.add(letter, w.addLetter(shape[term.find(letter)]));
    w.setIndex(rename.to.back(),
               isWanted ? w.where(isWanted, index, -1) : index);
  }
  return rename(term);
}

Value Generator::evaluate(const Read &read) {
  if (auto known = tiles.find(read); known != tiles.end())
    return known->second;
  if (!isMember(read.tensor))
    return tiles[read] = w.load(storages.get(read.tensor), read.term);
  Operation *op = read.tensor.getDefiningOp();
  Signature signature = *Signature::get(op);
  Renaming rename = {signature.getTerm(read.tensor).str(), read.term};
  if (auto gather = dyn_cast<GatherOp>(op))
    return tiles[read] = w.load(storages.get(gather.getSource()),
                                locate(signature, rename, 1));
  auto gemm = dyn_cast<GemmOp>(op);
  if (!gemm) {
    evaluateCode(op, signature, rename);
    return tiles.at(read);
  }

  // The first GEMM of a chain takes its whole sum in one step.
  constexpr int kUnit = 32;
  if (!sums.contains(read))
    multiply(read, llvm::alignTo(int64_t(GemmSize(gemm).k), kUnit));
  Region &epilogue = gemm.getEpilogue();
  Value value =
      w.convertAs(sums.at(read), w.f32,
                  epilogue.empty() ? gemm.getType().getElementType()
                                   : epilogue.getArgument(0).getType());
  if (epilogue.empty())
    return tiles[read] = value;
  IRMapping mapping;
  mapping.map(epilogue.getArgument(0), value);
  mapInputs(signature, rename, 2, epilogue.front(), mapping);
  return tiles[read] = w.inlineCode(epilogue.front(), mapping);
}

LogicalResult Generator::store(const Output &output) {
  auto scatter = output.inner.getDefiningOp<ScatterOp>();
  if (!scatter) {
    FailureOr<Storage> storage =
        storages.addComputed(output.outer, getShape(output.inner));
    if (succeeded(storage))
      w.store(evaluate({output.inner, output.term}), *storage, output.term);
    return storage;
  }
  FailureOr<Storage> storage =
      storages.addUpdated(output.outer, scatter.getDestMutable());
  if (failed(storage))
    return failure();
  Signature signature = *Signature::get(scatter);
  // A row beyond the end has loaded an index of 0.
  std::string term =
      locate(signature, {signature.operands[1], output.term}, 2, w.isRow());
  SmallVector<Value> parts = getParts(scatter);
  for (auto [number, part] : llvm::enumerate(parts)) {
    Storage own = *storage;
    if (parts.size() > 1) {
      char letter =
          output.term
              [scatter.getUpdates().getDefiningOp<tensor::ConcatOp>().getDim()];
      own = own.narrow(b, term.find(letter), w.getExtent(letter) * number,
                       w.getExtent(letter));
    }
    w.store(evaluate({part, output.term}), own, term);
  }
  return success();
}

LogicalResult Generator::emit() {
  Location loc = b.getLoc();
  for (Operation *op : members)
    if (failed(bind(op)))
      return failure();
  b.setLoc(loc);

  auto getPoints = [&](const Output &output) {
    auto scatter = output.inner.getDefiningOp<ScatterOp>();
    return scatter ? getParts(scatter) : SmallVector<Value>{output.inner};
  };
  std::string given = outputs[0].term,
              letters = w.addLetters(getShape(getPoints(outputs[0])[0]));
  for (Output &output : outputs) {
    output.term = renameLetters(output.term, given, letters);
    for (Value tensor : getPoints(output))
      survey({tensor, output.term}, /*isIndex=*/false);
    if (auto scatter = output.inner.getDefiningOp<ScatterOp>()) {
      Signature signature = *Signature::get(scatter);
      for (StringRef term : llvm::drop_begin(signature.operands, 2))
        indexLetters += renameLetters(term, signature.operands[1], output.term);
    }
  }
  tiles.clear();

  if (gemms.empty())
    addGrid(letters);
  else if (failed(addGemmGrid(letters)))
    return failure();
  for (const Output &output : outputs)
    if (failed(store(output)))
      return failure();
  return w.finish();
}

LogicalResult tiles::convertFusion(ImplicitLocOpBuilder &b, Storages &storages,
                                   Operation *fusion) {
  return Generator(b, storages, fusion).emit();
}
