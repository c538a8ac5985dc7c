//===- LineTables.cpp - From instructions to source lines -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "LineTables.h"

#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/Object/Decompressor.h"
#include "llvm/Object/ObjectFile.h"

using namespace ck::sim;
using llvm::object::ObjectFile;

struct LineTables::Sections {
  /// A copy, since the caller's bytes need not outlive the module.
  std::unique_ptr<llvm::MemoryBuffer> bytes;
  std::unique_ptr<ObjectFile> file;
  std::unique_ptr<llvm::DWARFContext> dwarf;
};

LineTables::LineTables(std::unique_ptr<Sections> sections)
    : sections(std::move(sections)) {}
LineTables::~LineTables() = default;

/// LLVM allocates whatever size a compressed section states.
static bool hasPlausibleSizes(const ObjectFile &file) {
  // The most that zlib can achieve.
  constexpr uint64_t kMaxRatio = 1032;
  uint64_t total = 0;
  for (llvm::object::SectionRef section : file.sections()) {
    if (!section.isCompressed())
      continue;
    std::optional<StringRef> bytes =
        llvm::expectedToOptional(section.getContents());
    if (auto decompressor =
            llvm::expectedToOptional(llvm::object::Decompressor::create(
                "", bytes.value_or(""), file.isLittleEndian(), file.is64Bit())))
      total = llvm::SaturatingAdd(total, decompressor->getDecompressedSize());
  }
  return total <= kMaxRatio * file.getData().size();
}

std::unique_ptr<LineTables> LineTables::read(StringRef elf) {
  if (!elf.contains(".debug_line"))
    return nullptr;
  auto sections = std::make_unique<Sections>();
  sections->bytes = llvm::MemoryBuffer::getMemBufferCopy(elf);
  // Damaged tables cost a finding its line, and nothing more.
  if (llvm::errorToBool(ObjectFile::createELFObjectFile(*sections->bytes)
                            .moveInto(sections->file)) ||
      !hasPlausibleSizes(*sections->file))
    return nullptr;
  sections->dwarf = llvm::DWARFContext::create(
      *sections->file, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
      nullptr, "", llvm::consumeError, llvm::consumeError);
  return std::unique_ptr<LineTables>(new LineTables(std::move(sections)));
}

std::string LineTables::find(uint64_t address) {
  llvm::DIInliningInfo frames = sections->dwarf->getInliningInfoForAddress(
      {address, llvm::object::SectionedAddress::UndefSection},
      {llvm::DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath,
       llvm::DINameKind::None});
  unsigned count = frames.getNumberOfFrames();
  auto describe = [&](unsigned index) {
    const llvm::DILineInfo &frame = frames.getFrame(index);
    return frame.FileName + ":" + std::to_string(frame.Line);
  };
  // Line 0 marks code that the compiler made up or merged.
  if (!count || !frames.getFrame(0).Line)
    return "";
  return count > 1 ? describe(0) + ", inlined at " + describe(count - 1)
                   : describe(0);
}
