//===- Call.cpp - Checking one call against a plan ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Call.h"

#include <algorithm>

using namespace ckrt;

namespace {
/// Names a value of a call in messages.
struct Place {
  const Function &function;
  const char *role;
  size_t index;

  CKStatus refuse(const Text &reason) const {
    return fail(CKStatusUnsupported, "%s %zu of '%s' %s", role, index,
                function.name.c_str(), reason.get());
  }
};
} // namespace

static CKStatus refuse(const Function &function, const Text &reason) {
  return fail(CKStatusUnsupported, "'%s' does not take this problem: %s",
              function.name.c_str(), reason.get());
}

static CKStatus checkCount(const Function &function, const char *role,
                           size_t expected, size_t given) {
  if (given == expected)
    return CKStatusSuccess;
  return fail(CKStatusUnsupported, "'%s' has %zu %s%s, but was given %zu",
              function.name.c_str(), expected, role, expected == 1 ? "" : "s",
              given);
}

static bool matches(const CKValue &type, const CKValue &value) {
  return value.type == type.type && value.rank == type.rank &&
         std::ranges::equal(getShape(type), getShape(value),
                            [](int64_t declared, int64_t extent) {
                              return extent >= 0 && (declared == dynamic ||
                                                     declared == extent);
                            });
}

/// Checks a value's type, shape, strides and alignment.
static CKStatus checkValue(const Place &place, const Parameter &parameter,
                           const CKValue &value) {
  if (value.rank < CKScalarRank || value.rank > CKMaxRank)
    return place.refuse(Text() << "has an invalid rank or a null pointer");
  if (!matches(parameter.type, value))
    return place.refuse(Text()
                        << "must be " << describe(parameter.type, true).get()
                        << ", but is " << describe(value).get());
  if (isScalar(value) || isEmpty(value))
    return CKStatusSuccess;

  const int64_t *required = parameter.type.strides;
  CKValue packed = value;
  std::fill_n(packed.strides, packed.rank, dynamic);
  if (!completeStrides(packed) || !getSpan(packed))
    return place.refuse(Text() << "is too large: " << describe(value).get());
  if (parameter.packed)
    required = packed.strides;
  for (int axis = 0; axis < value.rank; ++axis) {
    int64_t stride = value.strides[axis];
    if (value.shape[axis] == 1 ||
        (required[axis] == dynamic ? stride >= 0 : stride == required[axis]))
      continue;
    Text text;
    (text << "must have strides [")
        .list({required, size_t(value.rank)}, ", ", /*dynamic=*/true);
    text << (stride < 0 ? "], none negative, but has [" : "], but has [");
    return place.refuse(text.list(getStrides(value), ", ") << "]");
  }
  if (!getSpan(value))
    return place.refuse(Text() << "has strides that overflow an address");
  if (int64_t size = ckTypeGetSize(value.type); uintptr_t(value.data) % size)
    return place.refuse(Text() << "must be aligned to its element size of "
                               << size << " bytes");
  return CKStatusSuccess;
}

static CKStatus checkValues(const Function &function, const char *role,
                            std::span<const Parameter> parameters,
                            std::span<const CKValue> values) {
  CKStatus status =
      checkCount(function, role, parameters.size(), values.size());
  for (size_t i = 0; !status && i < values.size(); ++i)
    status = checkValue({function, role, i}, parameters[i], values[i]);
  return status;
}

static CKStatus checkArguments(const Function &function,
                               std::span<const CKValue> arguments) {
  return checkValues(function, "argument", function.arguments, arguments);
}

CKStatus Call::checkBuffers(std::span<const CKValue> results,
                            const CKValue &workspace) const {
  auto checkBuffer = [&](const Place &place, const CKValue &value) {
    if (!isScalar(value) && !value.data && !isEmpty(value))
      return place.refuse(Text() << "has a null address");
    if (mayOverlap(value, workspace))
      return place.refuse(Text() << "overlaps the workspace");
    return CKStatusSuccess;
  };
  for (size_t i = 0; i < arguments.size(); ++i)
    if (CKStatus status = checkBuffer({function, "argument", i}, arguments[i]))
      return status;

  for (size_t i = 0; i < results.size(); ++i) {
    Place place = {function, "result", i};
    if (CKStatus status = checkBuffer(place, results[i]))
      return status;
    for (size_t j = 0; j < i; ++j)
      if (mayOverlap(results[i], results[j]))
        return place.refuse(Text() << "overlaps result " << j);
    for (size_t j = 0; j < arguments.size(); ++j) {
      bool mayShare = function.results[i].alias == j;
      if (mayOverlap(results[i], arguments[j]) &&
          !(mayShare && coincide(results[i], arguments[j])))
        return place.refuse(Text()
                            << "overlaps argument " << j
                            << (mayShare ? " without having the same address "
                                           "and strides"
                                         : ", which it is not an alias of"));
    }
  }
  return CKStatusSuccess;
}

Call::Call(const Function &function, int32_t computeUnits,
           std::span<const CKValue> arguments)
    : function(function), computeUnits(computeUnits), arguments(arguments),
      values(stack.data()) {
  if (function.scratch) {
    scratchLock = std::unique_lock(function.scratch->mutex);
    values = function.scratch->values.data();
  } else if (function.values.size() > stack.size()) {
    heap.resize(function.values.size());
    values = heap.data();
  }
}

bool Call::runs(const Launch &launch) const {
  return values[launch.when] &&
         std::ranges::all_of(launch.grid,
                             [&](ValueNumber n) { return values[n] > 0; });
}

CKStatus Call::check(const Body &body) {
  // A check that fails before any overflow makes the better explanation.
  for (const Check &check : body.checks) {
    if (check.condition >= numValid || values[check.condition])
      continue;
    Text text;
    std::string_view rest = check.message;
    for (ValueNumber number : check.values) {
      size_t hole = rest.find("{}");
      if (hole == std::string_view::npos)
        break;
      text << rest.substr(0, hole) << values[number];
      rest.remove_prefix(hole + 2);
    }
    return refuse(function, text << rest);
  }
  if (numValid < function.values.size() || values[body.workspace] < 0)
    return refuse(function, Text() << "its sizes overflow 64 bits");
  workspaceSize = std::max(workspaceSize, values[body.workspace]);
  if (iterations++ > maxIterations)
    return refuse(function, Text() << "its loops have more than "
                                   << maxIterations << " iterations");
  return CKStatusSuccess;
}

CKStatus Call::runChecks() {
  // The limits that hold on every device and release of the driver.
  auto checkGrid = [&](const Launch &launch) {
    for (int axis = 0; axis < 3; ++axis) {
      int64_t limit =
          axis ? 65535
               : std::min<int64_t>(INT32_MAX, UINT32_MAX / launch.block[axis]);
      if (int64_t extent = values[launch.grid[axis]]; extent > limit)
        return refuse(function, Text() << "it needs " << extent
                                       << " workgroups on grid axis " << axis
                                       << ", above the limit of " << limit);
    }
    return CKStatusSuccess;
  };
  workspaceSize = iterations = 0;
  return run(
      function, [&](const Body &body) { return check(body); }, checkGrid);
}

CKStatus Call::query(std::span<CKValue> results) {
  if (CKStatus status = checkArguments(function, arguments))
    return status;
  if (CKStatus status = checkCount(function, "result", function.results.size(),
                                   results.size()))
    return status;

  // The shapes do not depend on the results' strides, but the checks may.
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = function.results[i].type;
  evaluate(results);
  for (size_t i = 0; i < results.size(); ++i) {
    std::ranges::transform(function.results[i].extents, results[i].shape,
                           [&](ValueNumber n) { return values[n]; });
    completeStrides(results[i]);
  }
  evaluate(results);
  if (CKStatus status = runChecks())
    return status;
  return checkValues(function, "result", function.results, results);
}

CKStatus Call::checkLayouts(std::span<const CKValue> results) {
  if (CKStatus status = checkArguments(function, arguments))
    return status;
  if (CKStatus status =
          checkValues(function, "result", function.results, results))
    return status;
  evaluate(results);
  if (CKStatus status = runChecks())
    return status;

  for (size_t i = 0; i < results.size(); ++i) {
    const std::vector<ValueNumber> &extents = function.results[i].extents;
    auto getValue = [&](ValueNumber n) { return values[n]; };
    if (std::ranges::equal(extents, getShape(results[i]), {}, getValue))
      continue;
    CKValue expected = results[i];
    std::ranges::transform(extents, expected.shape, getValue);
    return Place{function, "result", i}.refuse(
        Text() << "must be " << describe(expected).get() << ", but is "
               << describe(results[i]).get());
  }
  for (size_t i = 0; i < results.size(); ++i)
    if (mayOverlapItself(results[i]))
      return Place{function, "result", i}.refuse(
          (Text() << "overlaps itself with strides [")
              .list(getStrides(results[i]), ", ")
          << "]");
  return CKStatusSuccess;
}

CKStatus Call::bind(std::span<const CKValue> results, void *workspace,
                    size_t workspaceSize) {
  if (CKStatus status = checkLayouts(results))
    return status;
  int64_t needed = getWorkspaceSize();
  if (needed && (!workspace || workspaceSize < size_t(needed)))
    return refuse(function, Text() << "it needs " << needed
                                   << " bytes of workspace, but was given "
                                   << (workspace ? workspaceSize : 0));
  if (needed && uintptr_t(workspace) % maxAlignment)
    return refuse(function, Text() << "the workspace must be aligned to "
                                   << maxAlignment << " bytes");
  return checkBuffers(results, ckTensor(CKTypeI8, 1, &needed, workspace));
}
