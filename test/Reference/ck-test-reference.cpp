//===- ck-test-reference.cpp - The CPU reference alone --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
//     ck-test-reference PROGRAM.mlir INPUT.npy... BOUNDS.npy...
//
// For each result of the program's function, writes an f64 array with a last
// axis of three: the least value, the greatest, and whether NaN is allowed.
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Reference/Reference.h"
#include "Npy.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::ck;

static void writeBounds(const Reference &reference, unsigned index, CKType type,
                        StringRef path) {
  SmallVector<int64_t> shape(reference.getShape(index));
  auto positions = llvm::to_vector(llvm::seq(llvm::product_of(shape)));
  std::vector<double> bounds;
  for (const Interval &element : reference.evaluate(index, positions)) {
    auto [lo, hi] = element.getEnds(type);
    bounds.insert(bounds.end(),
                  {lo, hi, double(element.nan && ckrt::isFloat(type))});
  }
  shape.push_back(3);
  HostTensor tensor;
  tensor.value = ckTensor(CKTypeF64, shape.size(), shape.data(), bounds.data());
  std::error_code error;
  llvm::raw_fd_ostream os(path, error);
  writeNpy(tensor, os);
}

int main(int argc, char **argv) {
  llvm::ExitOnError exitOnError;
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;
  func::FuncOp function = *module->getOps<func::FuncOp>().begin();

  char **paths = argv + 2;
  std::vector<HostTensor> tensors;
  std::vector<CKValue> arguments;
  for (Type type : function.getArgumentTypes()) {
    NpyFile file = exitOnError(NpyFile::open(*paths++, *getRuntimeType(type)));
    tensors.push_back(exitOnError(HostTensor::create(file.getLayout())));
    exitOnError(file.copyTo(tensors.back()));
    const CKValue &value = tensors.back().value;
    arguments.push_back(
        isa<TensorType>(type) ? value : ckScalar(value.type, value.data));
  }

  FailureOr<Reference> reference = Reference::create(
      function, function.front().getTerminator()->getOperands(), arguments,
      /*target=*/"");
  if (failed(reference))
    return 1;
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    writeBounds(*reference, index, *getRuntimeType(type), *paths++);
  return 0;
}
