//===- Npy.cpp - NumPy's array files --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::ck;

static constexpr StringLiteral magic = "\x93NUMPY";

/// NumPy's code for a type, without the byte order. It has none for bf16 and
/// the narrower types, which ml_dtypes saves as raw bytes.
static std::string getTypeCode(CKType type) {
  char kind = ckrt::isFloat(type) ? 'f' : 'i';
  if (type == CKTypeBF16 || ckrt::isHalfByte(type) ||
      (kind == 'f' && ckTypeGetSize(type) == 1))
    kind = 'V';
  else if (type == CKTypeUI8)
    kind = 'u';
  else if (type == CKTypeI1)
    kind = 'b';
  return kind + std::to_string(ckTypeGetSize(type));
}

/// The name by which NumPy's users know a type code.
static std::string getDtypeName(StringRef code) {
  const std::pair<char, StringRef> kinds[] = {
      {'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
  unsigned size = 0;
  if (code == "b1")
    return "bool";
  for (auto [kind, name] : kinds)
    if (code.starts_with(kind) && !code.drop_front().getAsInteger(10, size))
      return (name + Twine(8 * size)).str();
  return ("'" + code + "'").str();
}

namespace {
/// Reads the Python dictionary at the head of a file.
struct HeaderParser {
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseString(StringRef &text) {
    char quote = take("'") ? '\'' : take("\"") ? '"' : 0;
    if (!quote || !rest.contains(quote))
      return false;
    std::tie(text, rest) = rest.split(quote);
    return true;
  }

  /// Reads items up to `close`. A comma may follow the last.
  bool parseItems(StringRef close, function_ref<bool()> parseItem) {
    while (!take(close)) {
      if (!parseItem())
        return false;
      if (!take(","))
        return take(close);
    }
    return true;
  }

  bool parseExtent() {
    rest = rest.ltrim();
    int64_t &extent = shape->emplace_back();
    if (rest.consumeInteger(10, extent) || extent < 0)
      return false;
    take("L"); // Python 2 wrote this.
    return true;
  }

  bool parseEntry() {
    StringRef key;
    if (!parseString(key) || !take(":"))
      return false;
    if (key == "descr")
      return parseString(descr);
    if (key == "fortran_order") {
      isFortranOrder = take("True");
      return *isFortranOrder || take("False");
    }
    shape.emplace();
    return key == "shape" && take("(") &&
           parseItems(")", [&] { return parseExtent(); });
  }

  bool parse() {
    return take("{") && parseItems("}", [&] { return parseEntry(); }) &&
           !descr.empty() && isFortranOrder && shape;
  }

  StringRef rest;
  StringRef descr = {};
  std::optional<bool> isFortranOrder = {};
  std::optional<SmallVector<int64_t>> shape = {};
};
} // namespace

Expected<NpyFile> NpyFile::open(StringRef path, CKType type) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return badInput("cannot read '{0}': {1}", path, file.getError().message());
  return parse(std::move(*file), type);
}

Expected<NpyFile> NpyFile::parse(std::unique_ptr<llvm::MemoryBuffer> file,
                                 CKType type) {
  StringRef rest = file->getBuffer(), path = file->getBufferIdentifier();
  if (rest.starts_with("PK"))
    return badInput("'{0}' is an archive; save one array with numpy.save",
                    path);
  if (!rest.consume_front(magic) || rest.size() < 6)
    return badInput("'{0}' is not a .npy file", path);
  unsigned version = uint8_t(rest[0]);
  if (version < 1 || version > 3)
    return badInput("'{0}' has .npy version {1}, but only 1 to 3 are known",
                    path, version);
  size_t headerSize = version == 1
                          ? llvm::support::endian::read16le(rest.data() + 2)
                          : llvm::support::endian::read32le(rest.data() + 2);
  rest = rest.drop_front(version == 1 ? 4 : 6);
  HeaderParser header = {rest.take_front(headerSize)};
  if (headerSize > rest.size() || !header.parse())
    return badInput("'{0}' has a damaged header, or is not a plain array",
                    path);
  rest = rest.drop_front(headerSize);

  StringRef code = header.descr.ltrim("<>|=");
  size_t size = ckTypeGetSize(type);
  // ml_dtypes saves f8E5M2 so, and all its other types as void.
  bool isRaw =
      code == "f1" && ckrt::isFloat(type) && ckrt::getBitWidth(type) == 8;
  bool hasPairs =
      ckrt::isHalfByte(type) && code == "u1" && !header.shape->empty();
  if (!isRaw && !hasPairs && code != getTypeCode(type))
    return badInput("'{0}' holds {1}, but {2} is expected", path,
                    getDtypeName(code), ckrt::getTypeName(type));
  if (header.shape->size() > CKMaxRank)
    return badInput("'{0}' has {1} axes, above the limit of {2}", path,
                    header.shape->size(), int(CKMaxRank));

  NpyFile array;
  array.isFortranOrder = *header.isFortranOrder;
  array.isBigEndian = header.descr.starts_with(">");
  array.layout = ckTensor(type, header.shape->size(), header.shape->data(),
                          const_cast<char *>(rest.data()));
  uint64_t needed = size;
  for (int64_t extent : *header.shape)
    needed = llvm::SaturatingMultiply<uint64_t>(needed, extent);
  if (needed > rest.size())
    return badInput("'{0}' is truncated: {1} does not fit in {2} bytes", path,
                    describe(array.layout), rest.size());
  if (hasPairs) {
    array.hasPairs = true;
    if (llvm::MulOverflow<int64_t>(header.shape->back(), 2,
                                   header.shape->back()))
      return badInput("'{0}' has too long an axis", path);
    array.layout = ckTensor(type, header.shape->size(), header.shape->data(),
                            array.layout.data);
  }
  array.file = std::move(file);
  return array;
}

uint64_t NpyFile::getBits(int64_t position) const {
  int shift = hasPairs ? position % 2 * 4 : 0;
  position >>= hasPairs;
  int64_t offset = isFortranOrder ? 0 : position;
  for (int axis = layout.rank; isFortranOrder && axis--;) {
    int64_t extent =
        layout.shape[axis] >> (hasPairs && axis + 1 == layout.rank);
    offset = offset * extent + position % extent;
    position /= extent;
  }
  size_t size = ckTypeGetSize(layout.type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<char *>(layout.data) + offset * size, size);
  if (ckrt::isHalfByte(layout.type))
    return bits >> shift & 0xF;
  return isBigEndian ? llvm::byteswap(bits) >> (64 - 8 * size) : bits;
}

Error NpyFile::copyTo(HostTensor &tensor) const {
  int64_t numElements = tensor.getNumElements();
  for (int64_t position = 0; position < numElements; ++position) {
    uint64_t bits = getBits(position);
    std::memcpy(tensor.getAddress(position), &bits, tensor.getElementSize());
  }
  if (!ckrt::mayOverlapItself(tensor.value))
    return Error::success();
  for (int64_t position = 0; position < numElements; ++position)
    if (tensor.getBits(position) != getBits(position))
      return badInput("'{0}' has different values where the strides [{1}] put "
                      "several elements in one place",
                      file->getBufferIdentifier(),
                      llvm::make_range(tensor.value.strides,
                                       tensor.value.strides + layout.rank));
  return Error::success();
}

void ck::writeNpy(const HostTensor &tensor, raw_ostream &os) {
  std::string code = getTypeCode(tensor.value.type);
  bool hasOrder = tensor.getElementSize() > 1 && code[0] != 'V';
  std::string header = "{'descr': '" + ((hasOrder ? "<" : "|") + code) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : ckrt::getShape(tensor.value))
    header += std::to_string(extent) + ", ";
  header += "), }";
  size_t prefixSize = magic.size() + 4;
  header.resize(llvm::alignTo(prefixSize + header.size() + 1, 64) - prefixSize,
                ' ');
  header.back() = '\n';
  os << magic << char(1) << char(0) << char(header.size())
     << char(header.size() >> 8) << header;
  for (int64_t position = 0, end = tensor.getNumElements(); position < end;
       ++position)
    os.write(tensor.getAddress(position), tensor.getElementSize());
}
