//===- LaneDialect.td - The ck_lane dialect ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_LANE_IR_LANEDIALECT_TD
#define CK_DIALECT_LANE_IR_LANEDIALECT_TD

include "mlir/IR/DialectBase.td"

def Lane_Dialect : Dialect {
  let name = "ck_lane";
  let cppNamespace = "::mlir::ck::lane";
  let summary = "One thread's vectors, offsets and masks (internal)";
  let description = [{
    The operations of a single lane that upstream has no vendor-neutral form of.
    Each is about one instruction. Elements of less than 32 bits travel packed in
    integers. This dialect may change in any release.
  }];
  let dependentDialects = ["wave::WaveDialect"];
}

#endif // CK_DIALECT_LANE_IR_LANEDIALECT_TD
