//===- SumKernel.cpp - Compiling a summation for the host -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Summation.h"

#include "CK/Reference/FloatFormat.h"
#include "CK/Runtime/Value.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::ck;

static LogicalResult lowerToLLVM(ModuleOp module) {
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  PassManager passes(module.getContext());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass({.useBarePtrCallConv = true}));
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  return passes.run(module);
}

static llvm::Expected<std::unique_ptr<ExecutionEngine>>
createEngine(ModuleOp module, bool optimize) {
  [[maybe_unused]] static const bool initialized =
      !llvm::InitializeNativeTarget() &&
      !llvm::InitializeNativeTargetAsmPrinter();
  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(optimize ? llvm::CodeGenOptLevel::Default
                                    : llvm::CodeGenOptLevel::None);
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  auto transformer = makeOptimizingTransformer(2, 0, machine->get());
  ExecutionEngineOptions options;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  if (optimize)
    options.transformer = transformer;
  return ExecutionEngine::create(module, options, std::move(*machine));
}

FailureOr<SumKernel> SumKernel::compile(const Summation &summation,
                                        Location loc, bool optimize) {
  auto report = [&](llvm::Error error) {
    return emitError(loc, "cannot compile the CPU reference: ")
           << llvm::toString(std::move(error));
  };
  OwningOpRef<ModuleOp> module =
      lowerToLinalg(summation, UnknownLoc::get(loc.getContext()));
  if (failed(lowerToLLVM(*module)))
    return failure();
  auto engine = createEngine(*module, optimize);
  if (!engine)
    return report(engine.takeError());
  llvm::Expected<void *> address = (*engine)->lookup("sum");
  if (!address)
    return report(address.takeError());

  SumKernel kernel;
  kernel.engine = std::move(*engine);
  kernel.function = reinterpret_cast<decltype(function)>(*address);
  kernel.tables = std::make_shared<std::array<double, 512>>();
  for (unsigned i : {0, 1}) {
    const Summation::Factor &factor = i ? summation.windowed : summation.whole;
    double *table = kernel.tables->data() + 256 * i;
    CKType type = factor.values.type;
    if (ckrt::isFloat(type) && ckTypeGetSize(type) == 1)
      for (unsigned bits = 0; bits < 256; ++bits)
        table[bits] = FloatFormat::get(type).decode(bits);
    llvm::copy(ArrayRef<Buffer>{factor.values.data, factor.radii, table},
               &kernel.buffers[3 * i]);
  }
  return kernel;
}
