//===- Groups.h - Grouped GEMM ----------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_GROUPS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_GROUPS_H

#include "Workgroup.h"

namespace mlir::ck::wave {

/// Gives a workgroup that has been placed at a tile the ends of its group.
/// Where groups are stacked, also moves it to the group that has a tile of that
/// number. Whole waves must run this.
void findGroup(Workgroup &workgroup);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_GROUPS_H
