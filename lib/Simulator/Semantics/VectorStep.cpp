//===- VectorStep.cpp - Running a vector opcode on a wave -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorStep.h"
#include "Workgroup.h"

#include <cfenv>

using namespace ck::sim;

// Everything here becomes part of one function, built for the host's vectors.
#define CK_INLINE [[gnu::always_inline]] static inline

namespace {
/// Room for a source that cannot be used where it lies.
struct SourceBuffer {
  alignas(32) Row low;
  Row high;
};

struct Outcome {
  alignas(32) std::array<Row, kNumResultRows> rows;
  LaneMask lanes;
};
} // namespace

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

CK_INLINE SourceRows fetch(const Wave &wave, const VectorSource &source,
                           SourceBuffer &buffer) {
  bool isWide = source.type.bits == 64;
  U64 value = source.scalar.get(wave);
  switch (source.kind) {
  case VectorSource::Vectors:
    return {wave.registers[source.first].data(),
            wave.registers[source.first + isWide].data()};
  case VectorSource::Uniform:
    buffer.low.fill(value);
    if (isWide)
      buffer.high.fill(value >> 32);
    break;
  case VectorSource::LaneBits:
    for (unsigned base = 0; base < wave.size; base += 32)
      for (unsigned lane = 0; lane < 32; ++lane)
        buffer.low[base + lane] = U32(value >> base) >> lane & 1;
    break;
  case VectorSource::LaneIndices:
    for (unsigned lane = 0; lane < kMaxLanes; ++lane)
      buffer.low[lane] = lane;
    break;
  case VectorSource::Setting:
    buffer.low.fill(toBits(Approximation{
        wave.group.launch.options.approximation,
        wave.group.launch.getChip().architecture.f16ErrorCentiUlps}));
    break;
  }
  return {buffer.low.data(), buffer.high.data()};
}

/// Applies DPP, and clears the lanes that must not write.
static SourceRows shuffleLanes(const LaneShuffle &shuffle, SourceRows rows,
                               bool isWide, SourceBuffer &buffer,
                               LaneMask &lanes) {
  SourceBuffer moved = {};
  LaneMask readable = shuffle.readsInactiveLanes ? ~LaneMask(0) : lanes;
  lanes &= shuffle.enabled;
  forEachLane(lanes, [&](unsigned lane) {
    int8_t from = shuffle.from[lane];
    if (from != LaneShuffle::kNoLane && hasLane(readable, from)) {
      moved.low[lane] = rows.low[U8(from)];
      moved.high[lane] = isWide ? rows.high[U8(from)] : 0;
    } else if (!shuffle.readsZero) {
      lanes &= ~(LaneMask(1) << lane);
    }
  });
  buffer = moved;
  return {buffer.low.data(), buffer.high.data()};
}

CK_INLINE SourceRows modify(const VectorSource &source, SourceRows rows,
                            SourceBuffer &buffer) {
  // The sign of a 64-bit value is in its upper word.
  bool isWide = source.type.bits == 64;
  Row words;
  memcpy(words.data(), isWide ? rows.high : rows.low, sizeof words);
  unsigned shift = source.field.shift;
  if (source.type.isPair) {
    for (U32 &word : words)
      word = (word >> shift & 0xffff) | word >> source.highShift << 16;
  } else {
    U32 mask = lowBits(source.field.bits);
    U32 signBit = source.signExtends << (source.field.bits - 1);
    for (U32 &word : words)
      word = ((word >> shift & mask) ^ signBit) - signBit;
  }
  if (source.widens == Type::BrainFloat)
    for (U32 &word : words)
      word <<= 16;
  if (source.widens == Type::Float)
    for (U32 &word : words)
      word = toBits(F32(fromBits<F16>(word)));
  for (U32 &word : words)
    word = (word & ~source.clearedBits) ^ source.flippedBits;
  (isWide ? buffer.high : buffer.low) = words;
  return {isWide ? rows.low : buffer.low.data(), buffer.high.data()};
}

CK_INLINE void prepareSources(const Wave &wave, const VectorStep &step,
                              SourceRows *rows, SourceBuffer *buffers,
                              LaneMask &lanes) {
  for (unsigned index = 0; index < step.sources.size(); ++index) {
    const VectorSource &source = step.sources[index];
    rows[index] = fetch(wave, source, buffers[index]);
    if (index == 0 && step.shuffle)
      rows[0] = shuffleLanes(*step.shuffle, rows[0], source.type.bits == 64,
                             buffers[0], lanes);
    if (source.isModified)
      rows[index] = modify(source, rows[index], buffers[index]);
  }
}

//===----------------------------------------------------------------------===//
// Modes and output modifiers
//===----------------------------------------------------------------------===//

/// Whether the mode flushes denormals of `type`. `f32Bit` is the mode's bit for
/// f32, which lies two below the one for f16 and f64.
static bool isFlushed(const VectorStep &step, Type type, U32 mode, U32 f32Bit) {
  bool isF32 = type.bits == 32 || type.kind == Type::BrainFloat;
  return type.isFloat() &&
         (step.flushes || !(mode & (isF32 ? f32Bit : f32Bit << 2)));
}

CK_INLINE void flushDenormals(Type type, Row &low, Row &high) {
  U32 exponent = getExponentMask(type);
  if (type.bits == 64) {
    for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
      U32 kept = high[lane] & exponent ? ~0u : 0;
      low[lane] &= kept;
      high[lane] &= kept | 0x80000000;
    }
    return;
  }
  U32 magnitude = lowBits(type.bits - 1);
  for (unsigned at = 0; at < type.getTotalBits(); at += type.bits)
    for (U32 &word : at < 32 ? low : high)
      word &= word & exponent << at % 32 ? ~0u : ~(magnitude << at % 32);
}

static F64 decodeFloat(Type type, U64 bits) {
  if (type.bits == 16)
    return type.kind == Type::Float ? widen(fromBits<F16>(bits))
                                    : widen(fromBits<BF16>(bits));
  return type.bits == 32 ? fromBits<F32>(bits) : fromBits<F64>(bits);
}

static U64 encodeFloat(Type type, F64 value) {
  if (type.bits == 16)
    return type.kind == Type::Float ? toBits(F16(value))
                                    : toBits(narrow<BF16>(value));
  return type.bits == 32 ? toBits(F32(value)) : toBits(value);
}

/// Whether an infinite result in this lane came from overflow.
static bool hasFiniteSources(const VectorStep &step, const SourceRows *rows,
                             unsigned lane) {
  return llvm::none_of(llvm::enumerate(step.sources), [&](auto entry) {
    Type type = entry.value().type;
    return type.isFloat() &&
           std::isinf(decodeFloat(type, rows[entry.index()].low[lane]));
  });
}

/// Applies `omod`, `clamp` and the saturation of 16-bit results.
static void adjustResults(const VectorStep &step, const SourceRows *sources,
                          U32 mode, const Chip &chip, Outcome &outcome) {
  Type type = step.resultType;
  F64 largest = decodeFloat(type, getExponentMask(type) - 1);
  bool saturates =
      mode & SaturateNarrowFloats && type.bits == 16 &&
      (type.kind == Type::Float || chip.architecture.saturatesBf16);
  forEachLane(outcome.lanes, [&](unsigned lane) {
    U64 bits = outcome.rows[LowRow][lane];
    if (type.getTotalBits() == 64)
      bits |= U64(outcome.rows[HighRow][lane]) << 32;
    U64 adjusted = 0;
    for (unsigned at = 0; at < type.getTotalBits(); at += type.bits) {
      F64 value = decodeFloat(type, bits >> at) * step.outputScale;
      if (saturates && hasFiniteSources(step, sources, lane))
        value = std::clamp(value, -largest, largest);
      if (step.clamps && (mode & Dx10Clamp || !std::isnan(value)))
        value = value > 0 ? std::min(value, 1.0) : 0;
      adjusted |= encodeFloat(type, value) << at;
    }
    outcome.rows[LowRow][lane] = adjusted;
    outcome.rows[HighRow][lane] = adjusted >> 32;
  });
}

/// Whether the loop's results stand as they are.
static bool isDefaultMode(const Wave &wave) {
  constexpr U32 kRelevant =
      RoundF32 | RoundF16F64 | KeepAllDenormals | SaturateNarrowFloats;
  return (wave.getMode() & kRelevant) == KeepAllDenormals;
}

static bool hasFloatModifiers(const VectorStep &step) {
  return step.flushes || step.clamps || step.outputScale != 1;
}

/// Runs the loop under a mode or modifiers that are not the default.
CK_INLINE void computeWithMode(const Wave &wave, const VectorStep &step,
                               SourceRows *rows, SourceBuffer *buffers,
                               Outcome &outcome) {
  U32 mode = wave.getMode();
  if (step.ignoresMode)
    mode = (mode & ~(RoundF32 | RoundF16F64)) | KeepAllDenormals;
  for (unsigned index = 0; index < step.sources.size(); ++index) {
    Type type = step.sources[index].type;
    if (!isFlushed(step, type, mode, KeepF32InputDenormals))
      continue;
    SourceBuffer &buffer = buffers[index];
    memmove(buffer.low.data(), rows[index].low, sizeof(Row));
    if (type.bits == 64)
      memmove(buffer.high.data(), rows[index].high, sizeof(Row));
    flushDenormals(type, buffer.low, buffer.high);
    rows[index] = {buffer.low.data(), buffer.high.data()};
  }

  static constexpr std::array kRoundings = {FE_TONEAREST, FE_UPWARD,
                                            FE_DOWNWARD, FE_TOWARDZERO};
  Type type = step.resultType;
  unsigned rounding =
      type.isFloat() ? mode >> (type.bits == 32 ? 0 : 2) & 3 : 0;
  if (rounding)
    std::fesetround(kRoundings[rounding]);
  step.loop(rows, outcome.rows.data(), wave.size);
  if (rounding)
    std::fesetround(FE_TONEAREST);

  if (type.isFloat() && (step.clamps || step.outputScale != 1 ||
                         (mode & SaturateNarrowFloats && type.bits == 16)))
    adjustResults(step, rows, mode, wave.group.launch.getChip(), outcome);
  if (isFlushed(step, type, mode, KeepF32OutputDenormals))
    flushDenormals(type, outcome.rows[LowRow], outcome.rows[HighRow]);
}

CK_INLINE void compute(const Wave &wave, const VectorStep &step,
                       Outcome &outcome) {
  std::array<SourceBuffer, kMaxSources> buffers;
  std::array<SourceRows, kMaxSources> rows;
  bool isScalar = step.result && !isVector(step.result->first);
  outcome.lanes = isScalar ? 1 : wave.getExec();
  prepareSources(wave, step, rows.data(), buffers.data(), outcome.lanes);
  if (step.hasFloats && (!isDefaultMode(wave) || hasFloatModifiers(step)))
    computeWithMode(wave, step, rows.data(), buffers.data(), outcome);
  else
    step.loop(rows.data(), outcome.rows.data(), wave.size);
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

CK_INLINE void writeLanes(const Wave &wave, Row &__restrict to,
                          const Row &__restrict from, LaneMask lanes,
                          U32 bits) {
  for (unsigned base = 0; base < wave.size; base += 32) {
    U32 half = lanes >> base;
    if (half == ~0u && bits == ~0u) {
      memcpy(&to[base], &from[base], 32 * sizeof(U32));
      continue;
    }
    for (size_t lane = 0; lane < 32; ++lane) {
      U32 mask = -(half >> U32(lane) & 1) & bits;
      to[base + lane] = (to[base + lane] & ~mask) | (from[base + lane] & mask);
    }
  }
}

CK_INLINE void writeResult(Wave &wave, const VectorStep &step,
                           Outcome &outcome) {
  Register first = step.result->first;
  Row &low = outcome.rows[LowRow];
  if (!isVector(first)) {
    wave.registers.scalars[first] = low[0];
    return;
  }
  U32 bits = ~0u;
  if (step.field.bits < 32) {
    U32 mask = lowBits(step.field.bits);
    U32 signBit = (step.rest == VectorStep::SignFilled)
                  << (step.field.bits - 1);
    unsigned shift = step.field.shift;
    for (U32 &word : low)
      word = (((word & mask) ^ signBit) - signBit) << shift;
    if (step.rest == VectorStep::Kept)
      bits = step.field.getMask();
  }
  writeLanes(wave, wave.registers[first], low, outcome.lanes, bits);
  if (step.result->count > 1)
    writeLanes(wave, wave.registers[first + 1], outcome.rows[HighRow],
               outcome.lanes, bits);
}

CK_INLINE void writeFlags(Wave &wave, const VectorStep &step,
                          const Outcome &outcome) {
  LaneMask mask = 0;
  for (unsigned base = 0; base < wave.size; base += 32) {
    U32 half = 0;
    for (size_t lane = 0; lane < 32; ++lane)
      half |= outcome.rows[FlagRow][base + lane] << U32(lane);
    mask |= LaneMask(half) << base;
  }
  for (RegisterRange range : step.flags)
    wave.registers.set(range, mask & (range.first == kScc ? 1 : outcome.lanes));
}

CK_INLINE void runSteps(Wave &wave, ArrayRef<VectorStep> steps) {
  std::array<Outcome, 2> outcomes;
  for (unsigned index = 0; index < steps.size(); ++index)
    compute(wave, steps[index], outcomes[index]);
  for (unsigned index = 0; index < steps.size(); ++index) {
    if (steps[index].result)
      writeResult(wave, steps[index], outcomes[index]);
    if (!steps[index].flags.empty())
      writeFlags(wave, steps[index], outcomes[index]);
  }
}

//===----------------------------------------------------------------------===//
// Steps that compute in place
//===----------------------------------------------------------------------===//

namespace {
/// A step whose results need no more than to reach their registers. With all
/// lanes active and the default mode, its loop can write them there. What that
/// takes is kept together, to fit in a line of the host's cache.
class InPlaceStep {
public:
  static bool canRun(const VectorStep &step) {
    return step.result && isVector(step.result->first) &&
           step.field.bits == 32 && !step.hasFlag && !step.shuffle &&
           !(step.hasFloats && hasFloatModifiers(step));
  }
  explicit InPlaceStep(const VectorStep &step);

  [[gnu::always_inline]] inline void operator()(Wave &wave) const;

private:
  [[gnu::always_inline]] static inline void runPrepared(Wave &wave,
                                                        const VectorStep &step);

  static constexpr unsigned kUsualSources = 3;

  LaneLoop loop;
  /// These count from the first vector register.
  uint16_t result;
  std::array<uint16_t, kUsualSources> sources = {};
  bool hasFloats;
  /// Each source is one of `sources`, as it lies.
  bool readsInPlace;
  VectorStep step;
};
} // namespace

InPlaceStep::InPlaceStep(const VectorStep &step)
    : loop(step.loop), result(step.result->first - kFirstVgpr),
      hasFloats(step.hasFloats), step(step) {
  readsInPlace = step.sources.size() <= kUsualSources &&
                 llvm::all_of(step.sources, [](const VectorSource &source) {
                   return source.kind == VectorSource::Vectors &&
                          !source.isModified && source.type.bits < 64;
                 });
  for (auto [reg, source] : llvm::zip(sources, step.sources))
    reg = source.first - kFirstVgpr;
}

void InPlaceStep::runPrepared(Wave &wave, const VectorStep &step) {
  std::array<SourceBuffer, kMaxSources> buffers;
  std::array<SourceRows, kMaxSources> rows;
  LaneMask lanes = wave.getAllLanes();
  prepareSources(wave, step, rows.data(), buffers.data(), lanes);
  step.loop(rows.data(), &wave.registers[step.result->first], wave.size);
}

void InPlaceStep::operator()(Wave &wave) const {
  if (!wave.isFullyActive() || (hasFloats && !isDefaultMode(wave)))
    return Vectorized<runSteps>::call(wave, step);
  if (!readsInPlace)
    return Vectorized<runPrepared>::call(wave, step);
  std::array<SourceRows, kUsualSources> rows;
#pragma GCC unroll kUsualSources
  for (unsigned index = 0; index < rows.size(); ++index)
    rows[index].low = wave.registers.vectors[sources[index]].data();
  loop(rows.data(), &wave.registers.vectors[result], wave.size);
}

static bool readsResult(const VectorStep &step, const VectorStep &earlier) {
  return llvm::any_of(step.sources, [&](const VectorSource &source) {
    Register last = source.first + (source.type.bits == 64);
    return source.kind == VectorSource::Vectors &&
           source.first < earlier.result->end() &&
           last >= earlier.result->first;
  });
}

std::function<void(Wave &)>
ck::sim::makeExecutor(SmallVector<VectorStep, 1> steps) {
  if (llvm::all_of(steps, InPlaceStep::canRun)) {
    if (steps.size() == 1)
      return InPlaceStep(steps[0]);
    if (!readsResult(steps[1], steps[0]))
      return [first = InPlaceStep(steps[0]),
              second = InPlaceStep(steps[1])](Wave &wave) {
        first(wave);
        second(wave);
      };
  }
  return [steps = std::move(steps)](Wave &wave) {
    Vectorized<runSteps>::call(wave, steps);
  };
}
