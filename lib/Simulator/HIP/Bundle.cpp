//===- Bundle.cpp - Clang's offload bundles -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Module.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/OffloadBundle.h"
#include "llvm/Support/DataExtractor.h"

using namespace ck::sim;
using llvm::createStringError;
using llvm::object::CompressedOffloadBundle;

constexpr llvm::StringLiteral kMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr llvm::StringLiteral kCompressedMagic = "CCOB";

StringRef ck::sim::measureImage(const void *image) {
  constexpr size_t kUnknownSize = size_t(1) << 40;
  const auto *bytes = static_cast<const char *>(image);
  for (StringRef magic : {kMagic, kCompressedMagic})
    if (StringRef(bytes, strnlen(bytes, magic.size())) == magic)
      return {bytes, kUnknownSize};
  return CodeObject::measure(image);
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
decompress(StringRef bytes) {
  auto header =
      CompressedOffloadBundle::CompressedBundleHeader::tryParse(bytes);
  if (!header)
    return header.takeError();
  if (!header->FileSize)
    return createStringError(
        "its compressed bundle is of version 1, which does not give its size");
  if (*header->FileSize > bytes.size() || header->UncompressedFileSize >> 36)
    return createStringError("its compressed bundle has an impossible size");
  return CompressedOffloadBundle::decompress(
      *llvm::MemoryBuffer::getMemBuffer(bytes.take_front(*header->FileSize), "",
                                        /*RequiresNullTerminator=*/false));
}

/// LLVM's own reader of entries needs the bundle's size, which HIP is not
/// given.
static Expected<std::string> findEntry(StringRef bundle, const Chip &chip) {
  llvm::DataExtractor reader(bundle, /*IsLittleEndian=*/true, 8);
  llvm::DataExtractor::Cursor cursor(kMagic.size());
  SmallVector<StringRef> targets;
  StringRef code;
  for (uint64_t count = reader.getU64(cursor); count && cursor; --count) {
    uint64_t offset = reader.getU64(cursor), size = reader.getU64(cursor);
    StringRef id = reader.getBytes(cursor, reader.getU64(cursor));
    StringRef target = id.substr(id.find("gfx"));
    if (!target.empty())
      targets.push_back(target);
    if (findChip(target) == &chip && code.empty())
      code = bundle.substr(offset, size);
  }
  if (Error error = cursor.takeError())
    return createStringError("its bundle is damaged: " +
                             toString(std::move(error)));
  if (code.empty())
    return createStringError(
        "it has code for " +
        (targets.empty() ? "no GPU" : llvm::join(targets, ", ")) +
        ", but the simulator presents " + chip.name +
        "; CK_SIM_TARGET chooses another chip");
  return code.str();
}

Expected<std::optional<std::string>> ck::sim::unbundle(StringRef bytes,
                                                       const Chip &chip) {
  std::unique_ptr<llvm::MemoryBuffer> expanded;
  if (bytes.starts_with(kCompressedMagic)) {
    if (Error error = decompress(bytes).moveInto(expanded))
      return error;
    bytes = expanded->getBuffer();
  }
  if (!bytes.starts_with(kMagic))
    return std::nullopt;
  return findEntry(bytes, chip);
}
