//===- CAPI.cpp - The runtime's C API -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Runtime.h"

#include "CK/Runtime/Call.h"
#include "CK/Runtime/Module.h"
#include "CK/Version.h"

using namespace ckrt;

struct CKProgram : Program {};
struct CKModule : Module {
  using Module::Module;
};
struct CKDevice {
  std::unique_ptr<Device> device;
};

static const Function &unwrap(const CKFunction *function) {
  return *reinterpret_cast<const Function *>(function);
}

static CKStatus failOnNull(const char *function) {
  return fail(CKStatusInvalidCall, "%s was given a null pointer", function);
}

const char *ckRuntimeGetVersion() { return CK_VERSION; }

CKStatus ckProgramCreate(const void *bytes, size_t size, CKProgram **program) {
  if (!bytes || !program)
    return failOnNull(__func__);
  auto created = std::make_unique<CKProgram>();
  CKStatus status = created->load({static_cast<const char *>(bytes), size});
  *program = status ? nullptr : created.release();
  return status;
}

void ckProgramDestroy(CKProgram *program) { delete program; }

const char *ckProgramGetTarget(const CKProgram *program) {
  return program ? program->plan.target.c_str() : "";
}

const char *ckProgramGetPlan(const CKProgram *program) {
  return program ? program->planText.c_str() : "";
}

CKStatus ckProgramGetFunction(const CKProgram *program, const char *name,
                              const CKFunction **function) {
  if (!program || !function)
    return failOnNull(__func__);
  const Function *found = nullptr;
  CKStatus status = program->findFunction(name, found);
  *function = reinterpret_cast<const CKFunction *>(found);
  return status;
}

CKStatus ckFunctionQuery(const CKFunction *function, int32_t computeUnits,
                         const CKValue *arguments, size_t numArguments,
                         CKValue *results, size_t numResults,
                         size_t *workspaceSize) {
  if (!function || (numArguments && !arguments) || (numResults && !results) ||
      !workspaceSize)
    return failOnNull(__func__);
  if (computeUnits < 1)
    return fail(CKStatusInvalidCall, "a device cannot have %d compute units",
                computeUnits);
  Call call(unwrap(function), computeUnits, {arguments, numArguments});
  CKStatus status = call.query({results, numResults});
  *workspaceSize = status ? 0 : call.getWorkspaceSize();
  return status;
}

CKStatus ckDeviceCreate(CKDriver driver, const char *library, int32_t ordinal,
                        CKDevice **device) {
  if (!device)
    return failOnNull(__func__);
  auto created = std::make_unique<CKDevice>();
  CKStatus status =
      driver == CKDriverHIP ? openHipDevice(library, ordinal, created->device)
      : driver == CKDriverCUDA
          ? openCudaDevice(library, ordinal, created->device)
          : fail(CKStatusInvalidCall, "there is no driver %d", int(driver));
  *device = status ? nullptr : created.release();
  return status;
}

void ckDeviceDestroy(CKDevice *device) { delete device; }

const char *ckDeviceGetTarget(const CKDevice *device) {
  return device ? device->device->getTarget().c_str() : "";
}

int32_t ckDeviceGetComputeUnits(const CKDevice *device) {
  return device ? device->device->getComputeUnits() : 0;
}

CKStatus ckModuleCreate(CKDevice *device, const CKProgram *program,
                        CKModule **module) {
  if (!device || !program || !module)
    return failOnNull(__func__);
  auto created = std::make_unique<CKModule>(*device->device, *program);
  CKStatus status = created->load();
  *module = status ? nullptr : created.release();
  return status;
}

void ckModuleDestroy(CKModule *module) { delete module; }

CKStatus ckModuleLaunch(const CKModule *module, const CKFunction *function,
                        const CKValue *arguments, size_t numArguments,
                        const CKValue *results, size_t numResults,
                        void *workspace, size_t workspaceSize, void *stream) {
  if (!module || !function || (numArguments && !arguments) ||
      (numResults && !results))
    return failOnNull(__func__);
  return module->launch(unwrap(function), {arguments, numArguments},
                        {results, numResults}, workspace, workspaceSize,
                        stream);
}
