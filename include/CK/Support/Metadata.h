//===- Metadata.h - Reading a code object's MessagePack ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SUPPORT_METADATA_H
#define CK_SUPPORT_METADATA_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"

namespace mlir::ck {

/// Returns false if `blob` is damaged. LLVM's reader takes it on trust that the
/// keys of maps are strings, so they are checked first.
inline bool readMetadata(llvm::StringRef blob,
                         llvm::msgpack::Document &document) {
  using llvm::msgpack::Type;
  struct Level {
    bool isMap;
    uint64_t itemsLeft;
  };
  llvm::msgpack::Reader reader(blob);
  llvm::SmallVector<Level> levels = {{false, 1}};
  while (!levels.empty()) {
    Level &level = levels.back();
    if (!level.itemsLeft) {
      levels.pop_back();
      continue;
    }
    bool isKey = level.itemsLeft-- % 2 == 0 && level.isMap;
    llvm::msgpack::Object item;
    if (!llvm::expectedToOptional(reader.read(item)).value_or(false) ||
        (isKey && item.Kind != Type::String))
      return false;
    if (item.Kind == Type::Map)
      levels.push_back({true, 2 * item.Length});
    else if (item.Kind == Type::Array)
      levels.push_back({false, item.Length});
  }
  return document.readFromBlob(blob, /*Multi=*/false);
}

} // namespace mlir::ck

#endif // CK_SUPPORT_METADATA_H
