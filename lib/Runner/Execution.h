//===- Execution.h - One call of a function on a machine --------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_EXECUTION_H
#define CK_LIB_RUNNER_EXECUTION_H

#include "CK/Runtime/Module.h"
#include "Machine.h"
#include "Source.h"

#include <map>

namespace mlir::ck {

/// What a function is called with. It suits every compilation of the function.
struct Arguments {
  static Expected<Arguments> parse(const RunOptions &options,
                                   const ckrt::Function &function,
                                   ArrayRef<std::string> names = {});
  std::vector<CKValue> getLayouts() const;

  /// Makes the tensors. With a source, random scales are fitted to the data.
  Error materialize(Source *source);

  Placements placements;
  std::vector<Input> inputs;
  std::vector<HostTensor> tensors;
  bool inPlace = false;
};

/// Owns the results and the workspace, and has the machine to itself.
class Execution {
public:
  Execution(Machine &machine, const ckrt::Program &program,
            const ckrt::Function &function, Arguments &arguments)
      : machine(machine), program(program), function(function),
        arguments(arguments), module(machine.getDevice(), program) {}
  ~Execution() { machine.detachAll(); }

  /// Finds the results' layouts and the workspace's size, before all else.
  Error describe();
  /// Refuses results that the host could not hold whole.
  Error checkSize() const;
  /// The timing model's figures. They depend on no data but the sizes of
  /// groups, so the function is run only if it computes those.
  Expected<ModelledCall> model(bool withTrace = false);

  /// Makes poisoned results and workspace, and gives the machine all tensors.
  Error load();
  /// Frees the workspace for another execution. The results stay.
  void unload();
  CKStatus launch();
  /// Calls the function once, and brings the results back.
  Error run();
  /// The mean of `calls` calls on a GPU.
  Expected<double> time(int64_t calls);
  /// Doubles `calls` until they take `least` seconds, which also warms up.
  Expected<double> timeFor(double least, int64_t &calls);

  std::vector<CKValue> resultLayouts;
  int64_t workspaceSize = 0;

  std::vector<HostTensor> results;
  /// What was computed of each result.
  std::vector<Selection> selections;
  /// Of `run`: the simulator's JSON, and the time that the host waited.
  std::string counters;
  double hostSeconds = 0;

private:
  std::optional<uint32_t> getSharedArgument(size_t result) const {
    return arguments.inPlace ? function.results[result].alias : std::nullopt;
  }
  Access getAccess(size_t result) const {
    return getSharedArgument(result) ? Access::ReadWrite : Access::Write;
  }
  HostTensor &getUploaded(size_t argument) {
    auto found = packedArguments.find(argument);
    return found == packedArguments.end() ? arguments.tensors[argument]
                                          : found->second;
  }

  Machine &machine;
  const ckrt::Program &program;
  const ckrt::Function &function;
  Arguments &arguments;
  ckrt::Module module;

  HostTensor workspace;
  std::map<size_t, HostTensor> packedArguments;
  std::vector<CKValue> deviceArguments, boundArguments, deviceResults;
  CKValue deviceWorkspace = {};
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_EXECUTION_H
