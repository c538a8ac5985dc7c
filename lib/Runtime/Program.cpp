//===- Program.cpp - A code object on the host ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Program.h"

#include <cstring>
#include <elf.h>

using namespace ckrt;

/// The first line of our PTX is the plan.
constexpr std::string_view ptxPrefix = "// ck.plan: ";

bool ckrt::looksLikeCodeObject(std::string_view bytes) {
  return bytes.starts_with(ELFMAG) || bytes.starts_with(ptxPrefix);
}

static bool holds(std::string_view image, uint64_t offset, uint64_t size) {
  return offset <= image.size() && size <= image.size() - offset;
}

/// Reads a table of headers, unless it runs past the end.
template <typename Header>
static std::optional<std::vector<Header>>
readHeaders(std::string_view image, uint64_t offset, size_t count) {
  if (!holds(image, offset, count * sizeof(Header)))
    return std::nullopt;
  std::vector<Header> headers(count);
  if (count)
    std::memcpy(headers.data(), &image[offset], count * sizeof(Header));
  return headers;
}

/// HIP is given no length and trusts the headers, so all of them are checked.
static CKStatus findPlan(std::string_view image, std::string_view &plan) {
  auto reject = [](const char *reason) {
    return fail(CKStatusInvalidCodeObject, "%s", reason);
  };
  if (image.starts_with(ptxPrefix)) {
    plan = image.substr(0, image.find('\n')).substr(ptxPrefix.size());
    return CKStatusSuccess;
  }
  const char *damaged = "the code object is truncated or damaged";
  if (!looksLikeCodeObject(image))
    return reject("not a code object: it does not begin as an ELF file does, "
                  "nor as PTX with a launch plan");
  auto headers = readHeaders<Elf64_Ehdr>(image, 0, 1);
  if (!headers)
    return reject(damaged);
  const Elf64_Ehdr &header = headers->front();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine != EM_AMDGPU)
    return reject("not a code object: the ELF file is not for an AMD GPU");

  auto segments =
      readHeaders<Elf64_Phdr>(image, header.e_phoff, header.e_phnum);
  auto sections =
      readHeaders<Elf64_Shdr>(image, header.e_shoff, header.e_shnum);
  if (!segments || !sections || header.e_shstrndx >= header.e_shnum ||
      (header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr)) ||
      header.e_shentsize != sizeof(Elf64_Shdr))
    return reject(damaged);
  for (const Elf64_Phdr &segment : *segments)
    if (!holds(image, segment.p_offset, segment.p_filesz))
      return reject(damaged);

  std::vector<std::string_view> contents;
  for (const Elf64_Shdr &section : *sections) {
    if (section.sh_type == SHT_NOBITS)
      contents.emplace_back();
    else if (holds(image, section.sh_offset, section.sh_size))
      contents.push_back(image.substr(section.sh_offset, section.sh_size));
    else
      return reject(damaged);
  }

  std::string_view names = contents[header.e_shstrndx];
  for (size_t i = 0; i < contents.size(); ++i) {
    if ((*sections)[i].sh_name >= names.size())
      return reject(damaged);
    std::string_view name = names.substr((*sections)[i].sh_name);
    if (name.substr(0, name.find('\0')) == ".ck.plan") {
      plan = contents[i].substr(0, contents[i].find('\0'));
      return CKStatusSuccess;
    }
  }
  return reject("the code object has no launch plan (section .ck.plan): it "
                "was not made by ck-mlir, or it was stripped");
}

CKStatus Program::load(std::string_view bytes) {
  std::string_view text;
  if (CKStatus status = findPlan(bytes, text))
    return status;
  image = bytes;
  planText = text;
  return parsePlan(text, plan);
}

CKStatus ckrt::findFunction(std::span<const std::string_view> names,
                            const char *name, size_t &index) {
  for (index = 0; index < names.size(); ++index)
    if (name ? names[index] == name : names.size() == 1)
      return CKStatusSuccess;
  if (names.empty())
    return fail(CKStatusInvalidCall, "the program has no functions");
  Text list;
  for (const std::string_view &candidate : names)
    list << (&candidate == names.data() ? "'" : ", '") << candidate << "'";
  if (!name)
    return fail(CKStatusInvalidCall, "name one of the program's functions: %s",
                list.get());
  return fail(CKStatusInvalidCall,
              "there is no function '%s'; the program has %s", name,
              list.get());
}

CKStatus Program::findFunction(const char *name,
                               const Function *&function) const {
  std::vector<std::string_view> names;
  names.reserve(plan.functions.size());
  for (const Function &candidate : plan.functions)
    names.push_back(candidate.name);
  size_t index = 0;
  CKStatus status = ckrt::findFunction(names, name, index);
  function = status ? nullptr : &plan.functions[index];
  return status;
}
