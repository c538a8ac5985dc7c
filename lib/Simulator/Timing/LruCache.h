//===- LruCache.h - A cache's tags ------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_LRUCACHE_H
#define CK_LIB_SIMULATOR_TIMING_LRUCACHE_H

#include "llvm/ADT/DenseMap.h"

#include <vector>

namespace ck::sim {

/// A fully associative cache that evicts the line least recently used.
class LruCache {
public:
  explicit LruCache(size_t capacity) : capacity(capacity), nodes(1) {}

  struct Outcome {
    bool isHit;
    /// The `time` of the access that brought the line in.
    uint32_t filled;
  };

  Outcome access(uint64_t line, uint32_t time = 0) {
    auto [entry, isNew] = slots.try_emplace(line, nodes.size());
    if (isNew && nodes.size() <= capacity) {
      nodes.emplace_back();
    } else {
      if (isNew)
        entry->second = nodes[0].newer;
      const Node &node = nodes[entry->second];
      nodes[node.newer].older = node.older;
      nodes[node.older].newer = node.newer;
    }
    uint32_t slot = entry->second;
    Node &node = nodes[slot];
    if (isNew) {
      if (slots.size() > capacity)
        slots.erase(node.line);
      node.line = line;
      node.filled = time;
    }
    node.newer = 0;
    node.older = nodes[0].older;
    nodes[node.older].newer = nodes[0].older = slot;
    return {!isNew, node.filled};
  }

private:
  /// A ring, in which node 0 lies between the newest and the oldest.
  struct Node {
    uint64_t line = 0;
    uint32_t filled = 0;
    uint32_t newer = 0;
    uint32_t older = 0;
  };

  size_t capacity;
  std::vector<Node> nodes;
  llvm::DenseMap<uint64_t, uint32_t> slots;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_LRUCACHE_H
