//===- JSONFile.cpp - JSON as people save it ------------------------------===//

#include "JSONFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/iterator.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <nlohmann/json.hpp>

using namespace llvm;
using nlohmann::json;

static constexpr size_t maxFileBytes = 256 << 20;
static constexpr size_t maxDepth = 64;

namespace {

/// Feeds text to the parser with quotes around each bare non-finite number, and
/// remembers how far the parser has come in the text itself.
class Source {
public:
  explicit Source(StringRef text) : text(text) {}

  class Iterator
      : public iterator_facade_base<Iterator, std::input_iterator_tag, char,
                                    std::ptrdiff_t, const char *, char> {
  public:
    explicit Iterator(Source *source = nullptr) : source(source) {}
    char operator*() const { return source->peek(); }
    Iterator &operator++() {
      source->advance();
      return *this;
    }
    bool operator==(const Iterator &other) const {
      return atEnd() == other.atEnd();
    }

  private:
    bool atEnd() const {
      return !source ||
             (source->position == source->text.size() && !source->owesQuote);
    }
    Source *source;
  };

  /// The "line:column" of the last character that was read.
  std::string getLocation() const {
    StringRef read = text.take_front(position == 0 ? 0 : position - 1);
    return formatv("{0}:{1}", read.count('\n') + 1,
                   read.size() - read.rfind('\n'));
  }

private:
  char peek() const { return owesQuote ? '"' : text[position]; }

  void advance() {
    if (std::exchange(owesQuote, false))
      return;
    char last = text[position++];
    if (isEscaped)
      isEscaped = false;
    else if (last == '\\')
      isEscaped = inString;
    else if (last == '"')
      inString = !inString;

    if (position == wordEnd)
      owesQuote = true;
    if (inString || position <= wordEnd)
      return;
    for (StringRef word : {"NaN", "Infinity", "-Infinity"})
      if (text.substr(position).starts_with(word)) {
        owesQuote = true;
        wordEnd = position + word.size();
      }
  }

  StringRef text;
  size_t position = 0, wordEnd = 0;
  bool inString = false, isEscaped = false, owesQuote = false;
};

/// Builds the document. The library's own builder keeps the last of two equal
/// keys without a word, and nests without limit.
class DocumentBuilder final : public json::json_sax_t {
public:
  explicit DocumentBuilder(json &root) : root(root) {}

  const std::string &getProblem() const { return problem; }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string &) override {
    return add(value);
  }
  bool string(std::string &value) override { return add(std::move(value)); }
  bool binary(binary_t &) override { return fail("unexpected binary data"); }
  bool start_object(size_t) override { return open(json::object()); }
  bool start_array(size_t) override { return open(json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string &name) override {
    if (parents.back()->contains(name))
      return fail("duplicate key \"" + name + "\"" + describeCase());
    member = &(*parents.back())[name];
    return true;
  }

  bool parse_error(size_t, const std::string &,
                   const json::exception &error) override {
    // Drop the library's error number, and its idea of the position.
    StringRef cause = StringRef(error.what()).split("] ").second;
    if (cause.starts_with("parse error"))
      cause = cause.split(": ").second;
    return fail(cause.take_front(300).str());
  }

private:
  /// Names the case that is being read, as far as that is known yet.
  std::string describeCase() const {
    if (parents.size() < 3 || !parents[1]->is_array())
      return {};
    auto name = parents[2]->find("name");
    if (name != parents[2]->end() && name->is_string())
      return " in case \"" + name->get<std::string>() + "\"";
    return formatv(" in cases[{0}]", parents[1]->size() - 1);
  }

  json &place(json value) {
    if (parents.empty())
      return root = std::move(value);
    if (parents.back()->is_array())
      return parents.back()->emplace_back(std::move(value));
    return *member = std::move(value);
  }

  bool add(json value) {
    place(std::move(value));
    return true;
  }

  bool open(json container) {
    if (parents.size() == maxDepth)
      return fail(formatv("nested more than {0} deep", maxDepth));
    parents.push_back(&place(std::move(container)));
    return true;
  }

  bool close() {
    parents.pop_back();
    return true;
  }

  bool fail(std::string cause) {
    problem = std::move(cause);
    return false;
  }

  json &root;
  std::vector<json *> parents;
  json *member = nullptr;
  std::string problem;
};

} // namespace

/// Reads in pieces, so that an endless pipe meets the limit too.
static Expected<std::string> readText(StringRef path) {
  Expected<sys::fs::file_t> file = sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  scope_exit closer([&] { std::ignore = sys::fs::closeFile(*file); });

  auto refuseSize = [] {
    return createStringError("larger than the limit of %zu MiB",
                             maxFileBytes >> 20);
  };
  if (sys::fs::file_status status;
      !sys::fs::status(*file, status) && status.getSize() > maxFileBytes)
    return refuseSize();

  std::string text;
  std::vector<char> piece(1 << 16);
  while (true) {
    Expected<size_t> count = sys::fs::readNativeFile(*file, piece);
    if (!count)
      return count.takeError();
    if (*count == 0)
      return text;
    if (text.size() + *count > maxFileBytes)
      return refuseSize();
    text.append(piece.data(), *count);
  }
}

Expected<std::string> ccv::readTextFile(StringRef path) {
  Expected<std::string> text = readText(path);
  if (!text)
    return createStringError(path + ": " + toString(text.takeError()));
  return text;
}

Expected<json> ccv::parseJSON(StringRef text, StringRef path) {
  std::string converted;
  if (ArrayRef<char> bytes(text.data(), text.size());
      hasUTF16ByteOrderMark(bytes)) {
    if (!convertUTF16ToUTF8String(bytes, converted))
      return createStringError(path + ": invalid UTF-16");
    text = converted;
  }

  json document;
  Source source(text);
  DocumentBuilder builder(document);
  if (!json::sax_parse(Source::Iterator(&source), Source::Iterator(), &builder))
    return createStringError(path + ":" + source.getLocation() + ": " +
                             builder.getProblem());
  return document;
}
