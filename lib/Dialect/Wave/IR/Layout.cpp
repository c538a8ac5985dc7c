//===- Layout.cpp - Layouts of tiles in registers -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/Layout.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

Layout::Layout(Type tile) {
  auto attr = cast<LayoutAttr>(cast<RankedTensorType>(tile).getEncoding());
  llvm::append_range(sides[0], attr.getRows());
  llvm::append_range(sides[1], attr.getColumns());
  fragment = attr.getFragment();
  firstThread = attr.getFirstThread();
}

RankedTensorType Layout::getType(Type elementType) const {
  auto [rows, columns] = getShape();
  return RankedTensorType::get({rows, columns}, elementType,
                               LayoutAttr::get(elementType.getContext(),
                                               sides[0], sides[1], fragment,
                                               firstThread));
}

void Layout::append(int side, Digit digit) {
  if (digit.size > 1)
    sides[side].push_back(digit);
}

static int getCount(const Layout &layout, Digit::Owner owner) {
  int count = 1;
  for (Digit digit :
       llvm::concat<const Digit>(layout.sides[0], layout.sides[1]))
    if (digit.owner == owner)
      count = std::max(count, digit.size * digit.stride);
  return count;
}

int Layout::getRegisterCount() const {
  return getCount(*this, Digit::Register);
}
int Layout::getThreadCount() const { return getCount(*this, Digit::Thread); }

static Point getPoint(const Layout &layout, Digit::Owner owner, int number) {
  Point point = {0, 0};
  for (int side : {0, 1}) {
    int weight = 1;
    for (Digit digit : layout.sides[side]) {
      if (digit.owner == owner && digit.stride != 0)
        point[side] += number / digit.stride % digit.size * weight;
      weight *= digit.size;
    }
  }
  return point;
}

Point Layout::getPointOfRegister(int number) const {
  return getPoint(*this, Digit::Register, number);
}

Point Layout::getPointOfThread(int number) const {
  return getPoint(*this, Digit::Thread, number);
}

int Layout::getRegister(Point point) const {
  int number = 0;
  for (int side : {0, 1}) {
    for (Digit digit : sides[side]) {
      if (digit.owner == Digit::Register)
        number += point[side] % digit.size * digit.stride;
      point[side] /= digit.size;
    }
  }
  return number;
}

int Layout::getRun(int side) const {
  int run = 1;
  for (Digit digit : sides[side]) {
    if (digit.owner != Digit::Register || digit.stride == 0)
      break;
    run *= digit.size;
  }
  return run & -run;
}

SmallVector<SmallVector<int, 16>, 0> Layout::getVectors(int side,
                                                        int width) const {
  SmallVector<SmallVector<int, 16>, 0> vectors;
  for (int first : llvm::seq(getRegisterCount())) {
    Point point = getPointOfRegister(first);
    if (point[side] % width != 0)
      continue;
    SmallVector<int, 16> &vector = vectors.emplace_back();
    for (; int(vector.size()) < width; ++point[side])
      vector.push_back(getRegister(point));
  }
  return vectors;
}

bool Layout::sharesThreads(const Layout &other) const {
  int threads = std::max(getThreadCount(), other.getThreadCount());
  return llvm::all_of(llvm::seq(threads), [&](int thread) {
    return getPointOfThread(thread) == other.getPointOfThread(thread);
  });
}

bool Layout::covers(const Layout &other) const {
  Point shape = getShape();
  return sharesThreads(other) &&
         llvm::all_of(llvm::seq(other.getRegisterCount()), [&](int number) {
           Point point = other.getPointOfRegister(number);
           return point[0] >= shape[0] || point[1] >= shape[1] ||
                  getPointOfRegister(getRegister(point)) == point;
         });
}

/// Numbers the registers again without gaps, keeping their order.
static void renumberRegisters(Layout &layout) {
  SmallVector<Digit *> digits;
  for (Digit &digit : llvm::concat<Digit>(layout.sides[0], layout.sides[1]))
    if (digit.owner == Digit::Register && digit.stride != 0)
      digits.push_back(&digit);
  llvm::sort(digits, [](Digit *l, Digit *r) { return l->stride < r->stride; });
  int count = 1;
  for (Digit *digit : digits)
    digit->stride = std::exchange(count, count * digit->size);
}

Layout Layout::slice(int side, int count) const {
  if (count == 1)
    return *this;
  Layout part = *this;
  Digit slowest = part.sides[side].pop_back_val();
  slowest.size /= count;
  part.append(side, slowest);
  // A cut through a fragment leaves shorter ones.
  if (slowest.stride != 0)
    part.fragment = std::gcd(fragment, slowest.stride * slowest.size);
  renumberRegisters(part);
  return part;
}

Layout Layout::broadcast(int side) const {
  Layout repeated = *this;
  for (Digit &digit : repeated.sides[side])
    if (digit.owner == Digit::Register && digit.stride >= fragment)
      digit.stride = 0;
  renumberRegisters(repeated);
  return repeated;
}

Layout Layout::collapse(int side, bool onlyRuns) const {
  Layout repeated = *this;
  for (Digit &digit : repeated.sides[side]) {
    if (digit.owner != Digit::Register && onlyRuns)
      break;
    if (digit.owner == Digit::Register && digit.stride != 0)
      repeated.fragment =
          std::gcd(repeated.fragment, std::exchange(digit.stride, 0));
  }
  renumberRegisters(repeated);
  return repeated;
}

Layout Layout::drop(int side) const {
  Layout line = collapse(side);
  line.sides[side].clear();
  return line;
}

Layout Layout::transpose() const {
  Layout swapped = *this;
  std::swap(swapped.sides[0], swapped.sides[1]);
  return swapped;
}

std::optional<Layout> Layout::exchange(int side, int l, int r) const {
  Layout result = *this;
  result.sides[side].clear();
  SmallVector<size_t, 2> bits;
  int weight = 1;
  for (Digit digit : sides[side]) {
    // Cut each of the bits out of the digit that has it.
    for (int wanted : {std::min(l, r), std::max(l, r)}) {
      if (wanted < weight || wanted >= weight * digit.size)
        continue;
      int below = wanted / weight;
      if (wanted % weight != 0 || digit.size % (2 * below) != 0)
        return std::nullopt;
      result.append(side, {digit.owner, below, digit.stride});
      bits.push_back(result.sides[side].size());
      result.append(side, {digit.owner, 2, digit.stride * below});
      digit = {digit.owner, digit.size / (2 * below), digit.stride * 2 * below};
      weight = 2 * wanted;
    }
    result.append(side, digit);
    weight *= digit.size;
  }
  if (bits.size() != 2)
    return std::nullopt;
  std::swap(result.sides[side][bits[0]], result.sides[side][bits[1]]);
  return result;
}

Layout wave::getBlockedLayout(Point shape, int threads, int fastSide,
                              int width) {
  int slowSide = 1 - fastSide;
  int fastThreads = std::gcd(threads, shape[fastSide] / width);
  int slowThreads = std::gcd(threads / fastThreads, shape[slowSide]);
  int fastShare = shape[fastSide] / fastThreads;

  Layout layout;
  layout.fragment = width;
  layout.append(fastSide, {Digit::Register, width, 1});
  layout.append(fastSide, {Digit::Thread, fastThreads, 1});
  layout.append(fastSide, {Digit::Register, fastShare / width, width});
  layout.append(slowSide, {Digit::Thread, slowThreads, fastThreads});
  layout.append(slowSide,
                {Digit::Register, shape[slowSide] / slowThreads, fastShare});
  return layout;
}

Layout wave::getDeepLayout(Point shape, int threads, int width,
                           int elementBytes) {
  // As many lanes as a row of banks has widest accesses.
  constexpr int kNeighbours = 8;
  int rowThreads = std::gcd(threads, shape[0] / width);
  int columnThreads = std::gcd(threads / rowThreads, shape[1]);
  int rowShare = shape[0] / rowThreads, columnShare = shape[1] / columnThreads;
  int nearRows = std::gcd(rowThreads, kNeighbours);
  int nearColumns = std::gcd(
      columnThreads,
      std::max(Target::kAccessBytes / (columnShare * elementBytes), 1));

  Layout layout;
  layout.fragment = width;
  layout.append(0, {Digit::Register, width, 1});
  layout.append(0, {Digit::Thread, nearRows, 1});
  layout.append(0,
                {Digit::Thread, rowThreads / nearRows, nearRows * nearColumns});
  layout.append(0, {Digit::Register, rowShare / width, width});
  layout.append(1, {Digit::Register, columnShare, rowShare});
  layout.append(1, {Digit::Thread, nearColumns, nearRows});
  layout.append(1, {Digit::Thread, columnThreads / nearColumns,
                    rowThreads * nearColumns});
  return layout;
}

std::optional<Layout> wave::getLinearLayout(Point shape, int threads,
                                            int fastSide, int width,
                                            int panel) {
  Layout layout;
  layout.fragment = width;
  layout.append(fastSide, {Digit::Register, width, 1});
  int placed = 1, registers = width;
  for (auto [side, extent] : {std::pair(fastSide, panel / width),
                              std::pair(1 - fastSide, shape[1 - fastSide]),
                              std::pair(fastSide, shape[fastSide] / panel)}) {
    int sharers = std::gcd(threads / placed, extent);
    layout.append(side, {Digit::Thread, sharers, placed});
    layout.append(side, {Digit::Register, extent / sharers, registers});
    placed *= sharers;
    registers *= extent / sharers;
    if (placed != threads && sharers != extent)
      return std::nullopt;
  }
  return placed == threads ? std::optional(layout) : std::nullopt;
}

/// The digit of `size` values that counts in steps of `weight` along the index
/// that `digits` spell.
static Digit getSubdigit(ArrayRef<Digit> digits, int weight, int size) {
  for (; weight >= digits.front().size; digits.consume_front())
    weight /= digits.front().size;
  assert(weight * size <= digits.front().size && "digits do not nest");
  return {digits.front().owner, size, digits.front().stride * weight};
}

MmaLayouts MmaLayouts::getPermuted(const Instruction &instruction, int waveSize,
                                   Point shape, Point waves, int depth,
                                   int fastSide, Point runs) {
  MmaLayouts layouts;
  Layout &acc = layouts.acc;
  const InstructionLayout &hardware = instruction.layout;
  // A lane's accumulators run along the instruction's rows, so those take the
  // fast side. The multiplication is transposed if that is the side of n.
  int accRegisters = acc.fragment = instruction.getAccItems();
  int waveStride = waveSize;
  for (int side : {fastSide, 1 - fastSide}) {
    ArrayRef<Digit> accDigits =
        side == fastSide ? hardware.dRow : hardware.dColumn;
    ArrayRef<Digit> operandDigits =
        side == fastSide ? hardware.aRow : hardware.bColumn;

    // Any order of k gives the same sum, so each lane takes consecutive values.
    Layout &operand = layouts.operands[side];
    int items = instruction.getOperandItems();
    int operandRegisters = items * (depth / instruction.getDepth());
    operand.fragment = items;
    operand.append(1, {Digit::Register, items, 1});
    operand.append(1, {Digit::Register, operandRegisters / items, items});
    for (Digit digit : hardware.k)
      if (digit.owner == Digit::Thread)
        operand.append(1, digit);

    // Appends those of the hardware's digits of `owner` whose weights among its
    // own are from `begin` up to `end`.
    auto appendHardware = [&](Digit::Owner owner, int begin = 1,
                              int end = INT_MAX) {
      int weight = 1, own = 1;
      for (Digit digit : accDigits) {
        if (digit.owner == owner) {
          int first = std::clamp(begin / own, 1, digit.size);
          int size = std::clamp(end / own, first, digit.size) / first;
          if (size > 1) {
            acc.append(side, {owner, size, digit.stride * first});
            operand.append(0, getSubdigit(operandDigits, weight * first, size));
          }
          own *= digit.size;
        }
        weight *= digit.size;
      }
    };
    auto appendRepeats = [&](int count) {
      acc.append(side, {Digit::Register, count, accRegisters});
      operand.append(0, {Digit::Register, count, operandRegisters});
      accRegisters *= count;
      operandRegisters *= count;
    };

    // Rows may be dealt to instructions in any order too. Placing some repeats
    // between a lane's items and the next lane's makes its stores wide.
    int repeats = shape[side] / waves[side] / getExtent(accDigits);
    int run = getExtent(accDigits, Digit::Register);
    int adjacent = std::gcd(repeats, std::max(runs[side] / run, 1));
    // Items that the hardware has apart come together only as far as is wanted.
    int together = instruction.is32x32()
                       ? std::max(runs[side], accDigits.front().size)
                       : run;
    appendHardware(Digit::Register, 1, together);
    appendRepeats(adjacent);
    appendHardware(Digit::Thread);
    appendHardware(Digit::Register, together);
    Digit wave = {Digit::Thread, waves[side], waveStride};
    acc.append(side, wave);
    operand.append(0, wave);
    waveStride *= waves[side];
    appendRepeats(repeats / adjacent);
  }
  return layouts;
}

void MmaLayouts::permuteDepth(const Instruction &instruction, int depth) {
  int repeats = depth / instruction.getDepth();
  for (Layout &operand : operands) {
    for (Digit &digit : operand.sides[0])
      if (digit.owner == Digit::Register && digit.stride >= operand.fragment)
        digit.stride *= repeats;
    operand.sides[1].clear();
    for (Digit::Owner owner : {Digit::Register, Digit::Thread}) {
      for (Digit digit : instruction.layout.k)
        if (digit.owner == owner)
          operand.append(1, digit);
      if (owner == Digit::Register)
        operand.append(1, {owner, repeats, operand.fragment});
    }
  }
}

void MmaLayouts::addScales(const Instruction &instruction) {
  const InstructionLayout &hardware = instruction.layout;
  for (auto [operand, scale] : llvm::zip_equal(operands, scales)) {
    scale = operand.drop(1);
    scale.fragment = getExtent(hardware.scales, Digit::Register);
    for (Digit &digit : scale.sides[0])
      if (digit.owner == Digit::Register)
        digit.stride *= scale.fragment;
    llvm::append_range(scale.sides[1], hardware.scales);
    operand.sides[1].assign(hardware.k.begin(), hardware.k.end());
  }
}

MmaLayouts MmaLayouts::getInOrder(const Instruction &instruction, int waveSize,
                                  Point shape, Point waves, int fastSide) {
  const InstructionLayout &hardware = instruction.layout;
  MmaLayouts layouts;
  int accRegisters = layouts.acc.fragment = instruction.getAccItems();
  int waveStride = waveSize * instruction.getWaves();
  waves[1 - fastSide] /= instruction.getWaves();
  for (int side : {fastSide, 1 - fastSide}) {
    ArrayRef<Digit> accDigits =
        side == fastSide ? hardware.dRow : hardware.dColumn;
    int repeats = shape[side] / waves[side] / getExtent(accDigits);
    Digit wave = {Digit::Thread, waves[side], waveStride};
    llvm::append_range(layouts.acc.sides[side], accDigits);
    layouts.acc.append(side, {Digit::Register, repeats, accRegisters});
    layouts.acc.append(side, wave);
    accRegisters *= repeats;
    waveStride *= waves[side];

    Layout &operand = layouts.operands[side];
    operand.fragment = instruction.getOperandItems();
    llvm::append_range(operand.sides[0],
                       side == fastSide ? hardware.aRow : hardware.bColumn);
    operand.append(0, {Digit::Register, repeats, operand.fragment});
    operand.append(0, wave);
    for (Digit digit : hardware.k)
      operand.append(1, digit);
  }
  return layouts;
}
