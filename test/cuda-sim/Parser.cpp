//===- Parser.cpp - From PTX text to a Program ----------------------------===//
//
// Knows the part of PTX that LLVM emits for ccv's kernels, and refuses the
// rest.
//
//===----------------------------------------------------------------------===//

#include "Program.h"
#include "ScalarForms.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

using namespace ccv::sim;

namespace {

struct Form {
  Opcode opcode;
  unsigned numOperands;
  Type type, sourceType;
  uint8_t count = 1;
  const Formula *formula = nullptr;
};

using FormTable = std::map<std::string, Form, std::less<>>;

} // namespace

/// Returns the PTX version that brought an architecture.
static int getFirstVersion(int architecture) {
  for (auto [since, version] : {std::pair{120, 87}, {100, 86}, {90, 78}})
    if (architecture >= since)
      return version;
  return 70;
}

/// Returns the PTX version and the architecture that an instruction needs.
static std::pair<int, int> getRequirements(const std::string &name,
                                           const Form &form) {
  for (const char *prefix :
       {"add.rn.bf16", "sub.rn.bf16", "mul.rn.bf16", "griddepcontrol"})
    if (name.rfind(prefix, 0) == 0)
      return {78, 90};
  if (name.find(".relu.") != std::string::npos)
    return {80, 90};
  for (const char *types : {".rn.f32x2", ".rn.f32.f16", ".rn.f32.bf16"})
    if (name.find(types) != std::string::npos)
      return {86, 100};
  return {form.opcode == Opcode::FromBF16 ? 71 : 70, 80};
}

static void addIntegerForms(FormTable &forms, const std::string &suffix,
                            Type type) {
  auto add = [&](unsigned numOperands,
                 std::initializer_list<std::pair<const char *, Opcode>> names) {
    for (auto [name, opcode] : names)
      forms[name + suffix] = {opcode, numOperands, type, type};
  };
  add(1, {{"ld.param", Opcode::Move}});
  add(2, {{"mov", Opcode::Move},
          {"not", Opcode::Not},
          {"neg", Opcode::Neg},
          {"abs", Opcode::Abs},
          {"clz", Opcode::CountLeadingZeros},
          {"popc", Opcode::CountOnes}});
  add(3, {{"add", Opcode::Add},
          {"sub", Opcode::Sub},
          {"mul.lo", Opcode::MulLo},
          {"mul.hi", Opcode::MulHi},
          {"mul.wide", Opcode::MulWide},
          {"div", Opcode::Div},
          {"rem", Opcode::Rem},
          {"min", Opcode::Min},
          {"max", Opcode::Max},
          {"and", Opcode::And},
          {"or", Opcode::Or},
          {"xor", Opcode::Xor},
          {"shl", Opcode::Shl},
          {"shr", Opcode::Shr},
          {"setp.eq", Opcode::Equal},
          {"setp.ne", Opcode::NotEqual},
          {"setp.lt", Opcode::Less},
          {"setp.le", Opcode::LessEqual},
          {"setp.gt", Opcode::Greater},
          {"setp.ge", Opcode::GreaterEqual}});
  add(4, {{"mad.lo", Opcode::MadLo},
          {"mad.wide", Opcode::MadWide},
          {"selp", Opcode::Select}});
  for (uint8_t count : {1, 2, 4}) {
    std::string shape = count == 1 ? "" : ".v" + std::to_string(count);
    shape += suffix;
    if (count * type.bits > 128)
      continue;
    forms["ld.global" + shape] = {Opcode::Load, count, type, type, count};
    forms["st.global" + shape] = {Opcode::Store, count, type, type, count};
  }
}

static FormTable buildForms() {
  Type word{32};
  Type signedWord{32, true};
  Type predicate{1};
  FormTable forms = {
      {"add.rn.f32", {Opcode::AddF, 3}},
      {"mul.rn.f32", {Opcode::MulF, 3}},
      {"fma.rn.f32", {Opcode::Fma, 4}},
      {"add.rn.f32x2", {Opcode::AddF, 3, {}, {}, 2}},
      {"mul.rn.f32x2", {Opcode::MulF, 3, {}, {}, 2}},
      {"fma.rn.f32x2", {Opcode::Fma, 4, {}, {}, 2}},
      {"fma.rn.f32.f16", {Opcode::FmaF16, 4}},
      {"fma.rn.f32.bf16", {Opcode::FmaBF16, 4}},
      {"selp.f32", {Opcode::Select, 4, word, word}},
      {"selp.f64", {Opcode::Select, 4}},
      {"min.f32", {Opcode::MinF, 3}},
      {"ex2.approx.ftz.f32", {Opcode::Exp2, 2}},
      {"rcp.approx.ftz.f32", {Opcode::Reciprocal, 2}},
      {"cvt.f32.f16", {Opcode::FromF16, 2}},
      {"cvt.f32.bf16", {Opcode::FromBF16, 2}},
      {"cvt.rn.f16.f32", {Opcode::ToF16, 2}},
      {"cvt.rn.bf16.f32", {Opcode::ToBF16, 2}},
      {"cvt.rn.f16x2.f32", {Opcode::ToF16Pair, 3}},
      {"cvt.rn.bf16x2.f32", {Opcode::ToBF16Pair, 3}},
      {"min.relu.s32", {Opcode::MinRelu, 3, signedWord, signedWord}},
      {"max.relu.s32", {Opcode::MaxRelu, 3, signedWord, signedWord}},
      {"bfe.u32", {Opcode::ExtractBits, 4, word, word}},
      {"bfe.u64", {Opcode::ExtractBits, 4}},
      {"prmt.b32", {Opcode::Permute, 4, word, word}},
      {"and.pred", {Opcode::And, 3, predicate, predicate}},
      {"or.pred", {Opcode::Or, 3, predicate, predicate}},
      {"xor.pred", {Opcode::Xor, 3, predicate, predicate}},
      {"not.pred", {Opcode::Not, 2, predicate, predicate}},
      {"mov.pred", {Opcode::Move, 2, predicate, predicate}},
      {"cvta.to.global.u64", {Opcode::Move, 2}},
      {"atom.global.or.b32", {Opcode::AtomicOr, 2, word, word}},
      {"st.volatile.global.b32", {Opcode::Signal, 1, word, word}},
      {"ld.volatile.global.b32", {Opcode::Peek, 1, word, word}},
      {"prefetch.global.L2", {Opcode::Prefetch, 0}},
      {"griddepcontrol.wait", {Opcode::WaitForPrevious, 0}},
      {"griddepcontrol.launch_dependents", {Opcode::LaunchDependents, 0}},
      {"vote.sync.ballot.b32", {Opcode::Ballot, 3}},
      {"shfl.sync.bfly.b32", {Opcode::Butterfly, 5}},
      {"bra", {Opcode::Branch, 0}},
      {"bra.uni", {Opcode::Branch, 0}},
      {"exit", {Opcode::Return, 0}},
      {"ret", {Opcode::Return, 0}},
  };

  std::map<std::string, Type> types;
  for (uint8_t bits : {8, 16, 32, 64})
    for (const char *kind : {".b", ".u", ".s"})
      types[kind + std::to_string(bits)] = {bits, kind[1] == 's'};
  for (const auto &[suffix, type] : types) {
    addIntegerForms(forms, suffix, type);
    for (const auto &[sourceSuffix, sourceType] : types)
      forms[("cvt" + suffix).append(sourceSuffix)] = {Opcode::Convert, 2, type,
                                                      sourceType};
  }
  for (const auto &[name, scalar] : getScalarForms())
    forms.try_emplace(
        name,
        Form{Opcode::Scalar, scalar.numOperands, {}, {}, 1, &scalar.formula});
  return forms;
}

namespace {

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) {
    program.values.resize(NumFixedSlots);
    program.values[True] = 1;
    slots = {{"%tid.x", ThreadX},      {"%ntid.x", NumThreads},
             {"%ctaid.x", BlockX},     {"%ctaid.y", BlockY},
             {"%ctaid.z", BlockZ},     {"%nctaid.x", NumBlocksX},
             {"%nctaid.y", NumBlocksY}};
    advance();
  }

  Program parse() {
    expect(".version");
    std::string version = take();
    program.version = (10 * toNumber(version.substr(0, version.find('.')))) +
                      toNumber(version.substr(version.find('.') + 1));
    expect(".target");
    std::string target = take();
    program.architecture = toNumber(target.substr(target.find('_') + 1));
    if (program.version < getFirstVersion(program.architecture))
      fail(target + " needs a later .version");
    expect(".address_size");
    expect("64");
    while (!token.empty()) {
      expect(".visible");
      if (accept(".global"))
        parseGlobal();
      else
        parseKernel();
    }
    return std::move(program);
  }

private:
  [[noreturn]] void fail(const std::string &why) const {
    throw std::runtime_error("line " + std::to_string(takenLine) + ": " + why);
  }

  void advance() {
    while (!rest.empty() &&
           (std::isspace(rest[0]) || rest.substr(0, 2) == "//")) {
      line += rest[0] == '\n';
      rest.remove_prefix(rest[0] == '/' ? std::min(rest.find('\n'), rest.size())
                                        : 1);
    }
    size_t length = 0;
    while (length < rest.size() &&
           (std::isalnum(rest[length]) ||
            std::string_view("%$._-\"").find(rest[length]) != rest.npos))
      ++length;
    token = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(token.size());
  }

  std::string take() {
    takenLine = line;
    if (token.empty())
      fail("unexpected end");
    std::string taken(token);
    advance();
    return taken;
  }

  bool accept(std::string_view expected) {
    return token == expected && !take().empty();
  }

  void expect(std::string_view expected) {
    if (std::string found = take(); found != expected)
      fail("expected '" + std::string(expected) + "', found '" + found + "'");
  }

  uint64_t toNumber(const std::string &text) const {
    bool isFloat = text.substr(0, 2) == "0f" || text.substr(0, 2) == "0d";
    char *end = nullptr;
    uint64_t number =
        std::strtoull(text.c_str() + (isFloat ? 2 : 0), &end, isFloat ? 16 : 0);
    if (*end != '\0' && std::string_view(end) != "U")
      fail("unknown operand '" + text + "'");
    return number;
  }

  Slot addSlot(uint64_t value) {
    program.values.push_back(value);
    return program.values.size() - 1;
  }

  /// Registers start with a value that no correct kernel gets away with.
  Slot declare(const std::string &name) {
    return slots[name] = addSlot(0xffc5'7fc5'ffc5'7fc5);
  }

  Slot getSlot(const std::string &operand) {
    auto found = slots.find(operand);
    if (found != slots.end())
      return found->second;
    return slots[operand] = addSlot(toNumber(operand));
  }

  void parseGlobal() {
    expect(".align");
    take();
    size_t bytes = toNumber(take().substr(2)) / 8;
    std::string name = take();
    if (accept("[")) {
      bytes *= toNumber(take());
      expect("]");
    }
    program.globals[name] = {declare(name), bytes};
    expect(";");
  }

  void parseKernel() {
    expect(".entry");
    if (!program.kernelName.empty())
      fail("a second kernel");
    program.kernelName = take();
    expect("(");
    while (accept(".param"))
      parseParameter();
    expect(")");
    while (!accept("{"))
      parseLimit();
    parseBlock();

    for (const auto &[index, label] : branches) {
      if (labels.count(label) == 0)
        fail("unknown label '" + label + "'");
      program.instructions[index].offset = labels[label];
    }
    program.instructions.emplace_back();
  }

  /// Such as `.u64 .ptr .align 1 name`, or `.align 2 .b8 name[2]`.
  void parseParameter() {
    if (accept(".align"))
      take();
    size_t bytes = toNumber(take().substr(2)) / 8;
    if (accept(".ptr") && accept(".align"))
      take();
    program.parameters.push_back(declare(take()));
    if (accept("[")) {
      bytes *= toNumber(take());
      expect("]");
    }
    if (bytes > sizeof(uint64_t))
      fail("a parameter of more than 8 bytes");
    program.parameterBytes.push_back(bytes);
    accept(",");
  }

  void parseLimit() {
    if (accept(".maxnreg")) {
      take();
      return;
    }
    expect(".maxntid");
    program.maxThreads = toNumber(take());
    while (accept(","))
      program.maxThreads *= toNumber(take());
  }

  void parseBlock() {
    while (!accept("}")) {
      if (accept("{")) {
        parseBlock();
      } else if (accept(".reg")) {
        parseRegisters();
      } else if (accept(".pragma")) {
        expect("\"nounroll\"");
        expect(";");
      } else if (token.substr(0, 1) == "$") {
        parseLabel();
      } else {
        parseInstruction();
      }
    }
  }

  void parseLabel() {
    std::string name = take();
    labels[name] = program.instructions.size();
    expect(":");
    if (!accept(".branchtargets"))
      return;
    do
      tables[name].push_back(take());
    while (accept(","));
    expect(";");
  }

  /// An indexed branch skips that many of the plain ones that follow it.
  void parseIndexedBranch(Instruction &instruction) {
    instruction.opcode = Opcode::IndexedBranch;
    instruction.operands[0] = getSlot(take());
    expect(",");
    const std::vector<std::string> &targets = tables[take()];
    expect(";");
    instruction.offset = targets.size();
    program.instructions.push_back(instruction);
    for (const std::string &target : targets) {
      branches.emplace_back(program.instructions.size(), target);
      program.instructions.push_back({Opcode::Branch});
    }
  }

  void parseRegisters() {
    take();
    std::string name = take();
    if (accept("<")) {
      for (uint64_t i = 0, count = toNumber(take()); i < count; ++i)
        declare(name + std::to_string(i));
      expect(">");
    } else {
      declare(name);
    }
    expect(";");
  }

  void parseInstruction() {
    static const FormTable forms = buildForms();
    Instruction instruction;
    if (accept("@")) {
      instruction.isGuardNegated = accept("!");
      instruction.guard = getSlot(take());
    }
    std::string name = take();
    instruction.line = takenLine;
    if (name == "brx.idx") {
      parseIndexedBranch(instruction);
      return;
    }
    auto found = forms.find(name);
    if (found == forms.end())
      fail("unknown instruction '" + name + "'");
    Form form = found->second;
    if (auto [version, architecture] = getRequirements(name, form);
        program.version < version || program.architecture < architecture)
      fail("'" + name + "' needs a later .version or .target");

    std::vector<Slot> operands;
    if (form.opcode == Opcode::Branch)
      branches.emplace_back(program.instructions.size(), take());
    while (!accept(";")) {
      parseOperand(instruction, form, operands);
      accept(",");
    }
    if (operands.size() != form.numOperands)
      fail("wrong number of operands for '" + name + "'");
    if (name.substr(0, 8) == "ld.param") {
      if (instruction.offset != 0)
        fail("an offset into a parameter");
      operands.push_back(instruction.address);
    }

    instruction.opcode = form.opcode;
    instruction.type = form.type;
    instruction.sourceType = form.sourceType;
    instruction.count = form.count;
    instruction.formula = form.formula;
    std::copy(operands.begin(), operands.end(), instruction.operands.begin());
    program.instructions.push_back(instruction);
  }

  void parseOperand(Instruction &instruction, Form &form,
                    std::vector<Slot> &operands) {
    if (accept("[")) {
      instruction.address = getSlot(take());
      if (accept("+"))
        instruction.offset = toNumber(take());
      expect("]");
      return;
    }
    if (!accept("{")) {
      operands.push_back(getSlot(take()));
      return;
    }
    size_t before = operands.size();
    do
      operands.push_back(accept("_") ? addSlot(0) : getSlot(take()));
    while (accept(","));
    expect("}");
    // A move to or from a vector takes a register apart, or puts it together.
    if (size_t count = operands.size() - before;
        form.opcode == Opcode::Move && count <= 4) {
      form.opcode = before == 0 ? Opcode::Unpack : Opcode::Pack;
      form.count = count;
      form.numOperands = count + 1;
    }
  }

  std::string_view rest, token;
  int line = 1, takenLine = 1;
  Program program;
  std::map<std::string, Slot> slots;
  std::map<std::string, int64_t> labels;
  std::map<std::string, std::vector<std::string>> tables;
  std::vector<std::pair<size_t, std::string>> branches;
};

} // namespace

Program Program::parse(std::string_view ptx) { return Parser(ptx).parse(); }
