//===- WorkloadTest.cpp - The benchmark's shapes on CUDA ------------------===//

#include "Support/Target.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstdlib>
#include <numeric>

using namespace ccv;
using namespace ccv::test;

static FixtureCase readWorkload(const std::string &name,
                                const char *fileName = "workloads.json") {
  const char *folder = std::getenv("CCV_FIXTURES");
  const FixtureFile file = llvm::ExitOnError(
      "set CCV_FIXTURES to the fixtures' folder: ")(FixtureFile::open(
      std::string(folder ? folder : "fixtures") + "/" + fileName));
  for (size_t index = 0; index < file.getNumCases(); ++index)
    if (file.getCaseName(index) == name)
      return cantFail(file.readCase(index));
  llvm::reportFatalUsageError("there is no workload " + llvm::Twine(name));
}

/// Gives a workload `channels` channels, and about 256 tokens if it has more.
static FixtureCase scale(FixtureCase workload, int64_t channels) {
  PerOperand<FixtureTensor> &tensors = workload.tensors;
  int64_t divisor = llvm::divideCeil(tensors[Operand::Input]->shape[0], 256);
  for (Operand operand : {Operand::Input, Operand::Output})
    tensors[operand]->shape = {tensors[operand]->shape[0] / divisor, channels};
  tensors[Operand::Weight]->shape[0] = channels;
  for (Operand operand : {Operand::InitialState, Operand::FinalState})
    tensors[operand]->shape[1] = channels;
  ElementFn &offsets = tensors[Operand::Offsets]->data;
  offsets = [divisor, whole = offsets](int64_t index) {
    return std::floor(whole(index) / static_cast<double>(divisor));
  };
  return workload;
}

/// Returns where a case has its arrays, since a target places them by itself.
static Placement takePlacement(FixtureCase &fixture) {
  Placement placement{/*inPlace=*/false, /*guardInFront=*/true};
  for (Operand operand : fixture.tensors.getPresent())
    if (auto &strides = fixture.tensors[operand]->placing.strides;
        !strides.empty())
      llvm::copy(std::exchange(strides, {}),
                 placement.strides[operand].emplace().begin());
  return placement;
}

static int64_t countBytes(const FixtureCase &fixture) {
  int64_t bytes = 0;
  for (Operand operand : fixture.tensors.getPresent())
    bytes += llvm::product_of(fixture.tensors[operand]->shape) *
             getByteWidth(fixture.tensors[operand]->elementType);
  return bytes;
}

/// Checks a case, and returns what each of its launches did.
static std::vector<sim::Statistics> simulate(FixtureCase fixture) {
  Placement placement = takePlacement(fixture);
  EXPECT_TRUE(Target::get("CUDAForward").check(fixture, placement));
  if (fixture.kind == OpKind::Grad)
    return {getSimulator()->previous, getSimulator()->statistics};
  return {getSimulator()->statistics};
}

static double countInstructions(const FixtureCase &fixture) {
  double instructions = 0;
  for (const sim::Statistics &launch : simulate(fixture))
    instructions += launch.instructions;
  return instructions;
}

/// Keeps `channels` of a case's channels, and all of its tokens.
static FixtureCase narrow(FixtureCase fixture, int64_t channels) {
  bool isStacked = fixture.tensors[Operand::Input]->shape.size() == 3;
  for (Operand operand : fixture.tensors.getPresent())
    for (auto [size, dim] : llvm::zip(fixture.tensors[operand]->shape,
                                      getDims(operand, isStacked)))
      if (dim == Dim::Channels)
        size = channels;
  return fixture;
}

namespace {

/// The parameter is a workload and a type.
class CUDAWorkload
    : public testing::TestWithParam<std::tuple<std::string, std::string>> {
protected:
  FixtureCase workload =
      readWorkload(std::get<0>(GetParam()) + "-" + std::get<1>(GetParam()));
};

TEST_P(CUDAWorkload, PassesAcrossBlocksAndTiles) {
  for (int64_t channels : {2056, 2051})
    for (const char *order : {"CUDAForward", "CUDAReverse", "CUDAShuffled"})
      for (bool inPlace : {false, true})
        EXPECT_TRUE(Target::get(order).check(scale(workload, channels),
                                             {inPlace, /*guardInFront=*/true}))
            << channels << " " << order << (inPlace ? " in place" : "");
}

class SimulatedTraffic : public CUDAWorkload {
protected:
  const sim::Statistics &run(const FixtureCase &fixture) {
    EXPECT_TRUE(
        Target::get("CUDAForward")
            .check(fixture, {/*inPlace=*/false, /*guardInFront=*/true}));
    return getSimulator()->statistics;
  }

  void SetUp() override {
    ASSERT_TRUE(getSimulator());
    *getSimulator() = {};
  }
  void TearDown() override { *getSimulator() = {}; }
};

TEST_P(SimulatedTraffic, SingleChannelsCoalesceAsVectorsDo) {
  // A kernel counts the multiprocessors when it is loaded. With one, tiles are
  // as long as they can be for any C.
  getSimulator()->multiprocessors = 1;
  std::unique_ptr<Target> small =
      createCUDATarget({"sm_90"}, sim::Order::Forward);
  auto countSectors = [&](int64_t channels) {
    EXPECT_TRUE(small->check(scale(workload, channels),
                             {/*inPlace=*/false, /*guardInFront=*/true}));
    return getSimulator()->statistics.sectors;
  };
  EXPECT_LE(countSectors(2051), 1.06 * countSectors(2056));
}

TEST_P(SimulatedTraffic, AlignedOperandsMoveInWholeVectors) {
  std::vector<int> widths;
  for (auto [address, bytes] : run(scale(workload, 2056)).narrowestAccess)
    widths.push_back(bytes);
  llvm::sort(widths);
  // The narrow one is the offsets.
  EXPECT_EQ(widths, (std::vector{4, 16, 16, 16, 16, 16}));
}

TEST_P(SimulatedTraffic, FullSizeFillsTheCardAndReadsLittleTwice) {
  int64_t bytes = countBytes(workload);
  const sim::Statistics &statistics = run(workload);
  double traffic = 32.0 * statistics.sectors;
  std::printf("working blocks = %d, sectors / operands = %.3f\n",
              static_cast<int>(statistics.workingBlocks), traffic / bytes);
  EXPECT_EQ(getSimulator()->numLaunches, 1);
  EXPECT_GE(statistics.workingBlocks, 256);
  EXPECT_GE(traffic, bytes);
  EXPECT_LE(traffic, 1.5 * bytes);
}

using SimulatedMidSize = SimulatedTraffic;

TEST_P(SimulatedMidSize, HasABlockForEachMultiprocessor) {
  int64_t blocks = run(workload).workingBlocks;
  std::printf("working blocks = %d\n", static_cast<int>(blocks));
  EXPECT_GE(blocks, 132);
}

TEST(SimulatedDecode, WaitsForFewLoads) {
  auto measure = [](const FixtureCase &fixture) {
    getSimulator()->tracesLoads = true;
    EXPECT_TRUE(
        Target::get("CUDAForward")
            .check(fixture, {/*inPlace=*/false, /*guardInFront=*/true}));
    getSimulator()->tracesLoads = false;
    int chain = getSimulator()->statistics.longestLoadChain;
    std::printf("longest chain = %d\n", chain);
    return chain;
  };
  for (ElementType type : floatTypes)
    for (size_t sequences : {1, 70}) {
      Problem problem{type, 4, 1, 0, 512, std::vector<int64_t>(sequences, 1)};
      std::vector<double> slots(sequences);
      std::iota(slots.rbegin(), slots.rend(), 0);
      EXPECT_LE(measure(problem.getFixture()), 2);
      EXPECT_LE(measure(getPooled(problem, {70, 3, slots, {1, 0}, slots})), 2);
    }
}

TEST(SimulatedFusion, MovesGatesInWholeVectors) {
  for (const char *block : {"gated3", "gated7", "residual3", "residual7"})
    for (const char *type : {"float32", "float16", "bfloat16"}) {
      FixtureCase workload = readWorkload(
          block + std::string("-decode64-") + type, "fused-workloads.json");
      // Both tiles and the rows of sequences have work.
      workload.tensors[Operand::Offsets]->data = [](int64_t index) {
        return std::min<double>(index * index, 64);
      };
      simulate(workload);
      std::vector<int> widths;
      for (auto [address, bytes] : getSimulator()->statistics.narrowestAccess)
        widths.push_back(bytes);
      llvm::sort(widths);
      // The narrow one is the offsets.
      std::vector<int> expected(block[0] == 'g' ? 8 : 7, 16);
      expected.front() = 4;
      EXPECT_EQ(widths, expected) << block << ' ' << type;
    }
}

using SimulatedGradient = testing::TestWithParam<std::string>;

TEST_P(SimulatedGradient, FillsTheCardAndMovesWholeWords) {
  FixtureCase workload = readWorkload("backward-" + GetParam() + "-bfloat16",
                                      "gradient-workloads.json");
  // More channels are only more blocks.
  if (workload.tensors[Operand::Input]->shape[0] > 512)
    workload = narrow(workload, 512);
  sim::Statistics tiles = simulate(workload).front();
  std::printf("working blocks = %d\n", static_cast<int>(tiles.workingBlocks));
  EXPECT_GE(tiles.workingBlocks, 132);
  std::vector<int> widths(
      llvm::make_second_range(tiles.narrowestAccess).begin(),
      llvm::make_second_range(tiles.narrowestAccess).end());
  llvm::sort(widths);
  // The narrow ones are the state, the offsets and the scratch.
  EXPECT_EQ(widths, (std::vector{2, 4, 4, 8, 8, 8, 8}));
}

INSTANTIATE_TEST_SUITE_P(, SimulatedGradient,
                         testing::Values("prefill", "cached", "ragged", "lfm2",
                                         "dilated"),
                         [](const auto &info) { return info.param; });

TEST(SimulatedAdjacentTokens, MoveLittleMoreThanTheirOperands) {
  for (const char *pass : {"", "backward-"})
    for (const char *name : {"prefill-float32", "prefill-bfloat16",
                             "lfm2-bfloat16", "dilated-bfloat16"}) {
      FixtureCase workload =
          narrow(readWorkload(pass + std::string("time-") + name,
                              "time-workloads.json"),
                 256);
      int64_t sectors = 0, before = getSimulator()->numLaunches;
      std::vector<sim::Statistics> launches = simulate(workload);
      for (const sim::Statistics &launch : launches)
        sectors += launch.sectors;
      double traffic = 32.0 * sectors / countBytes(workload);
      std::printf("%s%s: sectors / operands = %.3f\n", pass, name, traffic);
      EXPECT_LE(traffic, 1.5) << pass << name;
      EXPECT_EQ(getSimulator()->numLaunches - before, launches.size());
    }
}

/// To find each tap or sample of a state must not take a climb of its own.
TEST(SimulatedTrees, AChainCostsInProportionToItsTapsAndItsState) {
  std::vector<double> parents(256);
  std::iota(parents.begin(), parents.end(), -1);
  auto count = [&](int64_t taps, int64_t width) {
    Problem problem{ElementType::F32, taps, 1, 0, 8, {256}};
    return countInstructions(withIntegers(getPooled(problem, {1, width, {0}}),
                                          Operand::Parents, 256, parents));
  };
  EXPECT_LE(count(128, 127), 4 * count(32, 31));
  double outputs = count(2, 1);
  EXPECT_LE(count(2, 256) - outputs, 5 * (count(2, 64) - outputs));
}

/// A caller that cannot count its sequences gives one for each token.
TEST(SimulatedPadding, CostsLittleMoreThanTheRealSequences) {
  for (const std::vector<int64_t> &lengths :
       {std::vector<int64_t>(4, 512),
        std::vector<int64_t>{100, 700, 1001, 247}}) {
    Problem real{ElementType::BF16, 4, 1, 0, 512, lengths}, padded = real;
    padded.lengths.resize(2048);
    std::vector<double> flags(2048, 1);
    std::fill_n(flags.begin(), lengths.size(), 0);
    auto compare = [](const FixtureCase &flagged, const FixtureCase &plain) {
      double ratio = countInstructions(flagged) / countInstructions(plain);
      std::printf("%s: %.3f times the instructions\n",
                  flagged.kind == OpKind::Grad ? "backward" : "forward", ratio);
      EXPECT_LE(ratio, 1.2);
    };
    compare(withPadding(getPooled(padded, {1, 3, {0}, {}, {-1}}), flags),
            real.getFixture());
    compare(withPadding(getBackward(padded.getFixture(), withoutStates), flags),
            getBackward(real.getFixture(), withoutStates));
  }
}

const auto inEveryType = [](const std::vector<std::string> &workloads) {
  return testing::Combine(testing::ValuesIn(workloads),
                          testing::Values("float32", "float16", "bfloat16"));
};

const auto getTestName = [](const auto &info) {
  return std::get<0>(info.param) + "_" + std::get<1>(info.param);
};

INSTANTIATE_TEST_SUITE_P(, CUDAWorkload,
                         inEveryType({"prefill", "cached", "ragged", "decode1",
                                      "decode64", "speculative", "lfm2",
                                      "dilated"}),
                         getTestName);
INSTANTIATE_TEST_SUITE_P(, SimulatedMidSize,
                         inEveryType({"cached", "speculative", "lfm2",
                                      "dilated"}),
                         getTestName);
INSTANTIATE_TEST_SUITE_P(, SimulatedTraffic,
                         inEveryType({"prefill", "ragged", "decode64"}),
                         getTestName);

} // namespace
