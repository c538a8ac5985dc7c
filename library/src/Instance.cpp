//===- Instance.cpp - Fit problems to instances ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "DeviceState.h"

#include <algorithm>
#include <sstream>

using namespace ck_mlir;
using namespace ck_mlir::detail;

Tensor::Tensor(CKType type, void *data, std::vector<int64_t> lengths,
               std::vector<int64_t> strides)
    : type(type), data(data), lengths(std::move(lengths)),
      strides(std::move(strides)) {
  size_t rank = this->lengths.size();
  if (rank > CKMaxRank ||
      (!this->strides.empty() && this->strides.size() != rank))
    throw Error("a tensor needs up to 16 lengths, and as many strides or none");
  if (this->strides.empty()) {
    CKValue packed = ckTensor(type, rank, this->lengths.data(), data);
    this->strides.assign(packed.strides, packed.strides + rank);
  }
}

/// As DTYPES has it.
static std::string getTypeName(CKType type, Precision precision) {
  const std::map<CKType, const char *> names = {
      {CKTypeF64, "fp64"},
      {CKTypeF32, precision == Precision::TF32 ? "tf32" : "fp32"},
      {CKTypeF16, "fp16"},
      {CKTypeBF16, "bf16"},
      {CKTypeF8E4M3FNUZ, "fp8"},
      {CKTypeF8E4M3FN, "fp8"},
      {CKTypeF8E5M2FNUZ, "bf8"},
      {CKTypeF8E5M2, "bf8"},
      {CKTypeI8, "int8"}};
  return names.contains(type) ? names.at(type) : "of this type";
}

Problem::Problem(const Code *codes, const std::string &operation,
                 std::vector<std::pair<std::string, Tensor>> tensors,
                 std::vector<CKValue> scalars, Precision precision,
                 size_t numResults)
    : codes(codes),
      operation(operation + " " +
                getTypeName(tensors.front().second.type, precision)),
      tensors(std::move(tensors)), scalars(std::move(scalars)),
      numResults(numResults) {
  auto misfit = std::ranges::find_if(this->tensors, [](const auto &described) {
    return described.second.lengths.size() != described.first.size() ||
           described.second.strides.size() != described.first.size();
  });
  if (misfit != this->tensors.end())
    throw Error(operation + " needs a tensor with the axes '" + misfit->first +
                "', but it has " +
                std::to_string(misfit->second.lengths.size()));
}

static std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);)
    pieces.push_back(piece);
  return pieces;
}

/// The chip must be the same, and the device must have the code's features.
static bool fits(const Code &code, const std::string &target) {
  std::vector<std::string> own = split(target, ':');
  return std::ranges::all_of(split(code.target, ':'),
                             [&](const std::string &part) {
                               return std::ranges::count(own, part) != 0;
                             });
}

std::vector<Instance> Instance::list(const Device &device,
                                     const Problem &problem) {
  std::multimap<int, const Code *> ranked;
  for (const Code *code = problem.codes; code->operation; ++code) {
    if (code->operation != problem.operation ||
        !fits(*code, device.getTarget()))
      continue;
    // An instance is fast where each tensor's last axis is contiguous.
    int misfits = 0;
    auto described = problem.tensors.begin();
    for (const std::string &term : split(code->terms, ',')) {
      const auto &[letters, tensor] = *described++;
      misfits += tensor.strides[letters.find(term.back())] != 1;
    }
    ranked.emplace(misfits, code);
  }
  std::vector<Instance> instances;
  instances.reserve(ranked.size());
  for (const auto &entry : ranked)
    instances.push_back({device, entry.second});
  return instances;
}

std::string Instance::getName() const {
  return std::string(code->operation) + " " + code->name;
}

struct Instance::Call {
  const CKFunction *function;
  std::vector<CKValue> arguments, results;
  size_t workspaceSize;
};

Instance::Call Instance::prepare(const Problem &problem) const {
  if (code->operation != problem.operation)
    throw Error(getName() + " is no instance of " + problem.operation);
  Call call = {device.state->getFunction(*code), {}, {}, 0};
  auto described = problem.tensors.begin();
  for (const std::string &term : split(code->terms, ',')) {
    const auto &[letters, tensor] = *described++;
    CKValue &value = call.arguments.emplace_back();
    value.type = tensor.type;
    value.data = tensor.data;
    for (char letter : term) {
      value.shape[value.rank] = tensor.lengths[letters.find(letter)];
      value.strides[value.rank++] = tensor.strides[letters.find(letter)];
    }
  }
  auto firstResult = call.arguments.end() - ptrdiff_t(problem.numResults);
  call.results.assign(firstResult, call.arguments.end());
  call.arguments.erase(firstResult, call.arguments.end());
  std::vector<std::string> terms = split(code->terms, ',');
  terms.erase(terms.begin(), terms.end() - ptrdiff_t(problem.numResults));
  call.arguments.insert(call.arguments.end(), problem.scalars.begin(),
                        problem.scalars.end());

  std::vector<CKValue> expected(call.results.size());
  check(ckFunctionQuery(call.function,
                        ckDeviceGetComputeUnits(device.getHandle()),
                        call.arguments.data(), call.arguments.size(),
                        expected.data(), expected.size(), &call.workspaceSize));
  for (size_t i = 0; i < expected.size(); ++i) {
    const CKValue &given = call.results[i];
    if (expected[i].type != given.type)
      throw Error("the result has another type than " + getName() + " writes");
    for (int axis = 0; axis < given.rank; ++axis)
      if (expected[i].shape[axis] != given.shape[axis])
        throw Error(std::string("the result's length along ") + terms[i][axis] +
                    " must be " + std::to_string(expected[i].shape[axis]) +
                    ", but is " + std::to_string(given.shape[axis]));
  }
  return call;
}

bool Instance::supports(const Problem &problem, std::string *reason) const {
  try {
    prepare(problem);
    return true;
  } catch (const Error &error) {
    if (reason)
      *reason = error.what();
    return false;
  }
}

size_t Instance::getWorkspaceSize(const Problem &problem) const {
  return prepare(problem).workspaceSize;
}

void Instance::run(const Problem &problem, void *workspace,
                   size_t workspaceSize, void *stream) const {
  Call call = prepare(problem);
  check(ckModuleLaunch(device.state->getModule(*code), call.function,
                       call.arguments.data(), call.arguments.size(),
                       call.results.data(), call.results.size(), workspace,
                       workspaceSize, stream));
}

double Instance::time(const Problem &problem, int warmUps, int calls) const {
  Call call = prepare(problem);
  const CKModule *module = device.state->getModule(*code);
  DeviceMemory workspace(device, call.workspaceSize);
  auto repeat = [&](int count) {
    for (int i = 0; i < count; ++i)
      check(ckModuleLaunch(module, call.function, call.arguments.data(),
                           call.arguments.size(), call.results.data(),
                           call.results.size(), workspace.getData(),
                           workspace.getSize(), nullptr));
  };
  // The model gives the same time for every call.
  calls = device.isSimulator() ? 1 : std::max(calls, 1);
  repeat(device.isSimulator() ? 0 : warmUps);
  return device.state->time([&] { repeat(calls); }) / calls;
}

void ck_mlir::run(const Device &device, const Problem &problem, void *stream) {
  std::string refusal;
  for (const Instance &instance : Instance::list(device, problem)) {
    if (!instance.supports(problem, refusal.empty() ? &refusal : nullptr))
      continue;
    // Freeing it waits for the device.
    DeviceMemory workspace(device, instance.getWorkspaceSize(problem));
    return instance.run(problem, workspace.getData(), workspace.getSize(),
                        stream);
  }
  throw Error(
      !refusal.empty()
          ? refusal
          : "the library has no instance of this operation and type for " +
                device.getTarget() + "; see DTYPES and GPU_TARGETS");
}
