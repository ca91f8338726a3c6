//===- Descriptor.cpp - All of an executable but its host code ------------===//

#include "ccv/Runtime/Descriptor.h"

#include "ccv/Contract/DeviceKernel.h"

#include <cstring>
#include <utility>

using namespace ccv;

/// Raise this with any change to what compiled code and the runtime assume of
/// each other: these bytes, a kernel's parameters, its grid, or Services.h. The
/// two tables count by themselves.
static constexpr int revision = 2;

static uint32_t getFormat() {
  static const uint32_t format = [] {
    std::string text = std::to_string(revision);
    for (Operand operand : allOperands)
      text.append(" ").append(getName(operand));
    for (AttrKind attr : allAttrKinds)
      text.append(" ").append(getName(attr));
    return hashText(text);
  }();
  return format;
}

namespace {
/// Lists the fields once, for a `Stream` that reads or one that writes.
template <typename Stream>
struct Fields {
  template <typename... Ts>
  void all(Ts &...fields) {
    (one(fields), ...);
  }

  template <typename T>
  void one(T &field) {
    static_assert(std::has_unique_object_representations_v<T>);
    stream.move(&field, sizeof(field));
  }
  template <typename T>
  void one(std::optional<T> &field) {
    bool isSet = field.has_value();
    one(isSet);
    if (isSet)
      one(field ? *field : field.emplace());
  }
  template <typename T>
  void one(std::vector<T> &list) {
    resize(list);
    for (T &element : list)
      one(element);
  }
  void one(std::string &text) {
    resize(text);
    stream.move(text.data(), text.size());
  }
  void one(Parameter &p) {
    all(p.name, p.kind, p.type, p.isWritten, p.shape, p.strides, p.offset);
  }
  void one(DeviceModule &module) { all(module.code, module.geometry); }
  void one(Descriptor &d) {
    all(d.kernel, d.signature.arguments, d.signature.results, d.x86Level,
        d.isForGPU, d.modules, d.constants, d.assertions);
  }

  template <typename List>
  void resize(List &list) {
    uint64_t size = list.size();
    one(size);
    list.resize(size);
  }

  Stream stream;
};

struct Writer {
  void move(const void *field, size_t size) {
    bytes.append(static_cast<const char *>(field), size);
  }
  std::string bytes;
};

struct Reader {
  void move(void *field, size_t size) {
    std::memcpy(field, std::exchange(next, next + size), size);
  }
  const char *next;
};
} // namespace

std::string Descriptor::encode() const {
  Fields<Writer> fields;
  uint32_t format = getFormat();
  // A writer changes nothing.
  fields.all(format, const_cast<Descriptor &>(*this));
  return std::move(fields.stream.bytes);
}

Status Descriptor::decode(const char *bytes) {
  Fields<Reader> fields{{bytes}};
  uint32_t format = 0;
  fields.one(format);
  if (format != getFormat())
    return Status::failure(
        "this code is from another release of ccv: compile it again, or link "
        "it with the libccv_runtime of the ccv-compile that wrote it",
        Status::Kind::Unavailable);
  fields.one(*this);
  return Status::success();
}
