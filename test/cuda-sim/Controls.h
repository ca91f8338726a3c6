//===- Controls.h - What tests can set and see ------------------*- C++ -*-===//

#ifndef CCV_TEST_CUDA_SIM_CONTROLS_H
#define CCV_TEST_CUDA_SIM_CONTROLS_H

#include <cstdint>
#include <map>
#include <string>

namespace ccv::sim {

/// Of blocks, of the warps in a block, and of the threads in a warp.
enum class Order : uint8_t { Forward, Reverse, Shuffled };

struct Statistics {
  /// The distinct 32-byte sectors that each warp touched, added up.
  int64_t sectors = 0;
  /// The instructions of PTX that each thread ran, added up.
  int64_t instructions = 0;
  /// The blocks that stored something.
  int64_t workingBlocks = 0;
  /// The prefetches of memory that exists.
  int64_t prefetches = 0;
  /// For each allocation's address, the fewest bytes that an access moved.
  std::map<uint64_t, int> narrowestAccess;
  /// The most global loads of one thread that each had to wait for the one
  /// before, for an address or for a branch. Needs `tracesLoads`.
  int longestLoadChain = 0;
};

/// A program that cannot reach these sets them in the environment, as
/// CCV_SIM_ORDER=forward|reverse|shuffled, CCV_SIM_SEED, CCV_SIM_ARCH,
/// CCV_SIM_MULTIPROCESSORS, CCV_SIM_PTX and CCV_SIM_FAIL_CALL.
struct Controls {
  Order order = Order::Forward;
  /// For shuffling, and for the errors of approximate instructions.
  uint64_t seed = 0;
  /// The compute capability, as the 90 of sm_90.
  int architecture = 120;
  int multiprocessors = 132;
  /// The newest PTX that the driver takes, as the 87 of `.version 8.7`.
  int ptxVersion = 90;
  /// Is off by default, since it slows the interpreter down.
  bool tracesLoads = false;
  /// Makes the driver call with this number fail. The first is 1.
  int64_t failCall = 0;

  /// Of the last launch that ran, and of the one before it.
  Statistics statistics, previous;
  int64_t numLaunches = 0;
  /// Those that are loaded now.
  int64_t numModules = 0;
  /// Why a kernel faulted. Like a real driver, this one then fails every call,
  /// until a test clears this.
  std::string fault;
};

/// The simulator exports a function of this name and type.
inline constexpr const char *getControlsName = "ccvSimGetControls";
using GetControlsFn = Controls *(*)();

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_CONTROLS_H
