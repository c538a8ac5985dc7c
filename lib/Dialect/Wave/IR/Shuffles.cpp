//===- Shuffles.cpp - Trading values between lanes ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/Shuffles.h"

#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

Value wave::shuffleXor(ImplicitLocOpBuilder &b, Value value, int bit) {
  Type type = value.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
  auto trade = [&](Value word) {
    return gpu::ShuffleOp::create(b, word, bit, std::max(2 * bit, 32),
                                  gpu::ShuffleMode::XOR)
        .getShuffleResult();
  };
  if (type.getIntOrFloatBitWidth() == 32)
    return trade(value);
  Int bits(b, b.createOrFold<arith::BitcastOp>(i64, value));
  auto tradeHalf = [&](Int half) {
    return Int(b, arith::ExtUIOp::create(b, i64, trade(half.get(b, i32))));
  };
  Int low = tradeHalf(bits), high = tradeHalf(bits >> 32);
  return b.createOrFold<arith::BitcastOp>(type, (low | high << 32).get(b, i64));
}

int wave::getThreadBits(const Layout &layout, int side) {
  int bits = 0;
  for (Digit digit : layout.sides[side])
    if (digit.owner == Digit::Thread)
      bits |= (digit.size - 1) * digit.stride;
  return bits;
}

std::optional<std::array<Digit, 2>> wave::splitAtWave(Digit digit,
                                                      int waveSize) {
  int lanes = std::clamp(waveSize / digit.stride, 1, digit.size);
  if (digit.stride % waveSize != 0 &&
      (!llvm::isPowerOf2_32(digit.stride * lanes) || digit.size % lanes != 0))
    return std::nullopt;
  return {{{{Digit::Thread, lanes, digit.stride},
            {Digit::Thread, digit.size / lanes, digit.stride * lanes}}}};
}

Layout wave::getWaveResults(const Layout &layout, int side, int waveSize) {
  Layout results = layout.drop(side);
  for (Digit digit : layout.sides[side])
    if (digit.owner == Digit::Thread)
      results.append(side, splitAtWave(digit, waveSize)->back());
  return results;
}

Layout wave::getOnePerWave(const Layout &layout, int waveSize) {
  Layout results;
  results.append(1, {Digit::Thread,
                     int(llvm::divideCeil(layout.getThreadCount(), waveSize)),
                     waveSize});
  return results;
}

int wave::countFoldedElements(const Layout &rows, int waveSize) {
  unsigned bits = getThreadBits(rows, 1);
  return int(bits) < waveSize
             ? 0
             : rows.getRegisterCount() * rows.getThreadCount() >>
                   std::popcount(bits % waveSize);
}
