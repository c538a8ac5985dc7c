//===- Resources.cpp - What a code object's kernels use -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Resources.h"

#include "CK/Support/Metadata.h"
#include "llvm/Object/ELF.h"

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;
namespace msgpack = llvm::msgpack;

/// Our name for each figure, and its key in AMD's metadata.
static constexpr std::pair<StringLiteral, StringLiteral> figures[] = {
    {"vgprs", ".vgpr_count"},
    {"agprs", ".agpr_count"},
    {"sgprs", ".sgpr_count"},
    {"vgpr_spills", ".vgpr_spill_count"},
    {"sgpr_spills", ".sgpr_spill_count"},
    {"lds_bytes", ".group_segment_fixed_size"},
    {"scratch_bytes", ".private_segment_fixed_size"},
    {"wave_size", ".wavefront_size"},
    {"workgroup_size", ".max_flat_workgroup_size"},
};

static msgpack::DocNode *find(msgpack::DocNode &node, StringRef key,
                              msgpack::Type type) {
  if (!node.isMap())
    return nullptr;
  auto found = node.getMap().find(key);
  return found != node.getMap().end() && found->second.getKind() == type
             ? &found->second
             : nullptr;
}

static void addKernels(StringRef metadata, json::Object &kernels) {
  msgpack::Document document;
  if (!readMetadata(metadata, document))
    return;
  msgpack::DocNode *list =
      find(document.getRoot(), "amdhsa.kernels", msgpack::Type::Array);
  if (!list)
    return;
  for (msgpack::DocNode &kernel : list->getArray()) {
    json::Object resources;
    for (auto [name, key] : figures) {
      msgpack::DocNode *figure = find(kernel, key, msgpack::Type::UInt);
      resources[name] = figure ? figure->getUInt() : 0;
    }
    msgpack::DocNode *name = find(kernel, ".name", msgpack::Type::String);
    if (name && json::isUTF8(name->getString()))
      kernels[name->getString().str()] = std::move(resources);
  }
}

Expected<json::Object> ck::readKernelResources(StringRef codeObject) {
  // PTX has no registers until the driver compiles it.
  if (!codeObject.starts_with(llvm::ELF::ElfMagic))
    return json::Object();
  auto file = llvm::object::ELF64LEFile::create(codeObject);
  if (!file)
    return file.takeError();
  auto sections = file->sections();
  if (!sections)
    return sections.takeError();
  json::Object kernels;
  for (const auto &section : *sections) {
    if (section.sh_type != llvm::ELF::SHT_NOTE)
      continue;
    Error error = Error::success();
    for (const auto &note : file->notes(section, error))
      if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA)
        addKernels(note.getDescAsStringRef(4), kernels);
    if (error)
      return error;
  }
  return kernels;
}
