//===- Interpreter.cpp - Run a kernel -------------------------------------===//

#include "Interpreter.h"
#include "Floats.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <utility>

using namespace ccv::sim;

static constexpr unsigned warpSize = 32;
static constexpr uint64_t sectorBytes = 32;
/// Far more than any thread of a real kernel takes.
static constexpr int64_t maxBranches = 100'000'000;

/// Cuts `value` to `type`, and extends it again by the type's sign.
static uint64_t fit(uint64_t value, Type type) {
  int unused = 64 - type.bits;
  if (type.isSigned)
    return static_cast<int64_t>(value << unused) >> unused;
  return value << unused >> unused;
}

static float flushSubnormal(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value)
                                                : value;
}

static uint64_t scramble(uint64_t value) {
  for (int round = 0; round < 3; ++round)
    value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
  return value >> 32;
}

/// PTX allows 2 ulps from the correctly rounded result, and fixes only the
/// results for zeros and infinities.
static float approximateExp2(float x, uint64_t noise) {
  x = flushSubnormal(x);
  float rounded = flushSubnormal(static_cast<float>(std::exp2(double{x})));
  if (x == 0 || !std::isnormal(rounded))
    return rounded;
  uint32_t moved = toBits(rounded) + (noise % 5) - 2;
  return flushSubnormal(toFloat(std::min(moved, toBits(INFINITY))));
}

/// PTX allows 1 ulp from the exact result.
static float approximateReciprocal(float x, uint64_t noise) {
  double exact = 1.0 / flushSubnormal(x);
  auto rounded = static_cast<float>(exact);
  if (!std::isnormal(rounded))
    return flushSubnormal(rounded);
  float moved = toFloat(toBits(rounded) + (noise % 3) - 1);
  bool isClose =
      std::abs(moved - exact) <= std::ldexp(1, std::ilogb(exact) - 23);
  return flushSubnormal(isClose ? moved : rounded);
}

static uint64_t permuteBytes(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    uint64_t byte = (bytes >> (8 * (selectors & 7))) & 0xff;
    if (selectors & 8)
      byte = byte & 0x80 ? 0xff : 0;
    result |= byte << (8 * i);
  }
  return result;
}

/// Returns how many of an instruction's first operands it writes.
static int countResults(const Instruction &instruction) {
  switch (instruction.opcode) {
  case Opcode::Store:
  case Opcode::Signal:
  case Opcode::Prefetch:
  case Opcode::WaitForPrevious:
  case Opcode::LaunchDependents:
  case Opcode::Branch:
  case Opcode::IndexedBranch:
  case Opcode::Return:
    return 0;
  case Opcode::Load:
  case Opcode::Unpack:
    return instruction.count;
  default:
    return 1;
  }
}

namespace {

struct Thread {
  std::vector<uint64_t> values;
  /// Null once it has ended.
  const Instruction *next = nullptr;
  /// The longest chain of loads behind each value, and behind the branches
  /// that led here.
  std::vector<int> chains;
  int branchChain = 0;
  /// Whether the kernel before may still be running.
  bool isEarly = false;
};

/// What one load or store has accessed.
struct Access {
  const Allocation *lastUsed = nullptr;
  Extent extent;
};

class Interpreter {
public:
  Interpreter(const Launch &launch, const Memory &memory, Controls &controls)
      : launch(launch), program(*launch.program), memory(memory),
        controls(controls), random(controls.seed), initial(program.values),
        accesses(program.instructions.size()) {
    initial[NumThreads] = launch.threads;
    initial[NumBlocksX] = launch.grid[0];
    initial[NumBlocksY] = launch.grid[1];
    for (size_t i = 0; i < program.parameters.size(); ++i)
      initial[program.parameters[i]] = launch.arguments[i];
  }

  Footprint run() {
    controls.previous = std::exchange(controls.statistics, {});
    auto [x, y, z] = launch.grid;
    for (uint64_t block : getOrder(uint64_t{x} * y * z)) {
      initial[BlockX] = block % x;
      initial[BlockY] = block / x % y;
      initial[BlockZ] = block / x / y;
      hasStored = false;
      for (uint64_t warp : getOrder((launch.threads + warpSize - 1) / warpSize))
        runWarp(warp * warpSize);
      controls.statistics.workingBlocks += hasStored;
    }
    for (const Access &access : accesses)
      if (access.lastUsed)
        footprint.push_back(access.extent);
    return footprint;
  }

private:
  std::vector<uint64_t> getOrder(uint64_t count) {
    std::vector<uint64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (controls.order == Order::Reverse)
      std::reverse(order.begin(), order.end());
    else if (controls.order == Order::Shuffled)
      std::shuffle(order.begin(), order.end(), random);
    return order;
  }

  void runWarp(unsigned first) {
    sectors.clear();
    std::vector<uint64_t> lanes =
        getOrder(std::min(warpSize, launch.threads - first));
    // A thread that has ended leaves its registers to the next, so that they
    // stay in the cache.
    size_t numWaiting = 0;
    for (uint64_t lane : lanes) {
      Thread &thread = threads[numWaiting];
      thread.values = initial;
      thread.values[ThreadX] = first + lane;
      thread.next = program.instructions.data();
      thread.chains.assign(controls.tracesLoads ? initial.size() : 0, 0);
      thread.branchChain = 0;
      thread.isEarly = launch.startsEarly;
      runThread(thread);
      numWaiting += thread.next != nullptr;
    }
    while (numWaiting > 0) {
      meet();
      numWaiting = 0;
      for (Thread &thread : threads) {
        runThread(thread);
        numWaiting += thread.next != nullptr;
      }
    }
    std::sort(sectors.begin(), sectors.end());
    controls.statistics.sectors +=
        std::unique(sectors.begin(), sectors.end()) - sectors.begin();
  }

  /// Completes the ballot or the shuffle that some threads are waiting after.
  void meet() {
    const Instruction *next =
        std::find_if(threads.begin(), threads.end(), [](const Thread &thread) {
          return thread.next;
        })->next;
    const Instruction &now = next[-1];
    bool isBallot = now.opcode == Opcode::Ballot;
    for (const Thread &thread : threads)
      if (thread.next != next ||
          static_cast<uint32_t>(
              thread.values[now.operands[isBallot ? 2 : 4]]) != ~0U)
        fault(now, (isBallot ? "a vote" : "a shuffle") +
                       std::string(" without the whole warp"));
    if (isBallot)
      vote(now);
    else
      shuffle(now);
  }

  void shuffle(const Instruction &now) {
    std::array<uint32_t, warpSize> offered = {};
    for (const Thread &thread : threads)
      offered[thread.values[ThreadX] % warpSize] =
          thread.values[now.operands[1]];
    for (Thread &thread : threads) {
      if (static_cast<uint32_t>(thread.values[now.operands[3]]) != warpSize - 1)
        fault(now, "a shuffle within part of the warp");
      thread.values[now.operands[0]] =
          offered[(thread.values[ThreadX] ^ thread.values[now.operands[2]]) %
                  warpSize];
    }
  }

  void vote(const Instruction &ballot) {
    uint32_t votes = 0;
    int chain = 0;
    for (const Thread &thread : threads) {
      votes |= (thread.values[ballot.operands[1]] & 1)
               << (thread.values[ThreadX] % warpSize);
      if (controls.tracesLoads)
        chain = std::max(chain, thread.chains[ballot.operands[0]]);
    }
    for (Thread &thread : threads) {
      thread.values[ballot.operands[0]] = votes;
      if (controls.tracesLoads)
        thread.branchChain = chain;
    }
  }

  /// A GPU does not guess at branches, so all that follows one waits for it.
  void traceLoads(Thread &thread, const Instruction &now) {
    std::vector<int> &chains = thread.chains;
    thread.branchChain = std::max(thread.branchChain, chains[now.guard]);
    int chain = std::max(thread.branchChain, chains[now.address]);
    size_t numResults = countResults(now);
    for (size_t i = numResults; i < now.operands.size(); ++i)
      chain = std::max(chain, chains[now.operands[i]]);
    if (now.opcode == Opcode::IndexedBranch)
      thread.branchChain = chain;
    chain += now.opcode == Opcode::Load;
    for (size_t i = 0; i < numResults; ++i)
      chains[now.operands[i]] = chain;
    int &longest = controls.statistics.longestLoadChain;
    longest = std::max(longest, chain);
  }

  void runThread(Thread &thread) {
    values = thread.values.data();
    int64_t numBranches = 0, numInstructions = 0;
    for (const Instruction *next = thread.next;;) {
      const Instruction &now = *next++;
      ++numInstructions;
      if (controls.tracesLoads)
        traceLoads(thread, now);
      if ((values[now.guard] & 1) == now.isGuardNegated)
        continue;
      if (now.opcode < Opcode::AddF) {
        runInteger(now);
      } else if (now.opcode == Opcode::Scalar) {
        values[now.operands[0]] =
            (*now.formula)(values[now.operands[1]], values[now.operands[2]],
                           values[now.operands[3]]);
      } else if (now.opcode < Opcode::Load) {
        uint64_t high = now.count == 2 ? computeFloat(now, 32) : 0;
        values[now.operands[0]] = (high << 32) | computeFloat(now, 0);
      } else if (now.opcode < Opcode::Prefetch) {
        runAccess(now, thread.isEarly);
      } else if (now.opcode < Opcode::Branch) {
        thread.isEarly &= now.opcode != Opcode::WaitForPrevious;
        controls.statistics.prefetches += now.opcode == Opcode::Prefetch &&
                                          memory.find(values[now.address], 1);
      } else if (now.opcode == Opcode::IndexedBranch) {
        auto index = static_cast<uint32_t>(values[now.operands[0]]);
        if (index >= now.offset)
          fault(now, "a branch past its table");
        next += index;
      } else if (now.opcode > Opcode::Branch) {
        thread.next = now.opcode == Opcode::Return ? nullptr : next;
        controls.statistics.instructions += numInstructions;
        return;
      } else {
        if (++numBranches > maxBranches)
          fault(now, "endless loop");
        next = &program.instructions[now.offset];
      }
    }
  }

  void runInteger(const Instruction &now) {
    if (now.opcode == Opcode::Unpack) {
      Type part{static_cast<uint8_t>(now.type.bits / now.count)};
      uint64_t whole = values[now.operands[now.count]];
      for (int i = 0; i < now.count; ++i)
        values[now.operands[i]] = fit(whole >> (i * part.bits), part);
      return;
    }
    bool isWide =
        now.opcode == Opcode::MulWide || now.opcode == Opcode::MadWide;
    uint64_t result = computeInteger(now);
    values[now.operands[0]] = isWide ? result : fit(result, now.type);
  }

  uint64_t computeInteger(const Instruction &now) {
    uint64_t a = fit(values[now.operands[1]], now.sourceType);
    uint64_t b = fit(values[now.operands[2]], now.sourceType);
    uint64_t c = values[now.operands[3]];
    // Holds either signedness.
    auto exact = [&](uint64_t value) -> __int128 {
      if (now.type.isSigned)
        return static_cast<int64_t>(value);
      return value;
    };
    auto shift = [&] {
      return std::min<uint32_t>(values[now.operands[2]], 64);
    };

    switch (now.opcode) {
    case Opcode::Add:
      return a + b;
    case Opcode::Sub:
      return a - b;
    case Opcode::MulLo:
    case Opcode::MulWide:
      return a * b;
    case Opcode::MadLo:
    case Opcode::MadWide:
      return (a * b) + c;
    case Opcode::MulHi:
      return static_cast<unsigned __int128>(exact(a)) * exact(b) >>
             now.type.bits;
    case Opcode::Div:
    case Opcode::Rem:
      if (b == 0)
        fault(now, "division by zero");
      return now.opcode == Opcode::Div ? exact(a) / exact(b)
                                       : exact(a) % exact(b);
    case Opcode::Min:
      return std::min(exact(a), exact(b));
    case Opcode::Max:
      return std::max(exact(a), exact(b));
    case Opcode::MinRelu:
      return std::max<__int128>(std::min(exact(a), exact(b)), 0);
    case Opcode::MaxRelu:
      return std::max<__int128>({exact(a), exact(b), 0});
    case Opcode::Neg:
      return -a;
    case Opcode::Abs:
      return exact(a) < 0 ? -a : a;
    case Opcode::CountLeadingZeros:
      return now.type.bits - (a == 0 ? 0 : 64 - __builtin_clzll(a));
    case Opcode::CountOnes:
      return __builtin_popcountll(a);
    case Opcode::And:
      return a & b;
    case Opcode::Or:
      return a | b;
    case Opcode::Xor:
      return a ^ b;
    case Opcode::Not:
      return ~a;
    case Opcode::Shl:
      return static_cast<unsigned __int128>(a) << shift();
    case Opcode::Shr:
      return exact(a) >> shift();
    case Opcode::ExtractBits:
      return exact(a) >> std::min<uint8_t>(b, 64) &
             ((__int128{1} << std::min<uint8_t>(c, 64)) - 1);
    case Opcode::Select:
      return c & 1 ? a : b;
    case Opcode::Move:
    case Opcode::Convert:
      return a;
    case Opcode::Pack:
      return pack(now);
    case Opcode::Permute:
      return permuteBytes(a | (b << 32), c);
    case Opcode::Equal:
      return a == b;
    case Opcode::NotEqual:
      return a != b;
    case Opcode::Less:
      return exact(a) < exact(b);
    case Opcode::LessEqual:
      return exact(a) <= exact(b);
    case Opcode::Greater:
      return exact(a) > exact(b);
    case Opcode::GreaterEqual:
      return exact(a) >= exact(b);
    default:
      fault(now, "not an integer instruction");
    }
  }

  uint64_t pack(const Instruction &now) {
    Type part{static_cast<uint8_t>(now.type.bits / now.count)};
    uint64_t whole = 0;
    for (int i = 0; i < now.count; ++i)
      whole |= fit(values[now.operands[i + 1]], part) << (i * part.bits);
    return whole;
  }

  /// Works on the operands' 32 bits from `shift` up.
  uint32_t computeFloat(const Instruction &now, int shift) {
    uint32_t bits = values[now.operands[1]] >> shift;
    float a = toFloat(bits);
    uint32_t otherBits = values[now.operands[2]] >> shift;
    float b = toFloat(otherBits);
    float c = toFloat(values[now.operands[3]] >> shift);
    // The same operand must err the same way on every path through a kernel.
    auto noise = [&] { return scramble((controls.seed << 32) ^ bits); };

    switch (now.opcode) {
    case Opcode::AddF:
      return toBits(a + b);
    case Opcode::MulF:
      return toBits(a * b);
    case Opcode::Fma:
      return toBits(std::fma(a, b, c));
    case Opcode::FmaF16:
      return toBits(std::fma(fromF16(bits), fromF16(otherBits), c));
    case Opcode::FmaBF16:
      return toBits(std::fma(toFloat(bits << 16), toFloat(otherBits << 16), c));
    case Opcode::MinF:
      return toBits(std::fmin(a, b));
    case Opcode::Exp2:
      return toBits(approximateExp2(a, noise()));
    case Opcode::Reciprocal:
      return toBits(approximateReciprocal(a, noise()));
    case Opcode::FromF16:
      return toBits(fromF16(bits));
    case Opcode::FromBF16:
      return bits << 16;
    case Opcode::ToF16:
      return toF16(a);
    case Opcode::ToBF16:
      return toBF16(a);
    case Opcode::ToF16Pair:
      return (toF16(a) << 16) | toF16(b);
    case Opcode::ToBF16Pair:
      return (toBF16(a) << 16) | toBF16(b);
    default:
      fault(now, "not a float instruction");
    }
  }

  void runAccess(const Instruction &now, bool isEarly) {
    size_t width = now.type.bits / 8;
    char *data = locate(now, width * now.count);
    if (isEarly && now.opcode != Opcode::Peek) {
      uint64_t address = values[now.address] + now.offset;
      footprint.push_back({address, address + (width * now.count),
                           now.opcode != Opcode::Load, /*isEarly=*/true});
    }
    hasStored |= now.opcode == Opcode::Store;
    for (int i = 0; i < now.count; ++i, data += width) {
      uint64_t &value = values[now.operands[i]];
      if (countResults(now) == 0) {
        std::memcpy(data, &value, width);
        continue;
      }
      uint64_t old = 0;
      std::memcpy(&old, data, width);
      if (now.opcode == Opcode::AtomicOr) {
        uint64_t updated = old | values[now.operands[1]];
        std::memcpy(data, &updated, width);
      }
      value = fit(old, now.type);
    }
  }

  /// Checks and counts an access, and returns where the host has its bytes.
  char *locate(const Instruction &now, size_t bytes) {
    uint64_t address = values[now.address] + now.offset;
    if (address % bytes != 0)
      fault(now, "misaligned access of " + std::to_string(bytes) + " bytes");

    auto &[allocation, extent] = accesses[&now - program.instructions.data()];
    if (!allocation || !allocation->contains(address, bytes)) {
      if (allocation)
        footprint.push_back(extent);
      extent = {address, address, now.opcode == Opcode::Store};
      allocation = memory.find(address, bytes);
      if (!allocation)
        fault(now,
              "out-of-bounds access of " + std::to_string(bytes) + " bytes");
      if (allocation->device != launch.device)
        fault(now, "access to the memory of another device");
      int &narrowest = controls.statistics.narrowestAccess
                           .try_emplace(allocation->address, bytes)
                           .first->second;
      narrowest = std::min<int>(narrowest, bytes);
    }
    extent.begin = std::min(extent.begin, address);
    extent.end = std::max(extent.end, address + bytes);
    sectors.push_back(address / sectorBytes);
    return allocation->host + (address - allocation->address);
  }

  [[noreturn]] void fault(const Instruction &now, const std::string &what) {
    std::ostringstream message;
    message << what << " at line " << now.line << ", in thread "
            << values[ThreadX] << " of block (" << values[BlockX] << ", "
            << values[BlockY] << ", " << values[BlockZ] << ")";
    throw std::runtime_error(message.str());
  }

  const Launch &launch;
  const Program &program;
  const Memory &memory;
  Controls &controls;
  std::mt19937_64 random;
  std::vector<uint64_t> initial, sectors;
  std::array<Thread, warpSize> threads;
  /// Those of the thread that is running.
  uint64_t *values = nullptr;
  /// One for each instruction.
  std::vector<Access> accesses;
  Footprint footprint;
  bool hasStored = false;
};

/// A GPU knows nothing of the host's rounding mode.
struct DefaultFloatEnvironment {
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

  std::fenv_t saved;
};

} // namespace

Footprint ccv::sim::run(const Launch &launch, const Memory &memory,
                        Controls &controls) {
  DefaultFloatEnvironment environment;
  ++controls.numLaunches;
  return Interpreter(launch, memory, controls).run();
}
