//===- CodeObject.cpp - A loaded HSACO and its kernels --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CodeObject.h"
#include "LineTables.h"

#include "CK/Support/Metadata.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Object/ELF.h"

using namespace ck::sim;
using namespace llvm::ELF;
using llvm::createStringError;
using llvm::msgpack::DocNode;

using ElfFile = llvm::object::ELF64LEFile;

/// Returns a map's entry, which is empty unless it exists and has type `type`.
static DocNode lookup(DocNode map, StringRef key, llvm::msgpack::Type type) {
  if (map.isEmpty() || !map.isMap())
    return {};
  auto entry = map.getMap().find(key);
  bool found = entry != map.getMap().end() && !entry->second.isEmpty() &&
               entry->second.getKind() == type;
  return found ? entry->second : DocNode();
}

static uint64_t lookupNumber(DocNode map, StringRef key, uint64_t fallback) {
  DocNode node = lookup(map, key, llvm::msgpack::Type::UInt);
  return node.isEmpty() ? fallback : node.getUInt();
}

static StringRef lookupText(DocNode map, StringRef key) {
  DocNode node = lookup(map, key, llvm::msgpack::Type::String);
  return node.isEmpty() ? "" : node.getString();
}

static std::vector<DocNode> lookupList(DocNode map, StringRef key) {
  DocNode node = lookup(map, key, llvm::msgpack::Type::Array);
  if (node.isEmpty())
    return {};
  return {node.getArray().begin(), node.getArray().end()};
}

class CodeObject::Loader {
public:
  Loader(CodeObject &object, const ElfFile &file)
      : object(object), file(file) {}

  Error run() {
    for (auto step :
         {&Loader::readHeader, &Loader::placeSegments, &Loader::readSymbols,
          &Loader::relocate, &Loader::readNotes})
      if (Error error = (this->*step)())
        return error;
    return Error::success();
  }

private:
  Error readHeader();
  Error placeSegments();
  Error readSymbols();
  Error relocate();
  Error readNotes();
  Error addKernel(DocNode metadata);

  CodeObject &object;
  const ElfFile &file;
  ArrayRef<ElfFile::Elf_Phdr> segments;
  ArrayRef<ElfFile::Elf_Shdr> sections;
};

Error CodeObject::Loader::readHeader() {
  const ElfFile::Elf_Ehdr &header = file.getHeader();
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN)
    return createStringError("it is not a linked AMD GPU code object");
  unsigned machine = header.e_flags & EF_AMDGPU_MACH;
  object.chip = findChip(machine);
  if (!object.chip)
    return createStringError("its processor, " + toHex(machine) +
                             ", is not simulated");
  object.ecc = llvm::is_contained<unsigned>(
      {EF_AMDGPU_FEATURE_SRAMECC_ANY_V4, EF_AMDGPU_FEATURE_SRAMECC_ON_V4},
      header.e_flags & EF_AMDGPU_FEATURE_SRAMECC_V4);
  if (Error error = file.program_headers().moveInto(segments))
    return error;
  return file.sections().moveInto(sections);
}

Error CodeObject::Loader::placeSegments() {
  constexpr uint64_t kLimit = uint64_t(1) << 40;
  uint64_t size = 1;
  for (const ElfFile::Elf_Phdr &segment : segments) {
    if (segment.p_type != PT_LOAD)
      continue;
    if (segment.p_vaddr > kLimit || segment.p_memsz > kLimit ||
        segment.p_filesz > segment.p_memsz)
      return createStringError("a segment has an impossible size");
    size = std::max<uint64_t>(size, segment.p_vaddr + segment.p_memsz);
  }
  Allocation *image = object.image = object.memory.allocate(size);
  if (!image)
    return createStringError("there is no memory for it");
  image->noteHostWrite(image->address, size);
  for (const ElfFile::Elf_Phdr &segment : segments) {
    if (segment.p_type != PT_LOAD)
      continue;
    ArrayRef<uint8_t> bytes;
    if (Error error = file.getSegmentContents(segment).moveInto(bytes))
      return error;
    llvm::copy(bytes, image->getHostPointer(image->address + segment.p_vaddr));
  }
  return Error::success();
}

Error CodeObject::Loader::readSymbols() {
  std::map<uint64_t, Symbol> functions;
  for (const ElfFile::Elf_Shdr &table : sections) {
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM)
      continue;
    ArrayRef<ElfFile::Elf_Sym> entries;
    StringRef names;
    if (Error error = file.symbols(&table).moveInto(entries))
      return error;
    if (Error error = file.getStringTableForSymtab(table).moveInto(names))
      return error;
    for (const ElfFile::Elf_Sym &entry : entries) {
      StringRef name;
      if (Error error = entry.getName(names).moveInto(name))
        return error;
      Symbol symbol{name.str(), object.image->address + entry.st_value,
                    entry.st_size};
      if (entry.isUndefined() || entry.st_shndx >= sections.size())
        continue;
      // Hand-written assembly may leave a function's size out.
      const ElfFile::Elf_Shdr &section = sections[entry.st_shndx];
      if (entry.getType() == STT_FUNC && !symbol.size)
        symbol.size = section.sh_addr + section.sh_size - entry.st_value;
      if (!object.image->contains(symbol.address, symbol.size))
        continue;
      if (entry.getType() == STT_FUNC)
        functions.emplace(symbol.address, symbol);
      else if (entry.getType() == STT_OBJECT)
        object.variables.try_emplace(name, symbol);
    }
  }
  llvm::append_range(object.callees, llvm::make_second_range(functions));
  return Error::success();
}

Error CodeObject::Loader::relocate() {
  uint64_t base = object.image->address;
  for (const ElfFile::Elf_Shdr &table : sections) {
    if (table.sh_type != SHT_RELA || !(table.sh_flags & SHF_ALLOC))
      continue;
    ArrayRef<ElfFile::Elf_Rela> entries;
    if (Error error = file.relas(table).moveInto(entries))
      return error;
    for (const ElfFile::Elf_Rela &entry : entries) {
      uint64_t value = base + entry.r_addend;
      uint32_t type = entry.getType(/*isMips64EL=*/false);
      if (type == R_AMDGPU_ABS64) {
        const ElfFile::Elf_Sym *symbol = nullptr;
        if (Error error = file.getEntry<ElfFile::Elf_Sym>(
                                  table.sh_link, entry.getSymbol(false))
                              .moveInto(symbol))
          return error;
        if (symbol->isUndefined())
          return createStringError("it refers to an undefined symbol");
        value += symbol->st_value;
      } else if (type != R_AMDGPU_RELATIVE64) {
        return createStringError("it has a relocation of unknown type " +
                                 Twine(type));
      }
      if (!object.image->contains(base + entry.r_offset, sizeof value))
        return createStringError("a relocation lies outside its segments");
      memcpy(object.image->getHostPointer(base + entry.r_offset), &value,
             sizeof value);
    }
  }
  return Error::success();
}

Error CodeObject::Loader::readNotes() {
  for (const ElfFile::Elf_Phdr &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    SmallVector<StringRef> blobs;
    Error noteError = Error::success();
    for (ElfFile::Elf_Note note : file.notes(segment, noteError))
      if (note.getName() == "AMDGPU" && note.getType() == NT_AMDGPU_METADATA)
        blobs.push_back(note.getDescAsStringRef(4));
    if (noteError)
      return noteError;
    for (StringRef blob : blobs) {
      llvm::msgpack::Document document;
      if (!mlir::ck::readMetadata(blob, document))
        return createStringError("its metadata is damaged");
      for (DocNode kernel : lookupList(document.getRoot(), "amdhsa.kernels"))
        if (Error error = addKernel(kernel))
          return error;
    }
  }
  return Error::success();
}

Error CodeObject::Loader::addKernel(DocNode metadata) {
  using namespace llvm::amdhsa;
  StringRef name = lookupText(metadata, ".name");
  Kernel &kernel = object.kernels[name];
  kernel.codeObject = &object;

  const Symbol *symbol = object.findVariable(lookupText(metadata, ".symbol"));
  if (!symbol || symbol->size != sizeof kernel.descriptor)
    return createStringError("kernel " + name + " has no descriptor");
  memcpy(&kernel.descriptor, object.getBytes(*symbol).data(), symbol->size);

  uint64_t entry =
      symbol->address + kernel.descriptor.kernel_code_entry_byte_offset;
  auto code = llvm::find_if(object.callees, [&](const Symbol &function) {
    return function.address == entry;
  });
  if (code == object.callees.end())
    return createStringError("kernel " + name + " has no code");
  kernel.code = {name.str(), entry, code->size};
  object.callees.erase(code);

  if (kernel.descriptor.kernel_code_properties &
          KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32 ||
      !object.chip->architecture.hasWave64)
    kernel.waveSize = object.chip->getDefaultWaveSize();
  for (auto [axis, node] :
       llvm::zip(llvm::seq(3), lookupList(metadata, ".cluster_dims"))) {
    if (!kernel.cluster)
      kernel.cluster = {1, 1, 1};
    (*kernel.cluster)[axis] =
        node.getKind() == llvm::msgpack::Type::UInt
            ? std::min<uint64_t>(node.getUInt(), UINT32_MAX)
            : 0;
  }
  kernel.maxWorkgroupSize =
      lookupNumber(metadata, ".max_flat_workgroup_size", 1024);
  kernel.argumentBytes = lookupNumber(metadata, ".kernarg_segment_size", 0);
  if (kernel.argumentBytes > 1 << 20)
    return createStringError("kernel " + name + " has over 1 MiB of arguments");
  for (DocNode node : lookupList(metadata, ".args")) {
    KernelArgument argument{lookupText(node, ".value_kind").str(),
                            lookupNumber(node, ".offset", 0),
                            lookupNumber(node, ".size", 0)};
    if (argument.offset > kernel.argumentBytes ||
        argument.size > kernel.argumentBytes - argument.offset)
      return createStringError("an argument of kernel " + name +
                               " lies outside its segment");
    kernel.arguments.push_back(argument);
  }
  return Error::success();
}

StringRef CodeObject::measure(const void *image) {
  const auto *bytes = static_cast<const char *>(image);
  if (strncmp(bytes, ElfMagic, 4) != 0 || bytes[EI_CLASS] != ELFCLASS64)
    return {};
  Elf64_Ehdr header;
  memcpy(&header, bytes, sizeof header);
  if (header.e_machine != EM_AMDGPU)
    return {bytes, sizeof header};
  uint64_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  for (unsigned index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section;
    memcpy(&section, bytes + header.e_shoff + index * sizeof section,
           sizeof section);
    if (section.sh_type != SHT_NOBITS)
      size = std::max(size, section.sh_offset + section.sh_size);
  }
  return {bytes, size};
}

Expected<std::unique_ptr<CodeObject>> CodeObject::load(StringRef bytes,
                                                       AddressSpace &memory) {
  if (!bytes.starts_with(ElfMagic))
    return createStringError("it is not a 64-bit ELF file");
  // The ELF reader needs aligned bytes.
  std::string copy;
  if (uintptr_t(bytes.data()) % alignof(Elf64_Ehdr))
    bytes = copy = bytes.str();
  Expected<ElfFile> file = ElfFile::create(bytes);
  if (!file)
    return file.takeError();
  std::unique_ptr<CodeObject> object(new CodeObject(memory));
  if (Error error = Loader(*object, *file).run())
    return error;
  object->lineTables = LineTables::read(bytes);
  return object;
}

CodeObject::CodeObject(AddressSpace &memory) : memory(memory) {}

CodeObject::~CodeObject() {
  if (image)
    memory.release(image->address);
}

std::string CodeObject::findSource(uint64_t address) const {
  return lineTables ? lineTables->find(address - getAddress()) : "";
}

Kernel *CodeObject::findKernel(StringRef name) {
  auto entry = kernels.find(name);
  return entry == kernels.end() ? nullptr : &entry->second;
}

const Symbol *CodeObject::findVariable(StringRef name) const {
  auto entry = variables.find(name);
  return entry == variables.end() ? nullptr : &entry->second;
}

bool CodeObject::owns(const Kernel *kernel) const {
  return llvm::any_of(
      kernels, [&](const auto &entry) { return &entry.second == kernel; });
}

unsigned Kernel::getNumVectorRegisters() const {
  const Architecture &architecture = codeObject->getChip().architecture;
  unsigned blocks =
      1 +
      getField(descriptor.compute_pgm_rsrc1,
               llvm::amdhsa::COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT);
  bool isHalved = waveSize == 64 && !architecture.unifiedRegisterFile;
  return blocks * architecture.vgprGranule >> isHalved;
}
