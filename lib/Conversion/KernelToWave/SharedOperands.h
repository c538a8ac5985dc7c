//===- SharedOperands.h - A matmul's operands in shared memory --*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H

#include "Mmas.h"
#include "ZeroPoints.h"

namespace mlir::ck::wave {

/// The buffers of a matmul's two operands, and the ways into them.
class SharedOperands {
public:
  SharedOperands(Workgroup &workgroup, const kernel::MatmulTiling &tiling);

  /// Brings a step's operands to shared memory, within a `ck_wave.produce`.
  void stage(const Step &step);
  /// The same for one operand, which is loaded only if `enabled`.
  void stage(int operand, const Step &step, Int enabled = 1);

  /// A slice of an operand, from shared memory or past it.
  Value readSlice(int operand, const Step &step, int slice);
  /// The block scales of a slice, if the instruction takes any.
  SmallVector<Value, 2> loadScales(const Step &step, int slice);

  ZeroPoints zeroPoints;
  Tiles shared;

private:
  Value convert(int operand, Value tile);
  /// The workgroups of the cluster that have the same tile of `operand`, as a
  /// mask, or null if no other has.
  Value getSharers(int operand);
  TileAddress locateScales(int operand, const Step &step, int slice);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const kernel::KernelSpec &spec;
  const kernel::MatmulTiling &tiling;
  Tiles sharedScales;
  /// The matmul with a k that counts the scales' blocks.
  std::optional<kernel::KernelSpec> inBlocks;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_SHAREDOPERANDS_H
