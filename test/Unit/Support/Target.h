//===- Target.h - Run a call in awkward memory ------------------*- C++ -*-===//

#ifndef CCV_TEST_UNIT_SUPPORT_TARGET_H
#define CCV_TEST_UNIT_SUPPORT_TARGET_H

#include "Problem.h"
#include "ccv/Engine/CUDADevice.h"
#include "ccv/Engine/Engine.h"
#include "ccv/Runtime/Executor.h"
#include "cuda-sim/Controls.h"

#include <memory>

namespace ccv::test {

/// Where a call's operands lie.
struct Placement {
  bool inPlace = false;
  /// Whether the first element, instead of the last, touches a guard page.
  bool guardInFront = false;
  /// Row-major where absent. The gaps must come through a call unchanged.
  PerOperand<ArrayType::Extents> strides;
  /// For a CPU. These are the target's own by default.
  unsigned numThreads = 0;
  CcvParallelFor parallelFor = nullptr;
};

/// Returns the placement in which each channel's tokens are adjacent, and have
/// `gap` elements after them. It is for all operands, unless `only` names some.
Placement placeAlongTime(const FixtureCase &fixture, int64_t gap,
                         llvm::ArrayRef<Operand> only = {});

/// One way to compile and run the operator.
class Target {
public:
  virtual ~Target() = default;

  /// Returns the target called `name`, which keeps its kernels between tests.
  static Target &get(const std::string &name);
  static std::vector<std::string> getNames();

  /// Copies the operands to `placement`, runs, and copies the outputs back.
  llvm::Error run(HostCall &call, const Placement &placement = {});

  /// Runs the case and compares its outputs.
  testing::AssertionResult check(const FixtureCase &fixture,
                                 const Placement &placement = {});

  /// Returns memory that both kernels and the host can use, and that faults
  /// just past one end. Pages that are never touched take no room.
  virtual std::shared_ptr<char> allocate(size_t bytes, bool guardInFront) = 0;
  /// Runs a call on such memory, and waits for it.
  virtual llvm::Error launch(const Call &call) = 0;
  /// Whether a call that breaks an R rule leaves its outputs untouched.
  virtual bool checksBeforeWriting() const = 0;

protected:
  /// What the placement in hand asks for.
  Executor requested;
};

/// Where the targets keep their kernels between runs: CCV_CACHE_DIR, if it is
/// set.
std::string getKernelFolder();

std::unique_ptr<Target> createCPUTarget(CompileOptions options,
                                        unsigned threads);

struct CUDAOptions {
  std::string arch, schedule;
};

/// Returns an engine for the GPU of all tests.
std::unique_ptr<Engine> createCUDAEngine(const CUDAOptions &options = {},
                                         const std::string &folder = "",
                                         size_t maxKernels = defaultMaxKernels);

/// The architecture and `order` are for the simulator. A GPU has its own.
std::unique_ptr<Target> createCUDATarget(CUDAOptions options, sim::Order order);

/// The GPU of all tests. Without one, the test program fails.
CUDADevice &getDevice();
/// Null on a real driver.
sim::Controls *getSimulator();

/// The fixture of a test that runs on every target.
class EveryTarget : public testing::TestWithParam<std::string> {
protected:
  Target &target = Target::get(GetParam());
};

#define CCV_RUN_ON_EVERY_TARGET(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(Target::getNames()),     \
                           [](const auto &info) { return info.param; })

} // namespace ccv::test

#endif // CCV_TEST_UNIT_SUPPORT_TARGET_H
