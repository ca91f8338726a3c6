//===- Processor.cpp - Which code this CPU can run ------------------------===//

#include "ccv/Runtime/Processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

using namespace ccv;

/// Returns the highest level of the x86-64 psABI that this machine runs.
static int64_t findX86Level() {
#ifdef __x86_64__
  // Compilers disagree on the features that __builtin_cpu_supports knows.
  auto hasBits = [](unsigned leaf, unsigned bits) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && (ecx & bits) == bits;
  };
  __builtin_cpu_init();
  if (!hasBits(1, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT))
    return 1;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2") ||
      !hasBits(1, bit_FMA | bit_F16C | bit_MOVBE) ||
      !hasBits(0x80000001, bit_LZCNT))
    return 2;
  if (!__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512cd") ||
      !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl"))
    return 3;
  return 4;
#else
  return 0;
#endif
}

int64_t ccvGetX86Level() {
  static const int64_t level = findX86Level();
  return level;
}

Status ccv::checkProcessor(int64_t x86Level) {
  if (x86Level <= ccvGetX86Level())
    return Status::success();
  return Status::failure(
      "this kernel needs x86-64-v" + std::to_string(x86Level) +
          ", and the CPU is x86-64-v" + std::to_string(ccvGetX86Level()),
      Status::Kind::Unavailable);
}
