//===- RelativeMove.cpp - Moves that M0 indexes ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Compilers use these for arrays that live in registers.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
struct RelativeMove {
  RegisterRange result;
  Operand source;
  bool indexesResult;
  bool indexesSource;

  void operator()(Wave &wave) const;
};
} // namespace

static void copy(RegisterFile &file, Register to, std::optional<Register> from,
                 U32 constant, LaneMask lanes) {
  U32 uniform = from && !isVector(*from) ? file.scalars[*from] : constant;
  if (!isVector(to)) {
    file.scalars[to] = uniform;
    return;
  }
  forEachLane(lanes, [&](unsigned lane) {
    file[to][lane] = from && isVector(*from) ? file[*from][lane] : uniform;
  });
}

static void reportIndexPastEnd(Wave &wave) {
  wave.group.abort(wave, Fault::RegisterCount,
                   "indexes past the last register");
}

void RelativeMove::operator()(Wave &wave) const {
  U64 index = wave.registers.scalars[kM0];
  U64 to = result.first + (indexesResult ? index : 0);
  U64 from = source.range.first + (indexesSource ? index : 0);
  U64 limit =
      isVector(result.first)
          ? kFirstVgpr + wave.group.launch.getChip().architecture.maxVgprs
          : kNumSgprs;
  if ((indexesResult ? to : 0) + result.count > limit ||
      (indexesSource ? from : 0) + result.count > limit)
    return reportIndexPastEnd(wave);

  U64 constant =
      encodeConstant(source, result.count > 1 ? kTypeOf<U64> : kTypeOf<U32>);
  for (unsigned word = 0; word < result.count; ++word) {
    std::optional<Register> reg;
    if (source.isRegister())
      reg = from + word;
    copy(wave.registers, to + word, reg, constant >> 32 * word, wave.getExec());
    if (!wave.undefined)
      continue;
    copy(wave.undefined->bits, to + word, reg, 0, wave.getExec());
    wave.undefined->update(to + word, wave.current);
  }
}

namespace {
/// An instruction in gfx9's indexing mode. It is decoded again for each index
/// that it runs with, so that the checks see the registers that it really uses.
class IndexedForms {
public:
  explicit IndexedForms(const Decoder &decoder)
      : kernel(decoder.kernel), state(decoder.state) {}
  ~IndexedForms() {
    for (std::atomic<Instruction *> &form : forms)
      delete form.load();
  }

  const Instruction &get(const Wave &wave);

private:
  std::unique_ptr<Instruction> decode(const Instruction &original,
                                      unsigned index) const;

  const Kernel &kernel;
  DecoderState state;
  std::array<std::atomic<Instruction *>, 256> forms = {};
};
} // namespace

std::unique_ptr<Instruction> IndexedForms::decode(const Instruction &original,
                                                  unsigned index) const {
  auto form = std::make_unique<Instruction>();
  static_cast<Listing &>(*form) = original;
  DecoderState known = {state.indexedOperands, index};
  Decoder(kernel, known, *form).run();
  form->addressReads = {{kM0}};
  if (llvm::any_of(
          llvm::concat<RegisterRange>(form->reads, form->writes),
          [&](RegisterRange range) {
            return range.end() >
                   kFirstVgpr +
                       kernel.codeObject->getChip().architecture.maxVgprs;
          })) {
    form->reads.clear();
    form->writes.clear();
    form->execute = reportIndexPastEnd;
  }
  return form;
}

const Instruction &IndexedForms::get(const Wave &wave) {
  U8 index = wave.registers.scalars[kM0];
  Instruction *form = forms[index];
  if (form)
    return *form;
  std::unique_ptr<Instruction> fresh = decode(*wave.current, index);
  // Another thread may have been quicker.
  return forms[index].compare_exchange_strong(form, fresh.get())
             ? *fresh.release()
             : *form;
}

void ck::sim::followIndex(Decoder &decoder) {
  auto forms = std::make_shared<IndexedForms>(decoder);
  decoder.instruction.applyIndex =
      [forms](const Wave &wave) -> const Instruction & {
    return forms->get(wave);
  };
  decoder.instruction.execute = [forms](Wave &wave) {
    forms->get(wave).execute(wave);
  };
}

/// Decodes the instructions that start, change and end gfx9's indexing mode.
static bool decodeIndexMode(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (name == "s_set_gpr_idx_off") {
    decoder.state.indexedOperands = 0;
    decoder.instruction.execute = [](Wave &) {};
    return true;
  }
  if (!isOneOf(name, "s_set_gpr_idx_on s_set_gpr_idx_idx"))
    return false;
  if (std::optional<StringRef> operands = decoder.takeText("gpr_idx")) {
    decoder.state.indexedOperands = 0;
    for (auto [bit, operand] :
         llvm::enumerate(std::array{"SRC0", "SRC1", "SRC2", "DST"}))
      decoder.state.indexedOperands |= operands->contains(operand) << bit;
  }
  decoder.write({kM0});
  decoder.instruction.execute = [index =
                                     decoder.takeScalarSource()](Wave &wave) {
    wave.registers.scalars[kM0] = U8(index.get(wave));
  };
  return true;
}

bool ck::sim::decodeRelativeMove(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  if (decodeIndexMode(decoder)) {
    instruction.kind = InstructionClass::Scalar;
    return true;
  }
  StringRef name = decoder.getMnemonic();
  if (!isOneOf(name, "v_movrels_b32 v_movreld_b32 v_movrelsd_b32 "
                     "s_movrels_b32 s_movreld_b32 s_movrels_b64 s_movreld_b64"))
    return false;
  RelativeMove move;
  move.indexesResult = name.contains("d_b");
  move.indexesSource = name.contains("rels");
  decoder.read({kM0});
  decoder.markAddress();
  move.result = decoder.takeOperand().range;
  move.source = decoder.takeOperand();
  if (!move.indexesResult)
    decoder.write(move.result);
  if (!move.indexesSource && move.source.isRegister())
    decoder.read(move.source.range);
  instruction.kind = isVector(move.result.first) ? InstructionClass::Vector
                                                 : InstructionClass::Scalar;
  instruction.movesUndefinedBits = true;
  instruction.execute = move;
  return true;
}
