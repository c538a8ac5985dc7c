//===- Problem.h - What the host knows of attention -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_PROBLEM_H
#define CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_PROBLEM_H

#include "../Storages.h"
#include "../Tiles/TileProgram.h"

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/Kernel/IR/Fusion.h"
#include "CK/Hardware/Targets.h"

namespace mlir::ck::attention {

using tiles::Index;
using tiles::Operand;
using tiles::Place;
using tiles::Tensor;
using tiles::TileProgram;

/// These emit the kernels of `op`.
LogicalResult convert(ImplicitLocOpBuilder &b, Storages &storages,
                      const kernel::FusedOps &fused, AttentionOp op);
LogicalResult convert(ImplicitLocOpBuilder &b, Storages &storages,
                      const kernel::FusedOps &fused, AttentionBwdOp op);

/// The open sizes of a tile of scores.
inline const tile::Extent kQueries = tile::Extent::open('m'),
                          kKeys = tile::Extent::open('n');
/// Letters of our own: for the parts of the keys, and for those of a head.
constexpr char kKeyPart = '#', kHeadPart = '%';

/// The axis along which the queries, or the keys, of sequences lie.
struct SequenceAxis {
  char letter;
  /// The positions that there is room for.
  Int extent;
  Tensor offsets, lengths;
  /// Whether all sequences follow each other along it, and none has an axis of
  /// its own.
  bool isPacked;
};

/// How much of a head a tile takes.
struct HeadParts {
  int width;
  Int count;
};

/// The extents and the tensors that the kernels of one op share.
class Problem {
public:
  Problem(ImplicitLocOpBuilder &b, Storages &storages, Operation *op,
          const Target &target)
      : b(b), storages(storages), target(target), clauses(op),
        letters(clauses.letters), extents(b) {}

  /// Finds all extents, and emits their checks.
  LogicalResult bind();
  /// A further input, or a result, whose extents must agree with the letters'.
  FailureOr<Tensor> addInput(Value value, StringRef term);
  FailureOr<Tensor> addResult(Value value, StringRef term);
  /// The same with extents of its own.
  FailureOr<Tensor> addResult(Value value, StringRef term, ArrayRef<Int> shape);
  FailureOr<Tensor> allocate(Type element, StringRef term);
  /// The tensor of the bias, the sink or an input of scalar code.
  Tensor getTensor(const AttentionClauses::Input &input) const;

  Int getExtent(char letter) const { return extents.getExtent(letter); }
  /// The product of the extents of `term`.
  Int count(StringRef term) const;
  /// The letters that each have one value in a workgroup that takes `axis` in
  /// tiles, from the slowest. These are the sequences' unless they are packed,
  /// and the batch's.
  std::string getOuterLetters(const SequenceAxis &axis) const;
  /// Whether queries see no keys far enough to their left, or to their right.
  bool isBounded(int direction) const;
  /// Whether a score is nothing but a scaled product.
  bool isPlain() const { return !clauses.score.body && !clauses.bias.value; }
  bool hasMatrixInstruction() const;
  /// Takes the head of `letter` whole if it has at most `mostBytes`, and else
  /// in parts of at most `width` elements.
  HeadParts cutHead(char letter, int mostBytes, int width) const;
  /// Fails if the user's schedule has a k, and else returns what a kernel takes
  /// of it.
  FailureOr<kernel::Schedule> getSchedule() const;

  ImplicitLocOpBuilder &b;
  Storages &storages;
  const Target &target;
  const AttentionClauses clauses;
  const AttentionLetters &letters;
  Letters extents;

  Tensor query, key, value, pages;
  SequenceAxis queries, keys;
  /// The type that the weights are rounded to.
  Type weightType;
  /// If the mask differs among queries, whether any of them sees each key.
  Tensor seenKeys;

private:
  Tensor getTensor(Value value, StringRef term, StringRef unmatched) const;
  LogicalResult bindTensor(Value value, StringRef term,
                           StringRef unmatched = "");
  LogicalResult bindSequences();
};

/// The inverse square root of the extent of a head.
Value getDefaultScale(ImplicitLocOpBuilder &b, Int head);

/// If the mask differs among queries, emits the kernel that fills `seenKeys`.
LogicalResult findSeenKeys(Problem &problem);

} // namespace mlir::ck::attention

#endif // CK_LIB_CONVERSION_CKTOKERNEL_ATTENTION_PROBLEM_H
