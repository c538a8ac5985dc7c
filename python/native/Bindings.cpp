//===- Bindings.cpp - The runtime for Python ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// ck_mlir/_native.pyi declares what this module defines.
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"
#include "Staging.h"
#include "Summary.h"

#include "CK/Runtime/Call.h"
#include "CK/Runtime/Module.h"
#include "CK/Version.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <sys/mman.h>

using namespace ckpy;
using namespace nb::literals;
using OptionalText = const std::optional<std::string> &;

static nb::tuple toTuple(std::span<const int64_t> numbers) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(numbers.size()));
  for (size_t i = 0; i < numbers.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(numbers[i]).release().ptr());
  return tuple;
}

static nb::object inspect(nb::handle object) {
  Tensor tensor;
  if (!tensor.read(object, /*isWritten=*/false).empty() ||
      tensor.value.rank > CKMaxRank)
    return nb::none();
  return nb::make_tuple(int(tensor.value.type),
                        toTuple(ckrt::getShape(tensor.value)),
                        toTuple(ckrt::getStrides(tensor.value)), tensor.gpu,
                        tensor.isAddressable());
}

/// A DLPack tensor that owns its memory on the device.
static nb::ndarray<nb::array_api>
allocate(nb::handle device, int ordinal, int type,
         const std::vector<int64_t> &shape,
         const std::optional<std::vector<int64_t>> &strides) {
  struct Memory {
    nb::object device;
    void *address = nullptr;
  };
  CKValue layout = ckTensor(CKType(type), shape.size(), shape.data(), nullptr);
  if (strides)
    std::ranges::copy(*strides, layout.strides);
  auto memory = std::make_unique<Memory>(Memory{nb::borrow(device)});
  const Device &opened = nb::cast<Device &>(device);
  size_t size = std::max<int64_t>(ckrt::getSpan(layout).value_or(INT64_MAX), 1);
  check(opened.run(
      [&] { return opened.device->allocate(size, memory->address); }));
  void *address = memory->address;
  nb::capsule owner(memory.release(), [](void *pointer) noexcept {
    std::unique_ptr<Memory> memory(static_cast<Memory *>(pointer));
    if (auto *owning = nb::inst_ptr<Device>(memory->device); owning->isUsable())
      owning->device->release(memory->address);
  });
  std::vector<size_t> extents(shape.begin(), shape.end());
  return {address,
          extents.size(),
          extents.data(),
          owner,
          layout.strides,
          getDLPackType(layout.type),
          opened.isCuda ? nb::device::cuda::value : nb::device::rocm::value,
          ordinal};
}

namespace {
class Module {
public:
  Module(const Device &device, const ckrt::Program &program)
      : device(device), program(program),
        module(std::make_unique<ckrt::Module>(*device.device, program)) {
    CKStatus status = device.run([&] {
      if (device.setTarget)
        device.setTarget(device.device->getTarget().c_str());
      return module->load();
    });
    raiseFindings("CodeObjectError");
    check(status);
  }
  Module(const Module &) = delete;
  ~Module() {
    if (!device.isUsable())
      std::ignore = module.release();
  }

  nb::list call(size_t index, nb::handle objects, nb::handle out,
                nb::handle allocate, int gpu, uintptr_t stream,
                nb::handle times) const;
  bool isSimulated() const { return device.takeFindings; }

private:
  void raiseFindings(const char *exception) const {
    std::string findings = device.takeFindings ? device.takeFindings() : "";
    if (!findings.empty())
      ckpy::raise(exception,
                  findings.substr(0, findings.find_last_not_of('\n') + 1));
  }

  CKStatus launchFromHost(const ckrt::Function &function,
                          std::span<CKValue> arguments,
                          std::span<CKValue> results,
                          ckrt::Module::Times *times) const;

  const Device &device;
  const ckrt::Program &program;
  std::unique_ptr<ckrt::Module> module;
};
} // namespace

CKStatus Module::launchFromHost(const ckrt::Function &function,
                                std::span<CKValue> arguments,
                                std::span<CKValue> results,
                                ckrt::Module::Times *times) const {
  // Overlaps must be found here: on the device, each tensor lies apart.
  size_t workspaceSize = 0;
  {
    ckrt::Call call(function, device.device->getComputeUnits(), arguments);
    CKStatus status = call.checkLayouts(results);
    status = status ? status : call.checkBuffers(results);
    if (status)
      return status;
    workspaceSize = call.getWorkspaceSize();
  }

  std::vector<const CKValue *> replaced(results.size());
  for (size_t i = 0; i < results.size(); ++i)
    if (std::optional<uint32_t> alias = function.results[i].alias;
        alias && ckrt::mayOverlap(results[i], arguments[*alias]))
      replaced[i] = &arguments[*alias];

  Staging staging(device);
  void *workspace = nullptr;
  CKStatus status = staging.allocate(workspaceSize, workspace);
  for (CKValue &argument : arguments)
    status = status ? status : staging.add(argument, /*isResult=*/false);
  for (size_t i = 0; !status && i < results.size(); ++i) {
    if (replaced[i])
      staging.addInPlace(results[i], *replaced[i]);
    else
      status = staging.add(results[i], /*isResult=*/true);
  }
  status = status ? status
                  : module->launch(function, arguments, results, workspace,
                                   workspaceSize, nullptr, times);
  return status ? status : staging.finish();
}

nb::list Module::call(size_t index, nb::handle objects, nb::handle out,
                      nb::handle allocate, int gpu, uintptr_t stream,
                      nb::handle times) const {
  const ckrt::Function &function = program.plan.functions.at(index);
  Values arguments(function, /*areResults=*/false, gpu, device.isCuda);
  if (nb::isinstance<nb::tuple>(objects))
    for (nb::handle object : nb::borrow<nb::tuple>(objects))
      arguments.append(object);
  else
    for (const auto &[object, tensor] :
         nb::cast<const Summary &>(objects).arguments)
      arguments.append(object, tensor.get());

  nb::list returned = out.is_none() ? nb::list() : nb::list(out);
  while (out.is_none() && returned.size() < function.results.size())
    returned.append(nb::none());
  bool hasFresh = false;
  for (nb::handle object : returned)
    hasFresh |= object.is_none();

  // On the host, only fresh results need the query.
  std::vector<CKValue> layouts;
  int64_t workspaceSize = 0;
  if (hasFresh || gpu >= 0) {
    layouts.resize(function.results.size());
    ckrt::Call call(function, device.device->getComputeUnits(),
                    arguments.values);
    check(call.query(layouts));
    workspaceSize = call.getWorkspaceSize();
  }
  for (size_t i = 0; i < std::min(layouts.size(), returned.size()); ++i) {
    if (!returned[i].is_none())
      continue;
    const CKValue &layout = layouts[i];
    returned[i] =
        callPython(allocate, int(layout.type), toTuple(ckrt::getShape(layout)),
                   function.results[i].packed
                       ? nb::none()
                       : nb::object(toTuple(ckrt::getStrides(layout))));
  }
  Values results(function, /*areResults=*/true, gpu, device.isCuda);
  for (nb::handle object : returned)
    results.append(object);

  // The framework's allocator keeps it for the stream after it is released.
  nb::object allocated;
  Tensor workspace;
  if (gpu >= 0 && workspaceSize) {
    allocated = callPython(allocate, int(CKTypeI8),
                           toTuple({&workspaceSize, 1}), nb::none());
    if (std::string problem = workspace.read(allocated, /*isWritten=*/true);
        !problem.empty())
      ckpy::raise("DeviceError", "the workspace " + problem);
  }

  ckrt::Module::Times taken, *wanted = times.is_none() ? nullptr : &taken;
  auto launch = [&] {
    return gpu < 0 ? launchFromHost(function, arguments.values, results.values,
                                    wanted)
                   : module->launch(function, arguments.values, results.values,
                                    workspace.value.data, workspaceSize,
                                    // NOLINTNEXTLINE(performance-no-int-to-ptr)
                                    reinterpret_cast<void *>(stream), wanted);
  };
  CKStatus status = device.run(std::ref(launch));
  raiseFindings("KernelFault");
  check(status);
  for (auto [number, seconds] : taken)
    nb::borrow<nb::list>(times).append(nb::make_tuple(number, seconds));
  return returned;
}

// NOLINTNEXTLINE: the macro's own names and parameters.
NB_MODULE(_native, m) {
  // Some modules stay loaded until the process ends.
  nb::set_leak_warnings(false);

  registerThreadHandlers();

  m.attr("__version__") = CK_VERSION;

  m.def("create_memory_file", [] {
    int descriptor = memfd_create("ck-mlir", MFD_CLOEXEC);
    if (descriptor < 0) {
      PyErr_SetFromErrno(PyExc_OSError);
      throw nb::python_error();
    }
    return descriptor;
  });
  m.def("find_loaded_hip", ckrt::findLoadedHip);
  m.def("inspect", inspect, nb::arg().none());

  nb::class_<Summary>(m, "Summary")
      .def(nb::init<nb::handle, nb::handle, nb::handle, const nb::dict &,
                    nb::handle>(),
           nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg())
      .def_prop_ro("key", [](const Summary &self) { return self.key.get(); })
      .def_prop_ro("arguments",
                   [](const Summary &self) {
                     nb::list objects;
                     for (const Summary::Argument &argument : self.arguments)
                       objects.append(argument.object);
                     return objects;
                   })
      .def_ro("shared", &Summary::shared);

  nb::class_<ckrt::Program>(m, "Program")
      .def(nb::new_([](const nb::bytes &image) {
        auto program = std::make_unique<ckrt::Program>();
        check(program->load({image.c_str(), image.size()}));
        // A lock that a call holds could meet the GIL, or be lost in a fork.
        for (ckrt::Function &function : program->plan.functions)
          function.scratch.reset();
        return program;
      }))
      .def_ro("plan", &ckrt::Program::planText);

  nb::class_<Device>(m, "Device")
      .def(nb::new_([](OptionalText library, int ordinal, OptionalText target) {
             Device device;
             check(device.open(library ? library->c_str() : nullptr, ordinal,
                               target ? target->c_str() : nullptr));
             return device;
           }),
           "library"_a.none(), "ordinal"_a, "simulated_target"_a.none())
      .def_static("cuda",
                  [](int ordinal) {
                    Device device;
                    check(device.openCuda(ordinal));
                    return device;
                  })
      .def_prop_ro("target",
                   [](const Device &self) { return self.device->getTarget(); })
      .def_prop_ro(
          "target_remark",
          [](const Device &self) { return self.device->getTargetRemark(); })
      .def("allocate", allocate, "ordinal"_a, "code"_a, "shape"_a,
           "strides"_a.none())
      .def("synchronize",
           [](const Device &self) {
             check(self.run([&] { return self.device->synchronize(); }));
           })
      .def("runs", [](const Device &self, const std::string &target) {
        return self.device->runs(target);
      });

  nb::class_<Module>(m, "Module")
      .def(nb::init<const Device &, const ckrt::Program &>(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("call", &Module::call, "function"_a, "arguments"_a, "out"_a.none(),
           "allocate"_a, "gpu"_a, "stream"_a, "times"_a = nb::none())
      .def_prop_ro("is_simulated", &Module::isSimulated);
}
