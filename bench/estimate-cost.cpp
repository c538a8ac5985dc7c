//===- estimate-cost.cpp - The cost model under other weights -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// estimate-cost TARGET FILE, for chooser.py. Each function of the file is one
// product with a complete schedule. It prints the names of the target's weights
// and their values. Then it answers each line of weights with a line of the
// functions' estimated cycles.
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/Scheduling/CostModel.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "Compiler/Pipeline.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <deque>
#include <iostream>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

#define CK_WEIGHT(name) {#name, &CostWeights::name}
constexpr std::pair<StringLiteral, double CostWeights::*> kWeights[] = {
    CK_WEIGHT(shared),
    CK_WEIGHT(cache),
    CK_WEIGHT(vector),
    CK_WEIGHT(issue),
    CK_WEIGHT(latency),
    CK_WEIGHT(overlapped),
    CK_WEIGHT(overlappedBarrier),
    CK_WEIGHT(plain),
    CK_WEIGHT(plainBarrier),
    CK_WEIGHT(start),
    CK_WEIGHT(epilogue),
    CK_WEIGHT(store),
    CK_WEIGHT(tmaStore),
    CK_WEIGHT(loneWave),
    CK_WEIGHT(sharing),
    CK_WEIGHT(memorySharing),
    CK_WEIGHT(memory),
    CK_WEIGHT(fills),
    CK_WEIGHT(launch),
    CK_WEIGHT(partialSums),
    CK_WEIGHT(power)};
#undef CK_WEIGHT
static_assert(std::size(kWeights) * sizeof(double) == sizeof(CostWeights));

namespace {
/// All of an estimate that does not depend on the weights.
struct Product {
  Product(KernelOpInterface op, const Target &target)
      : spec(op), size(spec, /*dynamicSide=*/0), accesses(spec, target) {
    size.epilogueInstructions = countInstructions(*op.getBody());
    if (auto mma = MmaConfig::select(spec, target, spec.schedule))
      tiling =
          MatmulTiling::get(spec, target, *mma, accesses, spec.schedule, {});
  }

  double estimate(const Target &target) const {
    return CostModel(target, size, accesses)
        .estimate(*tiling, Occupancy(*tiling, target), spec.schedule)
        .cycles;
  }

  KernelSpec spec;
  ProblemSize size;
  MatmulAccesses accesses;
  std::optional<MatmulTiling> tiling;
};
} // namespace

static LogicalResult readProducts(ModuleOp module, const Target &target,
                                  std::deque<Product> &products) {
  for (auto function : module.getOps<func::FuncOp>()) {
    auto kernels = function.getOps<KernelOpInterface>();
    auto usual = llvm::find_if(kernels, [](KernelOpInterface op) {
      KernelSpec spec(op);
      return spec.hasAccumulator() && spec.schedule.band;
    });
    if (usual == kernels.end() || !products.emplace_back(*usual, target).tiling)
      return emitError(
          function.getLoc(),
          "expected a product with a complete schedule that can be met");
  }
  return success();
}

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: estimate-cost TARGET FILE\n";
    return 1;
  }
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(argv[2], &context);
  PassManager passes(&context);
  passes.addPass(createSetTargetPass({argv[1]}));
  addKernelPasses(passes.nest<func::FuncOp>());
  if (!module || failed(passes.run(*module)))
    return 1;
  Target target = *getTargetId(*module)->target;
  std::deque<Product> products;
  if (failed(readProducts(*module, target, products)))
    return 1;

  // The fit takes differences between close weights.
  std::cout.precision(std::numeric_limits<double>::max_digits10);
  for (auto [name, weight] : kWeights)
    std::cout << name.data() << "=" << target.tuning.cost.*weight << " ";
  while (std::cout << '\n' << std::flush) {
    for (auto [name, weight] : kWeights)
      if (!(std::cin >> target.tuning.cost.*weight))
        return 0;
    for (const Product &product : products)
      std::cout << product.estimate(target) << " ";
  }
  return 1;
}
