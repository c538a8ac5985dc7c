//===- Vector.cpp - The encodings of the vector ALU -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// VOP1, VOP2, VOP3, VOP3P, VOPC, VOPD, SDWA, DPP and true16 differ only in how
// an opcode gets its operands. This file turns each of them into steps.
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorStep.h"

using namespace ck::sim;

namespace {
/// An opcode of the table, and how a mnemonic applies it.
struct Form {
  const VectorOp *op = nullptr;
  /// Once for each half of its operands.
  bool isPacked = false;
  /// On sources that may each be f16 or f32.
  bool isMixed = false;
  /// On scalar registers.
  bool isScalar = false;
  bool writesExec = false;
};

class StepBuilder {
public:
  StepBuilder(Decoder &decoder, Form form)
      : decoder(decoder), name(decoder.getMnemonic()), form(form),
        op(*form.op) {}

  void build(SmallVector<VectorStep, 1> &steps);

private:
  Operand takeIndexed(unsigned position);
  void takeOperands();
  void takeModifiers();
  std::optional<Field> takeSdwaField(const Twine &modifier);
  VectorSource makeSource(unsigned index, unsigned half);
  void selectField(VectorSource &source, Operand &operand, unsigned index);
  void setResult(VectorStep &step, unsigned half);
  bool zeroesUpperHalf() const;

  Decoder &decoder;
  StringRef name;
  Form form;
  const VectorOp &op;

  /// What both halves of a packed instruction share.
  VectorStep common;
  Operand destination;
  /// One for each source of the opcode.
  SmallVector<Operand, kMaxSources> operands;
  /// How many sources are values in registers or constants.
  unsigned numValues = 0;
  /// A bit for each source, for the lower and for the upper half.
  std::array<U32, 2> selects = {};
  std::array<U32, 2> negations = {};
};
} // namespace

static Form findForm(Decoder &decoder) {
  const VectorTable &table = VectorTable::get();
  StringRef name = decoder.getMnemonic();
  Form form;
  StringRef prefix = "v_";
  if (name.consume_front("v_cmpx_")) {
    prefix = "v_cmp_";
    form.writesExec = true;
  } else if (name.consume_front("v_pk_")) {
    form.isPacked = true;
  } else if (name.consume_front("v_s_") ||
             ((name.contains("_f16") || name.contains("_f32")) &&
              name.consume_front("s_"))) {
    form.isScalar = true;
  } else if (!name.consume_front("v_dual_") && !name.consume_front("v_")) {
    return form;
  }
  form.isMixed = name.contains("_mix");
  if (decoder.chip.architecture.fnuzFloat8)
    form.op = table.find(prefix + name + ".fnuz");
  if (const VectorOp *op = table.find(prefix + name + ".e5m3");
      op && decoder.chip.isAtLeast(Generation::Gfx125) &&
      decoder.takeFlag("clamp"))
    form.op = op;
  if (!form.op)
    form.op = table.find(prefix + name);
  return form;
}

static Operand makeRegisterOperand(RegisterRange range) {
  Operand operand;
  operand.kind = Operand::Registers;
  operand.range = range;
  return operand;
}

Operand StepBuilder::takeIndexed(unsigned position) {
  Operand operand = decoder.takeOperand();
  if (!operand.isVector() || !(decoder.state.indexedOperands >> position & 1))
    return operand;
  if (operand.range.first >= kFirstAgpr)
    decoder.reject();
  operand.range.first += decoder.state.index.value_or(0);
  return operand;
}

void StepBuilder::takeOperands() {
  numValues = llvm::count_if(op.getSources(),
                             [](Type type) { return type.isOperand(); });
  // v_pk_mov_b32 takes each half from a source of its own.
  if (name == "v_pk_mov_b32") {
    destination = takeIndexed(DecoderState::IndexedDestination);
    operands = {takeIndexed(0), takeIndexed(1)};
    return;
  }
  bool hasValue = op.result.kind != Type::None;
  if (hasValue)
    destination = takeIndexed(DecoderState::IndexedDestination);
  if (op.writesFlag && form.isScalar)
    common.flags.push_back(decoder.write({kScc}));
  else if (op.writesFlag && decoder.getNumOperands() > numValues)
    common.flags.push_back(decoder.takeScalarDestination());
  if (form.writesExec)
    common.flags.push_back(decoder.write(decoder.getMaskRange(kExec)));

  for (Type type : op.getSources()) {
    if (decoder.getNumOperands() &&
        (type.isOperand() || type.kind == Type::Flag))
      operands.push_back(takeIndexed(operands.size()));
    else if (type.isOperand())
      operands.push_back(destination);
    else if (type.kind == Type::Flag)
      operands.push_back(makeRegisterOperand(decoder.getMaskRange(kVcc)));
    else if (type.kind == Type::ModeValue)
      operands.push_back(makeRegisterOperand({kMode}));
    else
      operands.emplace_back();
    if (type.kind == Type::ImmediateValue)
      operands.back().integer =
          op.modifier.empty() ? op.immediate
          : op.modifier == "neg_lo"
              ? decoder.takeBits(op.modifier)
              : decoder.takeNumber(op.modifier).value_or(0);
  }
}

void StepBuilder::takeModifiers() {
  selects = {decoder.takeBits("op_sel"),
             decoder.takeBits("op_sel_hi", form.isMixed ? 0 : ~0u)};
  negations = {decoder.takeBits("neg_lo"), decoder.takeBits("neg_hi")};
  common.shuffle = takeLaneShuffle(decoder);

  common.loop = op.loop;
  common.resultType = op.result;
  common.hasFlag = op.writesFlag;
  common.hasFloats =
      op.result.isFloat() ||
      llvm::any_of(op.getSources(), [](Type type) { return type.isFloat(); });
  common.flushes =
      op.flushes || (name.starts_with("v_dot") &&
                     decoder.chip.architecture.dotFlushesDenormals);
  common.ignoresMode = op.ignoresMode;
  common.outputScale = F32(decoder.takeNumber("mul").value_or(1)) /
                       F32(decoder.takeNumber("div").value_or(1));
  if (decoder.takeFlag("clamp")) {
    common.clamps = op.result.isFloat();
    if (op.saturatingLoop)
      common.loop = op.saturatingLoop;
    // A conversion to an integer saturates anyway.
    else if (!common.hasFloats)
      decoder.reject();
  }
}

std::optional<Field> StepBuilder::takeSdwaField(const Twine &modifier) {
  std::optional<StringRef> text = decoder.takeText(modifier.str());
  if (!text)
    return std::nullopt;
  if (*text == "DWORD")
    return Field();
  uint8_t bits = text->starts_with("BYTE") ? 8 : 16;
  return Field{uint8_t((text->back() - '0') * bits), bits};
}

/// Chooses the bits of a register that a source which is not packed reads.
void StepBuilder::selectField(VectorSource &source, Operand &operand,
                              unsigned index) {
  bool selected = selects[0] >> index & 1 || operand.range.halves == HighHalf;
  if (form.isMixed && selects[1] >> index & 1)
    source.widens = name.ends_with("bf16") ? Type::BrainFloat : Type::Float;
  if (source.type.isPair) {
    source.field.shift = 16 * selected;
    source.highShift = 16 * (selects[1] >> index & 1);
  } else if (source.type.bits == 8) {
    unsigned byte = decoder.takeNumber("byte_sel").value_or(selects[0] & 3);
    source.field = {uint8_t(8 * byte), 8};
  } else if (source.type.bits == 16 || source.widens) {
    source.field = {uint8_t(16 * selected), 16};
  }
  if (std::optional<Field> field = takeSdwaField("src" + Twine(index) + "_sel"))
    source.field = field->bits < 32 ? *field : source.field;
  source.signExtends = operand.signExtend;
}

VectorSource StepBuilder::makeSource(unsigned index, unsigned half) {
  VectorSource source;
  source.type = op.sourceTypes[index];
  // v_pk_mov_b32 has no op_sel_hi of its own.
  bool isPairMove = operands.size() > op.numSources;
  if (isPairMove)
    index = std::exchange(half, 0);
  Operand operand = operands[index];
  Type type = source.type;
  U64 constant = encodeConstant(operand, type);
  const Architecture &architecture = decoder.chip.architecture;
  // An encoding of one word has no op_sel, and picks the upper half by itself.
  if (type.kind == Type::BrainFloat && architecture.bf16ConstantsAreF32 &&
      decoder.instruction.firstWord >> 31)
    constant = encodeConstant(operand, kTypeOf<F32>);

  if (form.isPacked) {
    bool upper = selects[half] >> index & 1;
    operand.negate ^= negations[half] >> index & 1;
    if (type.bits == 16) {
      source.field = {uint8_t(16 * upper), 16};
    } else {
      upper &= operand.isVector() || !architecture.replicatesPackedScalars;
      operand.range = RegisterRange(operand.range.first + upper);
      constant >>= 32 * upper;
    }
  } else if (type.isOperand()) {
    selectField(source, operand, index);
    if (source.widens == Type::Float)
      constant = encodeConstant(operand, kTypeOf<F16>);
    if (negations[0] >> index & 1)
      source.flippedBits = 1u << (type.bits - 1);
    if (negations[1] >> index & 1)
      (type.isPair ? source.flippedBits : source.clearedBits) |= 1u << 31;
  }

  U32 signBits = type.isPair ? 0x80008000 : 1u << (type.bits - 1) % 32;
  source.clearedBits |= operand.absolute ? signBits : 0;
  source.flippedBits ^= operand.negate ? signBits : 0;
  source.isModified = source.field.shift || source.field.bits < type.bits ||
                      source.highShift != 16 || source.clearedBits ||
                      source.flippedBits;

  if (type.kind == Type::Flag)
    source.kind = VectorSource::LaneBits;
  else if (type.kind == Type::LaneValue)
    source.kind = VectorSource::LaneIndices;
  else if (type.kind == Type::ApproximationValue)
    source.kind = VectorSource::Setting;
  if (!operand.isRegister()) {
    source.scalar.constant = constant;
    return source;
  }
  RegisterRange range = operand.range;
  range.halves = type.isPair ? BothHalves : source.field.getHalves();
  decoder.read(range);
  if (operand.isVector()) {
    source.kind = VectorSource::Vectors;
    source.first = range.first;
    if (type.bits == 64 && range.count != 2)
      decoder.reject();
  } else {
    source.scalar.range = range;
  }
  return source;
}

/// On gfx9, the 16-bit opcodes from before `op_sel` clear the upper half.
bool StepBuilder::zeroesUpperHalf() const {
  if (decoder.chip.isAtLeast(Generation::Gfx10))
    return false;
  if (name.contains("_legacy_") ||
      isOneOf(name, "v_mac_f16 v_madak_f16 v_madmk_f16"))
    return true;
  return numValues < 3 && !name.contains("p8") && !name.contains("f8") &&
         !isOneOf(name, "v_add_i16 v_sub_i16");
}

void StepBuilder::setResult(VectorStep &step, unsigned half) {
  if (!destination.isRegister())
    return;
  RegisterRange range = destination.range;
  unsigned bits = op.result.getTotalBits();
  if (form.isPacked && bits == 32) {
    range = {range.first + half};
  } else if (form.isPacked) {
    step.field = {uint8_t(16 * half), 16};
  } else if (std::optional<Field> field = takeSdwaField("dst_sel")) {
    StringRef unused = decoder.takeText("dst_unused").value_or("");
    step.field = *field;
    step.rest = unused == "UNUSED_PRESERVE" ? VectorStep::Kept
                : unused == "UNUSED_SEXT"   ? VectorStep::SignFilled
                                            : VectorStep::Zeroed;
  } else if (bits == 8) {
    step.field = {uint8_t(8 * (selects[0] >> 2 & 3)), 8};
  } else if (bits == 16 && destination.isVector() && !zeroesUpperHalf()) {
    bool upper = form.isMixed
                     ? name.contains("_mixhi")
                     : selects[0] >> numValues & 1 || range.halves == HighHalf;
    step.field = {uint8_t(16 * upper), 16};
  }
  if (range.count != (bits + 31) / 32)
    decoder.reject();
  bool keepsRest = step.rest == VectorStep::Kept;
  range.halves = keepsRest ? step.field.getHalves() : BothHalves;
  decoder.instruction.merges |= keepsRest && step.field.bits == 8;
  step.result = decoder.write(range);
}

void StepBuilder::build(SmallVector<VectorStep, 1> &steps) {
  takeOperands();
  takeModifiers();
  for (unsigned half = 0; half <= unsigned(form.isPacked); ++half) {
    VectorStep &step = steps.emplace_back(common);
    for (unsigned index = 0; index < op.numSources; ++index)
      step.sources.push_back(makeSource(index, half));
    setResult(step, half);
  }
  Instruction &instruction = decoder.instruction;
  instruction.crossLane |= common.shuffle || form.isScalar;
  instruction.merges |= common.shuffle.has_value();
}

bool ck::sim::decodeVector(Decoder &decoder) {
  SmallVector<VectorStep, 1> steps;
  do {
    Form form = findForm(decoder);
    if (!form.op)
      return false;
    StepBuilder(decoder, form).build(steps);
  } while (decoder.nextStatement());
  bool isScalar = decoder.getMnemonic().starts_with("s_");
  decoder.instruction.kind =
      isScalar ? InstructionClass::Scalar : InstructionClass::Vector;
  decoder.instruction.execute = makeExecutor(std::move(steps));
  if (!isScalar && decoder.state.indexedOperands && !decoder.state.index)
    followIndex(decoder);
  return true;
}
