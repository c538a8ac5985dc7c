//===- Programs.cpp - Our parts of a model --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Programs.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// Kinds of ops
//===----------------------------------------------------------------------===//

static bool isTensor(Type type) { return isa<TensorType>(type); }

static bool isFrom(Operation *op, ArrayRef<StringRef> dialects) {
  return llvm::is_contained(dialects, op->getName().getDialectNamespace());
}

static SetVector<Value> getUsedValues(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

Attribute ck::getAttribute(Operation *op, StringRef name) {
  auto properties =
      dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute());
  return properties && properties.get(name) ? properties.get(name)
                                            : op->getDiscardableAttr(name);
}

bool ck::isAnchor(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.getNumReductionLoops() != 0;
  return isa<linalg::SoftmaxOp, tile::KernelOp>(op) ||
         (isFrom(op, {"ck"}) && llvm::any_of(op->getResultTypes(), isTensor)) ||
         (isFrom(op, {"iree_linalg_ext"}) &&
          op->getName().getStringRef().ends_with("attention"));
}

/// Whether the host runs `block`.
static bool isOnHost(Block *block) {
  Operation *op = block->getParentOp();
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp>(op))
    return isOnHost(op->getBlock());
  return isFrom(op, {"func", "util"}) && !op->getParentOp()->getParentOp();
}

std::string ck::findObstacle(Operation *op) {
  if (!isOnHost(op->getBlock()))
    return "it is inside '" +
           op->getParentOp()->getName().getStringRef().str() + "'";
  if (isFrom(op, {"iree_linalg_ext"}) && !isImportedLinalgExt(op))
    return "this op is not imported";
  SetVector<Value> values = getUsedValues(op);
  values.insert_range(op->getResults());
  for (Value value : values) {
    if (isa<BaseMemRefType>(value.getType()))
      return "it works on buffers, not on tensors";
    if (isTensor(value.getType()) && getElementTypeOrSelf(value).isF64())
      return "IREE turns tensors of f64 into f32";
  }
  return "";
}

/// Whether `scalar` is computed from an element of a tensor.
static bool isLoaded(Value scalar) {
  SetVector<Value> sources;
  sources.insert(scalar);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_present<tensor::ExtractOp>(op))
      return true;
    if (op && isFrom(op, {"arith", "math"}))
      sources.insert_range(op->getOperands());
  }
  return false;
}

namespace {
enum class Role : uint8_t {
  /// IREE's.
  Foreign,
  /// It needs no kernel, so that each side can have a copy.
  Free,
  /// One program computes it.
  Computed
};

class Finder {
public:
  Finder(ModuleOp model, ModuleOp functions, const Refusals &refusals)
      : functions(functions), refusals(refusals) {
    for (Operation &op : model)
      if (auto name =
              dyn_cast_if_present<StringAttr>(getAttribute(&op, "sym_name")))
        symbols[name] = &op;
    // An initializer may also store to a global that is not mutable.
    model.walk([&](Operation *op) {
      if (op->getName().getStringRef() != "util.global.load")
        changedGlobals.insert(getAttribute(op, "global"));
    });
  }

  void visit(Block &block);

  SmallVector<Program, 0> programs;

private:
  ElementsAttr getConstantGlobal(Operation *load) const;
  Role getRole(Operation *op) const;
  /// Gathers `ops` before `end`, and makes them a program if that is worth it.
  void close(ArrayRef<Operation *> ops, Operation *end);
  void createFunction(Program &program);

  llvm::StringMap<Operation *> symbols;
  DenseSet<Attribute> changedGlobals;
  ModuleOp functions;
  const Refusals &refusals;
};
} // namespace

/// A weight whose value is in the module can be repacked at compile time.
ElementsAttr Finder::getConstantGlobal(Operation *load) const {
  auto name = dyn_cast_if_present<FlatSymbolRefAttr>(
      load->getName().getStringRef() == "util.global.load"
          ? getAttribute(load, "global")
          : nullptr);
  Operation *global = name ? symbols.lookup(name.getValue()) : nullptr;
  Attribute value = global && !getAttribute(global, "is_mutable") &&
                            !changedGlobals.contains(name)
                        ? getAttribute(global, "initial_value")
                        : nullptr;
  return isa_and_present<DenseElementsAttr, DenseResourceElementsAttr>(value)
             ? cast<ElementsAttr>(value)
             : nullptr;
}

Role Finder::getRole(Operation *op) const {
  if (op->getNumResults() == 0 || refusals.contains(op) ||
      !(isFrom(op, {"affine", "arith", "builtin", "ck", "ck_tile", "linalg",
                    "math", "tensor"}) ||
        isImportedLinalgExt(op) || getConstantGlobal(op)) ||
      !findObstacle(op).empty())
    return Role::Foreign;
  // The host can wait for a size that is in a tensor, and our plans cannot.
  if (op->getResult(0).getType().isIndex() && isLoaded(op->getResult(0)))
    return Role::Foreign;
  if (llvm::none_of(op->getResultTypes(), isTensor))
    return op->getNumRegions() == 0 && isMemoryEffectFree(op) ? Role::Free
                                                              : Role::Foreign;
  return isa<arith::ConstantOp, linalg::FillOp, tensor::CastOp,
             tensor::CollapseShapeOp, tensor::EmptyOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::FromElementsOp, tensor::ReshapeOp,
             tensor::SplatOp>(op) ||
                 getConstantGlobal(op)
             ? Role::Free
             : Role::Computed;
}

//===----------------------------------------------------------------------===//
// Finding programs
//===----------------------------------------------------------------------===//

/// Our ops wait until a foreign op reads one of them. That takes along what it
/// needs, and the epilogues of those.
void Finder::visit(Block &block) {
  SetVector<Operation *> waiting;
  auto getWaiting = [&](Operation *op) {
    SmallVector<Operation *> sources;
    for (Value value : getUsedValues(op))
      if (waiting.contains(value.getDefiningOp()))
        sources.push_back(value.getDefiningOp());
    return sources;
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    Role role = getRole(op);
    SetVector<Operation *> needed(llvm::from_range,
                                  op == &block.back() ? llvm::to_vector(waiting)
                                                      : getWaiting(op));
    if (role == Role::Computed || (role == Role::Free && !needed.empty())) {
      waiting.insert(op);
      continue;
    }
    if (needed.empty())
      continue;
    for (size_t i = 0; i < needed.size(); ++i)
      needed.insert_range(getWaiting(needed[i]));
    auto isNeeded = [&](Operation *other) { return needed.contains(other); };
    for (Operation *other : waiting)
      if (auto sources = getWaiting(other); !isAnchor(other) &&
                                            !sources.empty() &&
                                            llvm::all_of(sources, isNeeded))
        needed.insert(other);
    close(llvm::filter_to_vector(waiting, isNeeded), op);
    waiting.remove_if(isNeeded);
  }
}

void Finder::close(ArrayRef<Operation *> ops, Operation *end) {
  for (Operation *op : ops)
    op->moveBefore(end);
  if (llvm::none_of(ops, isAnchor))
    return;
  Program program = {SmallVector<Operation *>(ops), {}, {}, {}};
  DenseSet<Operation *> inside(llvm::from_range, ops);
  for (Operation *op : llvm::reverse(ops)) {
    for (Value result : op->getResults()) {
      if (llvm::all_of(result.getUsers(), [&](Operation *user) {
            return inside.contains(
                end->getBlock()->findAncestorOpInBlock(*user));
          }))
        continue;
      if (getRole(op) == Role::Free)
        inside.erase(op);
      else
        program.outputs.insert(result);
    }
  }
  createFunction(programs.emplace_back(std::move(program)));
}

static Location mark(Operation *original, Location location) {
  return OpaqueLoc::get(original, location);
}

Operation *ck::getOriginal(Location location) {
  auto own = location->findInstanceOf<OpaqueLoc>();
  return own ? OpaqueLoc::getUnderlyingLocationOrNull<Operation *>(own)
             : nullptr;
}

/// IREE's host has no float but f32, so others travel in a tensor, or as that.
static Type getPassedType(Type type) {
  if (type.isF64())
    return Float32Type::get(type.getContext());
  return type.isFloat() && !type.isF32() ? RankedTensorType::get({}, type)
                                         : type;
}

void Finder::createFunction(Program &program) {
  Operation *anchor = *llvm::find_if(program.ops, isAnchor);
  auto b = ImplicitLocOpBuilder::atBlockEnd(mark(anchor, anchor->getLoc()),
                                            functions.getBody());
  std::string name = "ck_program_" + std::to_string(programs.size() - 1);
  while (symbols.lookup(name))
    name += '_';
  program.function = func::FuncOp::create(b, name, b.getFunctionType({}, {}));
  Block *body = program.function.addEntryBlock();
  b.setInsertionPointToStart(body);
  if (CKDialect::isStrict(anchor->getParentOp()))
    program.function->setAttr(CKDialect::kStrictAttrName, b.getUnitAttr());

  IRMapping mapping;
  auto copy = [&](auto &self, Operation *op) -> void {
    for (Value value : getUsedValues(op)) {
      if (mapping.contains(value))
        continue;
      if (Operation *source = value.getDefiningOp();
          source && getRole(source) == Role::Free) {
        self(self, source);
        continue;
      }
      b.setLoc(mark(op, op->getLoc()));
      Value passed =
          body->addArgument(getPassedType(value.getType()), b.getLoc());
      if (passed.getType() != value.getType())
        passed = isTensor(passed.getType())
                     ? Value(tensor::ExtractOp::create(b, passed, ValueRange()))
                     : arith::ExtFOp::create(b, value.getType(), passed);
      program.inputs.insert(value);
      mapping.map(value, passed);
    }
    ElementsAttr value = getConstantGlobal(op);
    Operation *own = value ? arith::ConstantOp::create(b, op->getLoc(), value)
                           : b.clone(*op, mapping);
    mapping.map(op->getResults(), own->getResults());
    own->walk(
        [&](Operation *inner) { inner->setLoc(mark(op, inner->getLoc())); });
  };
  for (Operation *op : program.ops)
    if (getRole(op) == Role::Computed)
      copy(copy, op);
  auto results = llvm::map_to_vector(
      program.outputs, [&](Value output) { return mapping.lookup(output); });
  func::ReturnOp::create(b, program.function.getLoc(), results);
  program.function.setType(b.getFunctionType(body->getArgumentTypes(),
                                             ValueRange(results).getTypes()));
}

void Program::replaceOps() const {
  ImplicitLocOpBuilder b(ops.front()->getLoc(), ops.front());
  auto arguments = llvm::map_to_vector(inputs, [&](Value input) -> Value {
    Type type = getPassedType(input.getType());
    if (type == input.getType())
      return input;
    return isTensor(type)
               ? Value(tensor::FromElementsOp::create(b, type, input))
               : arith::TruncFOp::create(b, type, input);
  });
  auto call = func::CallOp::create(b, function, arguments);
  for (auto [output, result] : llvm::zip_equal(outputs, call.getResults()))
    Value(output).replaceAllUsesWith(result);
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty())
      op->erase();
}

SmallVector<Program, 0> ck::findPrograms(ModuleOp model, ModuleOp functions,
                                         const Refusals &refusals) {
  SmallVector<Block *> blocks;
  model.walk<WalkOrder::PreOrder>([&](Block *block) {
    if (block != model.getBody() && isOnHost(block))
      blocks.push_back(block);
  });
  Finder finder(model, functions, refusals);
  for (Block *block : blocks)
    finder.visit(*block);
  return std::move(finder.programs);
}
