//===- PropertyTest.cpp - Random calls against the reference --------------===//
//
// CCV_RANDOM_SEED picks other cases, and CCV_RANDOM_KERNELS more of them.
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "Support/RandomCase.h"
#include "Support/WriteFixture.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

using namespace ccv;
using namespace ccv::test;

static constexpr int callsPerKernel = 12;

namespace {

struct Failure {
  std::string message;
  FixtureCase fixture;
};

} // namespace

/// Runs one sequence of `whole` alone, in contiguous arrays and in two calls,
/// and puts its outputs in `outputs`.
static llvm::Error runAlone(Target &target, const RandomCase &random,
                            const HostCall &whole, int64_t sequence,
                            std::vector<double> &outputs) {
  auto read = [&](Operand operand, int64_t index, int64_t absent) {
    return whole.arrays[operand]
               ? static_cast<int64_t>(whole[operand].get(index))
               : absent;
  };
  int64_t slot = read(Operand::Slots, sequence, sequence);
  if (slot < 0 || slot == whole.attributes.padSlot ||
      read(Operand::Padding, sequence, 0) ||
      random.problem.lengths[sequence] == 0)
    return llvm::Error::success();
  Problem piece = random.problem;
  piece.capacity = 0;
  int64_t channels = piece.channels;
  int64_t history = piece.getHistory();
  int64_t width = whole.getOldStates().getShape()[2];
  ElementFn state = [&](int64_t i) -> double {
    if (!read(Operand::HasInitialState, sequence, 1))
      return 0;
    int64_t cursor = read(Operand::Cursor, sequence, 0);
    int64_t first = random.layout == StateLayout::Draft
                        ? cursor - 1
                        : cursor + width - history;
    return whole.getOldStates().get(
        (((slot * channels) + (i / history)) * width) +
        ((first + (i % history)) % width));
  };

  int64_t length = piece.lengths[sequence];
  int64_t row = read(Operand::Offsets, sequence, sequence * length);
  int64_t cut = static_cast<int64_t>(random.seed % (length + 1));
  for (int64_t count : {cut, length - cut}) {
    piece.lengths = {count};
    FixtureCase fixture = piece.getFixture();
    fixture.tensors[Operand::InitialState]->data = state;
    for (Operand operand :
         {Operand::Input, Operand::KernelDelta, Operand::PreviousMask})
      if (std::optional<FixtureTensor> &rows = fixture.tensors[operand])
        rows->data = [&, operand,
                      size = llvm::product_of(llvm::drop_begin(rows->shape))](
                         int64_t i) {
          return whole[operand].get((row * size) + i);
        };
    auto call = std::make_shared<HostCall>(cantFail(HostCall::create(fixture)));
    if (llvm::Error error = target.run(*call))
      return error;
    for (int64_t i = 0; i < count * channels; ++i)
      outputs[(row * channels) + i] = (*call)[Operand::Output].get(i);
    state = [call](int64_t i) { return (*call)[Operand::FinalState].get(i); };
    row += count;
  }
  return llvm::Error::success();
}

static std::optional<Failure> findFailure(Target &target,
                                          const RandomCase &random) {
  FixtureCase fixture = random.getFixture();
  HostCall call = cantFail(HostCall::create(fixture));
  auto check = [&]() -> llvm::Error {
    if (llvm::Error error = target.run(call, random.getPlacement(fixture)))
      return error;
    if (llvm::Error error = compareOutputs(fixture, call);
        error || random.kind == OpKind::Commit)
      return error;

    // A plain state cannot hold all that a pool of f32 can, so it has less.
    if (random.hasF32Pool) {
      ElementFn &pool = fixture.tensors[Operand::StatePool]->data;
      pool = [wide = pool, type = random.problem.type](int64_t index) {
        return decode(type, encode(type, wide(index)));
      };
      call = cantFail(HostCall::create(fixture));
      if (llvm::Error error = target.run(call, random.getPlacement(fixture)))
        return error;
    }
    // Invariance, as a fixture that expects exactly the other run's outputs.
    FixtureTensor &output = *fixture.tensors[Operand::Output];
    std::vector<double> alone(call[Operand::Output].getNumElements());
    for (size_t i = 0; i < random.problem.lengths.size(); ++i)
      if (llvm::Error error = runAlone(target, random, call, i, alone))
        return error;
    output.expected = [alone](int64_t index) { return alone[index]; };
    output.tolerance = {0, 0, random.hasNonFinite};
    return compareOutputs(fixture, call);
  };
  if (llvm::Error error = check())
    return Failure{toString(std::move(error)), fixture};
  return std::nullopt;
}

static RandomCase shrink(Target &target, const RandomCase &failing) {
  for (const RandomCase &simpler : failing.listSimpler())
    if (findFailure(target, simpler))
      return shrink(target, simpler);
  return failing;
}

/// Returns the message of the case that it has saved.
static std::string save(Target &target, const RandomCase &failing,
                        llvm::StringRef path) {
  Failure failure = findFailure(target, failing)
                        .value_or(Failure{"it passed when it was run again",
                                          failing.getFixture()});
  EXPECT_TRUE(succeeds(writeFixture(path, failure.fixture,
                                    failing.getPlacement(failure.fixture))));
  return failure.message;
}

namespace {

struct Subject {
  const char *target, *replayFlags;
  /// It takes one kernel in this many.
  uint64_t share;
};

} // namespace

static void checkRandomKernels(const Subject &subject, bool areVariants) {
  Target &target = Target::get(subject.target);
  uint64_t seed = readSetting("CCV_RANDOM_SEED", 1);
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) / subject.share;
  std::mt19937_64 generator(seed);
  for (uint64_t kernel = 0; kernel < kernels; ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    if (areVariants)
      random.drawVariant(generator);
    for (int call = 0; call < callsPerKernel; ++call) {
      random.drawCall(generator);
      if (!findFailure(target, random))
        continue;
      random = shrink(target, random);
      llvm::SmallString<128> path(std::string("failure-") + subject.target +
                                  (areVariants ? "-variant-" : "-") +
                                  std::to_string(seed) + ".json");
      std::ignore = llvm::sys::fs::make_absolute(path);
      FAIL() << save(target, random, path) << "\nReplay it with: ccv-run "
             << path.c_str() << ' ' << subject.replayFlags
             << " --threads=" << random.numThreads
             << (random.inPlace ? " --in-place" : "");
    }
  }
  std::printf("%d cases\n", static_cast<int>(kernels) * callsPerKernel);
}

namespace {

using Property = testing::TestWithParam<Subject>;

TEST_P(Property, MatchesTheReferenceAndItself) {
  checkRandomKernels(GetParam(), /*areVariants=*/false);
}

TEST_P(Property, HoldsForTheDynamicModeAndOtherPools) {
  checkRandomKernels(GetParam(), /*areVariants=*/true);
}

INSTANTIATE_TEST_SUITE_P(
    , Property,
    testing::Values(Subject{"Tuned", "", 1},
                    Subject{"Portable", "--pipeline=portable", 2},
                    Subject{"CUDAShuffled", "--target=cuda", 4}),
    [](const auto &info) { return info.param.target; });

/// Spoils the fifth channel of the third token.
class FaultyTarget : public Target {
  std::shared_ptr<char> allocate(size_t bytes, bool guardInFront) override {
    return sound.allocate(bytes, guardInFront);
  }
  llvm::Error launch(const Call &call) override {
    llvm::Error error = sound.launch(call);
    if (call.getNumTokens() >= 3 && call.getNumChannels() >= 5) {
      const Buffer &output = *call.buffers[Operand::Output];
      static_cast<float *>(
          output.data)[(2 * output.strides[0]) + (4 * output.strides[1])] += 1;
    }
    return error;
  }
  bool checksBeforeWriting() const override { return true; }

  Target &sound = Target::get("Portable");
};

TEST(Shrinking, SavesTheSmallestCaseForReplay) {
  FaultyTarget faulty;
  RandomCase failing;
  failing.tokenOrder = RandomCase::Order::Padded;
  ASSERT_TRUE(findFailure(faulty, failing));
  RandomCase small = shrink(faulty, failing);
  EXPECT_EQ(small.problem.channels, 5);
  EXPECT_EQ(small.problem.taps, 1);
  EXPECT_EQ(llvm::sum_of(small.problem.lengths), 3);

  llvm::SmallString<128> path;
  ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("ccv", "json", path));
  llvm::FileRemover remover(path);
  std::string message = save(faulty, small, path);
  FixtureCase read = cantFail(cantFail(FixtureFile::open(path)).readCase(0));
  for (auto [target, expected] :
       {std::pair<Target *, std::string>(&faulty, message),
        {&Target::get("Tuned"), ""}}) {
    HostCall call = cantFail(HostCall::create(read));
    cantFail(target->launch(call.getCall(/*inPlace=*/false)));
    EXPECT_EQ(toString(compareOutputs(read, call)), expected);
  }
}

} // namespace
