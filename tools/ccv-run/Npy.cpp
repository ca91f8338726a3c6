//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// A file is a magic string, a version, the length of a header, that header, and
// the elements. The header is the text of a Python dict.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"
#include "Support/Files.h"
#include "ccv/Runtime/Signature.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Regex.h"

using namespace ccv;
using namespace llvm;

static constexpr StringLiteral magic = "\x93NUMPY";

static constexpr std::pair<StringLiteral, int32_t> dtypes[] = {
    {"f4", CcvF32}, {"f2", CcvF16},  {"V2", CcvBF16},
    {"f8", CcvF64}, {"b1", CcvBool}, {"i1", CcvI8},
    {"i2", CcvI16}, {"i4", CcvI32},  {"i8", CcvI64}};

namespace {

struct Header {
  CcvTensor tensor;
  bool isBigEndian, isFortran;
};

} // namespace

/// Returns the value of `key`, which matches `pattern`, or nothing.
static StringRef findValue(StringRef dict, StringRef key, StringRef pattern) {
  SmallVector<StringRef> groups;
  Regex(formatv("['\"]{0}['\"] *: *({1})", key, pattern).str())
      .match(dict, &groups);
  return groups.empty() ? "" : groups[1];
}

static Expected<Header> parseHeader(StringRef dict) {
  StringRef dtype = findValue(dict, "descr", R"('[^']*'|"[^"]*"|\[.*\])");
  StringRef order = findValue(dict, "fortran_order", "True|False");
  StringRef sizes = findValue(dict, "shape", R"(\([0-9L, ]*\))");
  if (dtype.empty() || order.empty() || sizes.empty())
    return createStringError(
        "its header lacks a descr, fortran_order or shape");

  StringRef code = dtype.trim("'\"");
  const auto *known = find_if(
      dtypes, [&](auto entry) { return entry.first == code.ltrim("<>|="); });
  if (known == std::end(dtypes))
    return createStringError(
        "expected floats, bfloat16, signed integers or bools, found dtype " +
        dtype);

  SmallVector<StringRef> parts;
  SplitString(sizes, parts, "(L, )");
  if (parts.size() > CcvMaxRank)
    return createStringError("expected at most 8 dimensions, found " + sizes);
  SmallVector<int64_t> shape;
  int64_t reach = getTensorTypeWidth(known->second);
  for (StringRef part : parts)
    if (!to_integer(part, shape.emplace_back(), 10) ||
        MulOverflow(reach, std::max<int64_t>(shape.back(), 1), reach))
      return createStringError("shape " + sizes + " is too large");
  return Header{ccvRowMajor(nullptr, known->second, shape.size(), shape.data()),
                code.starts_with(">"), order == "True"};
}

Expected<NpyArray> NpyArray::allocate(const CcvTensor &like) {
  NpyArray array{like, WritableMemoryBuffer::getNewUninitMemBuffer(
                           countBytes(like), "", Align(64))};
  if (!array.memory)
    return createStringError("out of memory");
  array.tensor.data = array.memory->getBufferStart();
  return array;
}

Error NpyArray::narrowIntegers() {
  ArrayRef wide(static_cast<const int64_t *>(tensor.data),
                countBytes(tensor) / sizeof(int64_t));
  CcvTensor like = tensor;
  like.type = CcvI32;
  Expected<NpyArray> narrow = allocate(like);
  if (!narrow)
    return narrow.takeError();
  for (auto [index, value] : enumerate(wide)) {
    if (!isInt<32>(value))
      return createStringError(
          formatv("element {0}: expected a value that fits i32, found {1}",
                  index, value));
    static_cast<int32_t *>(narrow->tensor.data)[index] = value;
  }
  *this = std::move(*narrow);
  return Error::success();
}

static void copyElements(const char *from, const Header &header, char *to) {
  const CcvTensor &tensor = header.tensor;
  int64_t width = getTensorTypeWidth(tensor.type);
  int64_t count = countBytes(tensor) / width;
  if (!header.isFortran && !header.isBigEndian) {
    std::copy_n(from, count * width, to);
    return;
  }
  for (int64_t index = 0; index < count; ++index, from += width) {
    int64_t place = header.isFortran ? 0 : index;
    for (int64_t dim = 0, rest = index; header.isFortran && dim < tensor.rank;
         rest /= tensor.shape[dim++])
      place += rest % tensor.shape[dim] * tensor.strides[dim];
    if (header.isBigEndian)
      std::reverse_copy(from, from + width, to + (place * width));
    else
      std::copy_n(from, width, to + (place * width));
  }
}

static Expected<NpyArray> parse(StringRef bytes) {
  if (bytes.starts_with("PK"))
    return createStringError("expected one array, found a zip archive, as "
                             "numpy.savez and torch.save write");
  if (!bytes.consume_front(magic))
    return createStringError("it is no .npy file");
  DataExtractor reader(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  unsigned major = reader.getU8(cursor), minor = reader.getU8(cursor);
  uint64_t length = major == 1 ? reader.getU16(cursor) : reader.getU32(cursor);
  StringRef dict = reader.getBytes(cursor, length);
  bool isCut = errorToBool(cursor.takeError());
  if (bytes.size() >= 2 && (major < 1 || major > 3 || minor != 0))
    return createStringError("expected version 1.0 to 3.0, found %u.%u", major,
                             minor);
  if (isCut)
    return createStringError("it ends inside its header");

  Expected<Header> header = parseHeader(dict);
  if (!header)
    return header.takeError();
  StringRef elements = bytes.drop_front(cursor.tell());
  if (size_t expected = countBytes(header->tensor); elements.size() != expected)
    return createStringError("expected %zu bytes of elements, found %zu",
                             expected, elements.size());
  Expected<NpyArray> array = NpyArray::allocate(header->tensor);
  if (array)
    copyElements(elements.begin(), *header, array->memory->getBufferStart());
  return array;
}

Expected<NpyArray> ccv::readNpy(StringRef path) {
  if (Error error = checkNotLFSPointer(path))
    return error;
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  Expected<NpyArray> array = parse((*file)->getBuffer());
  if (!array)
    return createFileError(path, array.takeError());
  return array;
}

Error ccv::writeNpy(const CcvTensor &tensor, const Draft &file) {
  std::string dict = formatv(
      "{{'descr': '<{0}', 'fortran_order': False, 'shape': ({1:$[, ]}{2}), }",
      find_if(dtypes, [&](auto entry) { return entry.second == tensor.type; })
          ->first,
      make_range(tensor.shape, tensor.shape + tensor.rank),
      tensor.rank == 1 ? "," : "");
  // The elements start at a multiple of 64, and the header ends a line.
  size_t start = magic.size() + 4;
  dict.resize(alignTo(start + dict.size() + 1, 64) - start, ' ');
  dict.back() = '\n';
  const char versionAndLength[] = {1, 0, static_cast<char>(dict.size() % 256),
                                   static_cast<char>(dict.size() / 256)};
  return file.write(
      {magic, StringRef(versionAndLength, sizeof(versionAndLength)), dict,
       StringRef(static_cast<const char *>(tensor.data), countBytes(tensor))});
}
