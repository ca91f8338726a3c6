//===- ScheduleTest.cpp - Random schedules against the default ------------===//
//
// CCV_RANDOM_SEED picks other cases, and CCV_RANDOM_KERNELS more of them.
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "Support/RandomCase.h"
#include "ccv/Kernel/CPU/Target.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace ccv;
using namespace ccv::test;

namespace {

/// Writes a schedule, one field at a time.
class ScheduleWriter {
public:
  explicit ScheduleWriter(std::mt19937_64 &random) : random(random) {}

  void set(llvm::StringRef name, const llvm::Twine &value) {
    fields.push_back((name + " = " + value).str());
  }
  void setFlag(llvm::StringRef name, bool value) {
    set(name, value ? "true" : "false");
  }
  /// Draws a multiple of `step` from `low` to `high`, and often a small one.
  int64_t add(llvm::StringRef name, int64_t low, int64_t high,
              int64_t step = 1) {
    int64_t most = high / step;
    if (random() % 2 == 0)
      most = std::min(most, (low / step) + 4);
    int64_t value = draw(random, low / step, most) * step;
    set(name, llvm::Twine(value));
    return value;
  }

  std::string finish(llvm::StringRef target) const {
    return ("#ccv." + target + "_schedule<" + llvm::join(fields, ", ") + ">")
        .str();
  }

private:
  std::mt19937_64 &random;
  std::vector<std::string> fields;
};

} // namespace

/// The largest tiles are drawn only for few taps, since they compile slowly.
static std::string drawCPUSchedule(std::mt19937_64 &random, int64_t taps,
                                   int64_t width) {
  ScheduleWriter writer(random);
  bool isUnrolled = taps <= 8 && random() % 4 > 0;
  // Pairs and narrow tiles need lanes that have divisors.
  int64_t step = random() % 2 == 0 ? 8 : 1;
  int64_t lanes = writer.add("lanes", step, 64, step);
  writer.add("channel_block", lanes, 16 * lanes, lanes);
  writer.add("rows", 1, std::clamp<int64_t>(128 / lanes, 1, 16));
  writer.add("token_tile", 1, 200);
  writer.setFlag("unroll_taps", isUnrolled);
  writer.setFlag("window", random() % (isUnrolled ? 4 : 2) > 0);
  writer.setFlag("along_time", random() % 4 == 0);
  // The one field that changes bits.
  writer.setFlag("fma", cantFail(CPUTarget::get("native")).hasFMA);
  writer.add("sequence_cost", 1, 300);
  writer.add("finish_rows", 1, 16);
  writer.add("wide_tiles", 1, lanes > 16 ? 2 : 4);
  writer.add("wide_taps", 1, 20);
  writer.add("time_tiles", 1, lanes > 16 ? 1 : 4);
  writer.add("transpose_lanes", 1, 64);
  writer.add("transpose_rows", 1, lanes > 16 ? 8 : 32);
  writer.add("transpose_bytes", 4, lanes > 16 ? 16 : 64, 4);
  writer.add("decode_width", 0, 16);
  writer.add("decode_lag", 0, 8);
  writer.add("flat_width", 1, 17);
  writer.add("variant_width", 0, 16);
  writer.add("stages", 1, 4);
  writer.add("pairs", 0, 1);
  writer.add("narrow_lanes", 1, 16);
  writer.add("narrow_rows", 1, 8);
  writer.add("strip_tiles", 1, 5);
  writer.add("strip_rows", 1, 60);
  writer.add("tap_group", 1, 8);
  writer.setFlag("masks", random() % 2 == 0);
  writer.setFlag("whole_slots", width <= 32 && random() % 2 == 0);
  return writer.finish("cpu");
}

static std::string drawCUDASchedule(std::mt19937_64 &random, bool fitsWindow) {
  ScheduleWriter writer(random);
  writer.set("lanes", llvm::Twine(1 << draw(random, 0, 3)));
  writer.add("threads", 32, 1024, 32);
  writer.add("rows", 1, 16);
  writer.add("registers", 1, 255);
  writer.setFlag("window", fitsWindow && random() % 4 > 0);
  writer.add("head", 1, 16);
  writer.add("warps", 1, 16);
  writer.setFlag("whole_slots", random() % 2 == 0);
  return writer.finish("cuda");
}

/// Returns the bits of all outputs, once they match the reference.
static std::vector<uint32_t> runForBits(Target &target,
                                        const RandomCase &random) {
  FixtureCase fixture = random.getFixture();
  HostCall call = cantFail(HostCall::create(fixture));
  EXPECT_TRUE(succeeds(target.run(call, random.getPlacement(fixture))));
  EXPECT_TRUE(succeeds(compareOutputs(fixture, call)));
  std::vector<uint32_t> bits;
  for (Operand operand : allOperands)
    if (isOutput(operand) && call.arrays[operand])
      llvm::append_range(bits, getBits(call[operand]));
  return bits;
}

namespace {

using AnySchedule = testing::TestWithParam<std::string>;

TEST_P(AnySchedule, GivesTheBitsOfTheDefault) {
  bool onCUDA = GetParam() == "CUDA";
  uint64_t seed = readSetting("CCV_RANDOM_SEED", 1);
  std::mt19937_64 generator(seed);
  sim::Controls *simulator = onCUDA ? getSimulator() : nullptr;
  llvm::scope_exit restore([&] {
    if (simulator)
      *simulator = {};
  });
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) * 3 / 4;
  for (uint64_t kernel = 0; kernel < kernels && !HasFailure(); ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    if (kernel % 3 == 2)
      random.drawVariant(generator);
    if (kernel % 3 == 1)
      random.drawForms(generator);
    int64_t width = random.problem.getHistory() + random.extraWidth;
    std::string schedule =
        onCUDA ? drawCUDASchedule(
                     generator, width <= 32 && (!random.hasTrees ||
                                                random.kind == OpKind::Commit))
               : drawCPUSchedule(generator, random.problem.taps, width);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", kernel " << kernel
                                    << ": " << schedule);
    // The order seeds the simulator's approximations too, so both share one.
    std::unique_ptr<Target> scheduled =
        onCUDA ? createCUDATarget({"sm_90", schedule}, sim::Order::Shuffled)
               : createCPUTarget({Pipeline::Tuned, "native", schedule}, 2);
    for (int call = 0; call < 8 && !HasFailure(); ++call) {
      random.drawCall(generator);
      // Which NaN comes out of several is the instruction's choice.
      random.hasNonFinite = false;
      std::vector<uint32_t> expected =
          runForBits(Target::get(onCUDA ? "CUDAShuffled" : "Tuned"), random);
      // A large GPU would make every tile of so small a call one row long.
      if (simulator)
        simulator->multiprocessors = draw(generator, 1, 4);
      std::vector<uint32_t> found = runForBits(*scheduled, random);
      auto [at, wanted] = llvm::mismatch(found, expected);
      ASSERT_TRUE(at == found.end())
          << "element " << at - found.begin() << " has the bits " << std::hex
          << *at << ", not " << *wanted;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, AnySchedule, testing::Values("CPU", "CUDA"),
                         [](const auto &info) { return info.param; });

} // namespace
