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

static int64_t readInteger(const HostCall &call, Operand operand, int64_t index,
                           int64_t absent) {
  return call.arrays[operand] ? static_cast<int64_t>(call[operand].get(index))
                              : absent;
}

/// Returns -1 for padding.
static int64_t findSlot(const HostCall &call, int64_t sequence) {
  int64_t slot = readInteger(call, Operand::Slots, sequence, sequence);
  return slot == call.attributes.padSlot ||
                 readInteger(call, Operand::Padding, sequence, 0)
             ? -1
             : slot;
}

/// Returns the rows of a sequence, or for a tree those of each token's path.
static std::vector<std::vector<int64_t>>
listPaths(const HostCall &call, int64_t sequence, int64_t length) {
  int64_t start =
      readInteger(call, Operand::Offsets, sequence, sequence * length);
  std::vector<std::vector<int64_t>> paths(call.arrays[Operand::Parents] ? length
                                                                        : 1);
  for (int64_t token : llvm::seq(length)) {
    if (int64_t parent = readInteger(call, Operand::Parents, start + token, -1);
        parent >= 0)
      paths[token] = paths[parent];
    paths[call.arrays[Operand::Parents] ? token : 0].push_back(start + token);
  }
  return paths;
}

/// Runs some rows of one sequence of `whole` alone, in contiguous arrays and in
/// two calls, and puts their outputs in `outputs`.
static llvm::Error runAlone(Target &target, const RandomCase &random,
                            const HostCall &whole, int64_t sequence,
                            llvm::ArrayRef<int64_t> rows,
                            std::vector<double> &outputs) {
  auto read = [&](Operand operand, int64_t index, int64_t absent) {
    return readInteger(whole, operand, index, absent);
  };
  int64_t slot = findSlot(whole, sequence);
  if (slot < 0 || rows.empty())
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

  auto length = static_cast<int64_t>(rows.size());
  int64_t cut = static_cast<int64_t>(random.seed % (length + 1));
  for (int64_t count : {cut, length - cut}) {
    piece.lengths = {count};
    FixtureCase fixture = piece.getFixture();
    fixture.tensors[Operand::InitialState]->data = state;
    for (Operand operand : {Operand::Input, Operand::KernelDelta,
                            Operand::PreviousMask, Operand::TapDelta})
      if (std::optional<FixtureTensor> &tensor = fixture.tensors[operand])
        tensor->data = [&, operand,
                        size = llvm::product_of(
                            llvm::drop_begin(tensor->shape))](int64_t i) {
          return whole[operand].get((rows[i / size] * size) + (i % size));
        };
    auto call = std::make_shared<HostCall>(cantFail(HostCall::create(fixture)));
    if (llvm::Error error = target.run(*call))
      return error;
    for (int64_t i = 0; i < count * channels; ++i)
      outputs[(rows[i / channels] * channels) + (i % channels)] =
          (*call)[Operand::Output].get(i);
    state = [call](int64_t i) { return (*call)[Operand::FinalState].get(i); };
    rows = rows.drop_front(count);
  }
  return llvm::Error::success();
}

/// Returns a call with no snapshots, whose sequences end at their snapshot with
/// this `number` and write its slot. The rest of each becomes padding.
static FixtureCase cutAtSnapshots(const RandomCase &random, FixtureCase fixture,
                                  const HostCall &whole, int64_t number) {
  int64_t count = whole[Operand::SnapshotEnds].getShape()[1], start = 0;
  std::vector<double> offsets = {0}, slots, writeSlots, flags;
  for (auto [sequence, length] : llvm::enumerate(random.problem.lengths)) {
    int64_t at = (sequence * count) + number;
    int64_t end =
        std::min(readInteger(whole, Operand::SnapshotEnds, at, 0), length);
    llvm::append_values(offsets, start + end, start + length);
    llvm::append_values(slots, findSlot(whole, sequence), -1);
    llvm::append_values(writeSlots, whole[Operand::SnapshotSlots].get(at), -1);
    llvm::append_values(
        flags, readInteger(whole, Operand::HasInitialState, sequence, 1), 0);
    start += length;
  }
  for (Operand operand : fixture.tensors.getPresent()) {
    auto &shape = fixture.tensors[operand]->shape;
    if (isPerToken(operand))
      shape = {llvm::product_of(llvm::drop_end(shape)), shape.back()};
    else if (getDims(operand)[0] == Dim::Sequences)
      fixture.tensors[operand].reset();
  }
  fixture.attributes.captureCapacity = fixture.attributes.tokensPerSequence = 0;
  for (const auto &[operand, values] : {std::pair{Operand::Offsets, offsets},
                                        {Operand::Slots, slots},
                                        {Operand::WriteSlots, writeSlots},
                                        {Operand::HasInitialState, flags}})
    fixture = withIntegers(fixture, operand, values.size(), values);
  fixture.tensors[Operand::HasInitialState]->elementType = ElementType::Bool;
  return fixture;
}

static llvm::Error compareSnapshots(Target &target, const RandomCase &random,
                                    const FixtureCase &fixture,
                                    const HostCall &whole) {
  const std::optional<HostArray> &slots = whole.arrays[Operand::SnapshotSlots];
  const HostArray &pool = whole[Operand::StatePool];
  int64_t size = pool.getShape()[1] * pool.getShape()[2];
  for (int64_t number : llvm::seq(slots->getShape()[1])) {
    HostCall cut = cantFail(
        HostCall::create(cutAtSnapshots(random, fixture, whole, number)));
    if (llvm::Error error = target.run(cut))
      return error;
    for (int64_t at = number; at < slots->getNumElements();
         at += slots->getShape()[1]) {
      auto slot = static_cast<int64_t>(slots->get(at));
      if (slot < 0 || slot == whole.attributes.padSlot)
        continue;
      for (int64_t index : llvm::seq(slot * size, (slot + 1) * size))
        if (pool.getBits(index) != cut[Operand::StatePool].getBits(index))
          return llvm::createStringError("slot " + llvm::Twine(slot) +
                                         " is not that of the call cut there");
    }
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

    if (call.arrays[Operand::SnapshotSlots])
      if (llvm::Error error = compareSnapshots(target, random, fixture, call))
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
      for (const auto &rows : listPaths(call, i, random.problem.lengths[i]))
        if (llvm::Error error = runAlone(target, random, call, i, rows, alone))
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

/// `vary` changes each kernel, if it is not null.
static void checkRandomKernels(const Subject &subject, const char *name,
                               void (RandomCase::*vary)(std::mt19937_64 &)) {
  Target &target = Target::get(subject.target);
  uint64_t seed = readSetting("CCV_RANDOM_SEED", 1);
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) / subject.share;
  std::mt19937_64 generator(seed);
  for (uint64_t kernel = 0; kernel < kernels; ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    if (vary)
      (random.*vary)(generator);
    for (int call = 0; call < callsPerKernel; ++call) {
      random.drawCall(generator);
      if (!findFailure(target, random))
        continue;
      random = shrink(target, random);
      llvm::SmallString<128> path(std::string("failure-") + subject.target +
                                  "-" + name + "-" + std::to_string(seed) +
                                  ".json");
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
  checkRandomKernels(GetParam(), "plain", nullptr);
}

TEST_P(Property, HoldsForTheDynamicModeAndOtherPools) {
  checkRandomKernels(GetParam(), "variant", &RandomCase::drawVariant);
}

TEST_P(Property, HoldsForTapDeltasTreesAndSnapshots) {
  checkRandomKernels(GetParam(), "forms", &RandomCase::drawForms);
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
