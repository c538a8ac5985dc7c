//===- Module.cpp - HIP's modules -----------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Module.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace ck::sim;

Status ck::sim::loadModule(Device &device, CodeObject **module,
                           StringRef bytes) {
  std::optional<std::string> entry;
  if (Error error = unbundle(bytes, *device.chip).moveInto(entry)) {
    device.addFinding("the fat binary cannot be loaded: " +
                      toString(std::move(error)));
    return NoBinaryForGpu;
  }
  auto object = CodeObject::load(entry ? *entry : bytes, device.memory);
  if (!object) {
    device.addFinding("the code object cannot be loaded: " +
                      toString(object.takeError()));
    return InvalidImage;
  }
  if (&(*object)->getChip() != device.chip) {
    device.addFinding("the code object is for " + (*object)->getChip().name +
                      ", but the simulator presents " + device.chip->name);
    return NoBinaryForGpu;
  }
  return give(module, device.modules.add(std::move(*object)));
}

bool ck::sim::isKernel(const Device &device, const void *handle) {
  const auto *kernel = static_cast<const Kernel *>(handle);
  return llvm::any_of(device.modules.getAll(),
                      [&](const auto &module) { return module->owns(kernel); });
}

extern "C" {

int hipModuleLoadData(CodeObject **module, const void *image) {
  return withChip([&](Device &device) {
    return module && image ? loadModule(device, module, measureImage(image))
                           : InvalidValue;
  });
}

int hipModuleLoadDataEx(CodeObject **module, const void *image,
                        unsigned numOptions, int *options, void **values) {
  return hipModuleLoadData(module, image);
}

int hipModuleLoad(CodeObject **module, const char *path) {
  return withChip([&](Device &device) {
    if (!module || !path)
      return InvalidValue;
    auto file = llvm::MemoryBuffer::getFile(path);
    return file ? loadModule(device, module, (*file)->getBuffer())
                : FileNotFound;
  });
}

int hipModuleUnload(CodeObject *module) {
  return withChip(
      [&](Device &device) { return device.modules.destroy(module); });
}

int hipModuleGetFunction(Kernel **function, CodeObject *module,
                         const char *name) {
  return withChip([&](Device &device) {
    if (!device.modules.find(module))
      return InvalidHandle;
    if (!name)
      return InvalidValue;
    Kernel *kernel = module->findKernel(name);
    return kernel ? give(function, kernel) : NotFound;
  });
}

int hipModuleGetGlobal(void **address, size_t *size, CodeObject *module,
                       const char *name) {
  return withChip([&](Device &device) {
    if (!device.modules.find(module))
      return InvalidHandle;
    if (!name)
      return InvalidValue;
    const Symbol *variable = module->findVariable(name);
    if (!variable)
      return NotFound;
    give(address, toPointer(variable->address));
    give(size, variable->size);
    return Success;
  });
}

} // extern "C"
