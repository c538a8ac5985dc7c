//===- Other.cpp - device_other_operations --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Other.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

Problem ck_mlir::permuteScale(const Tensor &from, const Tensor &to,
                              float scale) {
  return {otherCodes,
          "permute_scale",
          {{"abcde", widen(from, 0, 5)}, {"abcde", widen(to, 0, 5)}},
          {toScalar(scale)}};
}

using Lengths = std::vector<int64_t>;
using Described = std::pair<std::string, Tensor>;

/// N and C come before the spatial axes, which are always taken as three.
constexpr size_t kLeadingAxes = 2, kSpatialAxes = 3;

static Described describeImage(const Tensor &image) {
  return {"ncdhw", widen(image, kLeadingAxes, kLeadingAxes + kSpatialAxes)};
}

/// A gradient is also told the spatial lengths of `image`, its result.
static std::vector<CKValue> describeWindows(const Tensor &image,
                                            const Lengths &window,
                                            const ConvGeometry &geometry,
                                            bool isGradient) {
  size_t rank = image.lengths.size() - kLeadingAxes;
  if (rank < 1 || rank > kSpatialAxes || window.size() != rank)
    throw Error("an image needs 1 to 3 spatial axes, and a window as many");
  Lengths sizes(image.lengths.begin() + kLeadingAxes, image.lengths.end());
  std::vector<std::pair<Lengths, int64_t>> lists = {{geometry.strides, 1},
                                                    {geometry.dilations, 1},
                                                    {geometry.padBegin, 0},
                                                    {geometry.padEnd, 0},
                                                    {window, 1}};
  if (isGradient)
    lists.emplace_back(sizes, 1);
  std::vector<CKValue> scalars;
  for (const auto &[list, neutral] : lists) {
    if (!list.empty() && list.size() != rank)
      throw Error("each list of a geometry needs a value for each spatial "
                  "axis, or none");
    scalars.insert(scalars.end(), kSpatialAxes - list.size(), toIndex(neutral));
    for (int64_t value : list)
      scalars.push_back(toIndex(value));
  }
  return scalars;
}

Problem ck_mlir::maxPool(const Tensor &input, const Tensor &output,
                         const Lengths &window, const ConvGeometry &geometry,
                         const std::optional<Tensor> &positions) {
  std::vector<Described> tensors = {describeImage(input),
                                    describeImage(output)};
  if (positions)
    tensors.push_back(describeImage(*positions));
  return {otherCodes,      positions ? "max_pool_positions" : "max_pool",
          tensors,         describeWindows(input, window, geometry, false),
          Precision::Full, tensors.size() - 1};
}

Problem ck_mlir::averagePool(const Tensor &input, const Tensor &output,
                             const Lengths &window,
                             const ConvGeometry &geometry) {
  return {otherCodes,
          "average_pool",
          {describeImage(input), describeImage(output)},
          describeWindows(input, window, geometry, false)};
}

Problem ck_mlir::maxPoolBackward(const Tensor &input, const Tensor &output,
                                 const Lengths &window,
                                 const ConvGeometry &geometry,
                                 const Tensor &positions) {
  return {
      otherCodes,
      "max_pool_bwd",
      {describeImage(output), describeImage(positions), describeImage(input)},
      describeWindows(input, window, geometry, true)};
}

Problem ck_mlir::averagePoolBackward(const Tensor &input, const Tensor &output,
                                     const Lengths &window,
                                     const ConvGeometry &geometry) {
  return {otherCodes,
          "average_pool_bwd",
          {describeImage(output), describeImage(input)},
          describeWindows(input, window, geometry, true)};
}

static Problem describeColumns(const Tensor &image, const Tensor &columns,
                               const ConvGeometry &geometry, bool isGradient) {
  size_t own = image.lengths.size(), all = kLeadingAxes + 2 * kSpatialAxes;
  if (columns.lengths.size() + kLeadingAxes != 2 * own || own <= kLeadingAxes)
    throw Error("the columns need two axes for each spatial axis of the image");
  Lengths window(columns.lengths.begin() + ptrdiff_t(own),
                 columns.lengths.end());
  std::vector<CKValue> scalars =
      describeWindows(image, window, geometry, isGradient);
  Tensor wide =
      widen(widen(columns, own, own + kSpatialAxes), kLeadingAxes, all);
  std::vector<Described> tensors = {describeImage(image)};
  tensors.emplace(isGradient ? tensors.begin() : tensors.end(), "ncdhwzyx",
                  wide);
  return {otherCodes, isGradient ? "col2im" : "im2col", tensors, scalars};
}

Problem ck_mlir::imageToColumn(const Tensor &image, const Tensor &columns,
                               const ConvGeometry &geometry) {
  return describeColumns(image, columns, geometry, false);
}

Problem ck_mlir::columnToImage(const Tensor &image, const Tensor &columns,
                               const ConvGeometry &geometry) {
  return describeColumns(image, columns, geometry, true);
}
