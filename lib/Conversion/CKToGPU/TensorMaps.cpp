//===- TensorMaps.cpp - TMA's descriptors in a host program ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "TensorMaps.h"

#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::ck;

/// At the function's start, so that a loop does not grow the stack.
static Value allocate(ImplicitLocOpBuilder &b, Type type) {
  constexpr unsigned kAlignment = 128;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&b.getBlock()
                                  ->getParent()
                                  ->getParentOfType<FunctionOpInterface>()
                                  .front());
  return LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), type,
                                Int(1).get(b, b.getI32Type()), kAlignment);
}

/// The address of an array with `numbers`.
template <typename Range>
static Value store(ImplicitLocOpBuilder &b, Type element, Range &&numbers) {
  auto type = LLVM::LLVMArrayType::get(element, llvm::range_size(numbers));
  Value array = LLVM::PoisonOp::create(b, type);
  for (auto [position, number] : llvm::enumerate(numbers))
    array = LLVM::InsertValueOp::create(b, array, Int(number).get(b, element),
                                        ArrayRef<int64_t>(position));
  Value address = allocate(b, type);
  LLVM::StoreOp::create(b, array, address);
  return address;
}

Value ck::encodeTensorMap(ImplicitLocOpBuilder &b, plan::TensorMapOp op,
                          Value address, SymbolTable &symbols) {
  // The values of the driver's enumerations.
  constexpr int kUint8 = 0, kUint16 = 1, kFloat32 = 7, kPromote128 = 2;
  Type i32 = b.getI32Type(), i64 = b.getI64Type(),
       bytes = LLVM::LLVMArrayType::get(i64, 16);
  auto word = [&](int64_t number) { return Int(number).get(b, i32); };
  auto toInts = [&](ValueRange values) {
    return llvm::map_to_vector(values,
                               [&](Value value) { return Int(b, value); });
  };
  int width = op.getBuffer().getType().getElementBytes();
  SmallVector<Int> extents = toInts(op.getExtents());
  SmallVector<int32_t> steps(extents.size(), 1);
  llvm::copy(op.getSteps(), steps.begin() + 1);

  Value map = allocate(b, bytes);
  SmallVector<Value> arguments = {
      map,
      word(width == 1   ? kUint8
           : width == 2 ? kUint16
                        : kFloat32),
      word(extents.size()),
      LLVM::IntToPtrOp::create(b, map.getType(), address),
      store(b, i64, extents),
      store(b, i64, toInts(op.getStrides()))};
  bool isTiled = op.getSteps().empty();
  if (isTiled)
    arguments.push_back(store(b, i32, op.getBox()));
  else
    arguments.append({store(b, i32, op.getLower()),
                      store(b, i32, op.getUpper()), word(op.getBox()[0]),
                      word(op.getBox()[1])});
  // 32, 64 and 128 bytes are swizzles 1 to 3.
  arguments.append({store(b, i32, steps), /*interleave=*/word(0),
                    word(llvm::countr_zero(op.getSwizzle()) - 4),
                    word(kPromote128), /*oobFill=*/word(0)});

  StringRef name =
      isTiled ? "cuTensorMapEncodeTiled" : "cuTensorMapEncodeIm2col";
  auto encode = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!encode) {
    OpBuilder detached(b.getContext());
    encode = LLVM::LLVMFuncOp::create(
        detached, b.getLoc(), name,
        LLVM::LLVMFunctionType::get(
            i32, SmallVector<Type>(ValueRange(arguments).getTypes())));
    symbols.insert(encode);
  }
  // The driver refuses an empty tensor, from which nothing is copied.
  Int fails = !isEqual(
      Int(b, LLVM::CallOp::create(b, encode, arguments).getResult()), 0);
  for (Int extent : extents)
    fails = fails && isLess(0, extent);
  cf::AssertOp::create(b, (!fails).getBool(b), (name + " failed").str());
  return LLVM::LoadOp::create(b, bytes, map);
}
