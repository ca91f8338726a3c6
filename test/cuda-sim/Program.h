//===- Program.h - Decoded PTX ----------------------------------*- C++ -*-===//

#ifndef CCV_TEST_CUDA_SIM_PROGRAM_H
#define CCV_TEST_CUDA_SIM_PROGRAM_H

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ccv::sim {

enum class Opcode : uint8_t {
  // On integers and predicates.
  Add,
  Sub,
  MulLo,
  MulHi,
  MulWide,
  MadLo,
  MadWide,
  Div,
  Rem,
  Min,
  Max,
  MinRelu,
  MaxRelu,
  Neg,
  Abs,
  CountLeadingZeros,
  CountOnes,
  And,
  Or,
  Xor,
  Not,
  Shl,
  Shr,
  ExtractBits,
  Select,
  Move,
  Convert,
  Pack,
  Unpack,
  Permute,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  // On floats.
  AddF,
  MulF,
  Fma,
  FmaF16,
  FmaBF16,
  MinF,
  Exp2,
  Reciprocal,
  FromF16,
  FromBF16,
  ToF16,
  ToBF16,
  ToF16Pair,
  ToBF16Pair,
  Scalar,
  // On memory, and control.
  Load,
  Store,
  /// A volatile store, which two streams may make to one word.
  Signal,
  /// A volatile load, whose value may be stale.
  Peek,
  AtomicOr,
  Prefetch,
  WaitForPrevious,
  LaunchDependents,
  Branch,
  IndexedBranch,
  Ballot,
  Butterfly,
  Return,
};

struct Type {
  uint8_t bits = 64;
  bool isSigned = false;
};

/// An index into a thread's values. Registers, constants, parameters and the
/// addresses of globals all have one.
using Slot = uint32_t;

/// The slots that every program starts with.
enum FixedSlot : uint8_t {
  True,
  ThreadX,
  NumThreads,
  BlockX,
  BlockY,
  BlockZ,
  NumBlocksX,
  NumBlocksY,
  NumFixedSlots
};

/// From the bits of the operands to those of the result.
using Formula = std::function<uint64_t(uint64_t, uint64_t, uint64_t)>;

struct Instruction {
  Opcode opcode = Opcode::Return;
  Type type, sourceType;
  bool isGuardNegated = false;
  /// The number of values that a load, store, pack or unpack moves, or of
  /// floats in each operand.
  uint8_t count = 1;
  Slot guard = True;
  /// In the order of the text, with vectors flattened and without the address.
  std::array<Slot, 5> operands = {};
  Slot address = 0;
  /// From the address, the instruction that a branch goes to, or the number of
  /// targets of an indexed one.
  int64_t offset = 0;
  int line = 0;
  const Formula *formula = nullptr;
};

/// A module with at most one kernel.
struct Program {
  /// Throws std::runtime_error on anything that the interpreter does not know.
  static Program parse(std::string_view ptx);

  std::string kernelName;
  /// As the 78 of `.version 7.8`, and the 90 of sm_90.
  int version = 0, architecture = 0;
  unsigned maxThreads = 1024;
  std::vector<Slot> parameters;
  std::vector<size_t> parameterBytes;
  /// Each starts as zeros. The loader puts its address in the slot.
  struct Global {
    Slot slot;
    size_t bytes;
  };
  std::map<std::string, Global> globals;
  /// What each slot starts with.
  std::vector<uint64_t> values;
  std::vector<Instruction> instructions;
};

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_PROGRAM_H
