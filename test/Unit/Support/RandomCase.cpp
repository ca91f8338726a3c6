//===- RandomCase.cpp - Seeded cases that can shrink ----------------------===//

#include "RandomCase.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numeric>

using namespace ccv;
using namespace ccv::test;
using Order = RandomCase::Order;

uint64_t test::readSetting(const char *name, uint64_t fallback) {
  const char *text = std::getenv(name);
  return text ? std::strtoull(text, nullptr, 10) : fallback;
}

int64_t test::draw(std::mt19937_64 &random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % (high - low + 1));
}

RandomCase RandomCase::drawKernel(std::mt19937_64 &random) {
  auto flip = [&] { return random() % 2 == 0; };
  auto drawOrder = [&] {
    return choose(random, {Order::Packed, Order::Packed, Order::Padded,
                           Order::Padded, Order::Transposed, Order::Scattered});
  };
  RandomCase result;
  result.kind =
      choose(random, {OpKind::Varlen, OpKind::Varlen, OpKind::Varlen,
                      OpKind::Pooled, OpKind::Pooled, OpKind::Commit});
  Problem &problem = result.problem;
  problem.type = floatTypes[random() % floatTypes.size()];
  problem.taps = draw(random, 1, choose<int64_t>(random, {4, 4, 8, 17, 70}));
  problem.dilation = choose<int64_t>(random, {1, 1, 1, 1, 2, 3, 7, 40});
  problem.capacity = flip() ? 0 : draw(random, 1, 8);
  problem.bias = flip();
  problem.silu = flip();
  problem.f32Weights = random() % 4 == 0;
  result.extraWidth = choose<int64_t>(random, {0, 0, 1, 2, 5, 20});
  result.hasFlags = flip();
  result.hasWriteSlots = flip();
  result.dropsOffsets = random() % 3 == 0;
  result.dropsSlots = !result.hasWriteSlots && flip();
  result.tokenOrder = drawOrder();
  result.stateOrder = drawOrder();
  result.weightOrder = flip() ? Order::Packed : drawOrder();
  if (random() % 4 == 0)
    result.tokenOrder = Order::Columns;
  result.isStacked = flip();
  result.hasPaddingFlags = random() % 4 == 0;
  return result;
}

void RandomCase::drawVariant(std::mt19937_64 &random) {
  if (random() % 4 == 0) {
    kind = OpKind::Varlen;
    int64_t groupSize =
        choose<int64_t>(random, {1, 1, 2, 3, 4, 8, 12, 16, 16, 48, 64});
    problem = makeDynamic(problem, groupSize, draw(random, 0, 2));
    return;
  }
  hasPadSlot = random() % 2 == 0;
  hasF32Pool = random() % 2 == 0;
  if (kind == OpKind::Commit)
    return;
  kind = OpKind::Pooled;
  layout = choose(random,
                  {StateLayout::Shift, StateLayout::Draft, StateLayout::Draft,
                   StateLayout::Ring, StateLayout::Ring});
  if (layout == StateLayout::Shift)
    return;
  hasFlags = hasWriteSlots = false;
  problem.capacity = 0;
  extraWidth = choose<int64_t>(random, {0, 1, 2, 3, 5, 15, 40, 300});
}

void RandomCase::drawForms(std::mt19937_64 &random) {
  auto forms = choose<unsigned>(random, {1, 1, 1, 2, 2, 4, 3, 5, 6, 6, 7});
  hasTrees = (forms & 2) != 0 || kind == OpKind::Commit;
  hasPadSlot = random() % 2 == 0;
  hasF32Pool = random() % 4 == 0;
  if (problem.capacity > 0 && hasTrees)
    problem.capacity = draw(random, 1, choose<int64_t>(random, {8, 64}));
  if (kind == OpKind::Commit)
    return;
  hasSnapshots = (forms & 4) != 0;
  if ((forms & 1) != 0) {
    problem.tapGroup = choose<int64_t>(random, {1, 1, 2, 3, 8, 12, 32, 128});
    problem.f32Deltas = random() % 2 == 0;
  }
  if (hasTrees || hasSnapshots)
    kind = OpKind::Pooled;
  else if (random() % 4 == 0) {
    kind = OpKind::Pooled;
    layout = choose(random, {StateLayout::Draft, StateLayout::Ring});
    hasFlags = hasWriteSlots = false;
    problem.capacity = 0;
  }
}

void RandomCase::drawCall(std::mt19937_64 &random) {
  problem.channels =
      draw(random, 2, choose<int64_t>(random, {9, 40, 40, 140, 140, 2200}));
  problem.channels = llvm::alignTo(
      problem.channels,
      std::max<int64_t>({problem.groupSize, problem.tapGroup, 1}));
  // The cost grows with all of these.
  int64_t budget = 400'000 / (problem.channels * problem.taps);
  int64_t longest = std::min(choose<int64_t>(random, {1, 4, 20, 150}), budget);
  if (layout == StateLayout::Draft)
    longest = std::min(longest, extraWidth + 1);
  problem.lengths.resize(
      draw(random, 1, budget > 20 * problem.dilation ? 6 : 1));
  for (int64_t &length : problem.lengths)
    length = random() % 8 == 0 ? 0 : draw(random, 1, longest);
  if (dropsOffsets || random() % 4 == 0)
    llvm::fill(problem.lengths, draw(random, 1, longest));
  inPlace = random() % 2 == 0;
  guardInFront = random() % 2 == 0;
  if (tokenOrder == Order::Columns && layout != StateLayout::Draft &&
      random() % 2 == 0) {
    guardInFront = true;
    for (int64_t &length : problem.lengths)
      length = llvm::alignTo(length, 8);
  }
  hasNonFinite = random() % 4 == 0;
  numThreads = draw(random, 1, 4);
  seed = random();
}

/// A variant ties some of the numbers together.
static bool isValid(const RandomCase &c) {
  const Problem &problem = c.problem;
  if ((problem.tapGroup > 0 && problem.channels % problem.tapGroup != 0) ||
      problem.capacity > getMaxCapacity(c.kind))
    return false;
  if (problem.groupSize > 0)
    return problem.taps == 2 && problem.channels % problem.groupSize == 0;
  if (c.layout == StateLayout::Shift)
    return true;
  return c.kind == OpKind::Pooled &&
         (c.layout == StateLayout::Ring ||
          *llvm::max_element(problem.lengths) <= c.extraWidth + 1);
}

std::vector<RandomCase> RandomCase::listSimpler() const {
  std::vector<RandomCase> simpler;
  auto lower = [&](auto getField, int64_t least) {
    RandomCase copy = *this;
    auto old = static_cast<int64_t>(getField(copy));
    for (int64_t value : {least, (least + old) / 2, old - 1})
      if (value >= least && value < old) {
        getField(copy) =
            static_cast<std::decay_t<decltype(getField(copy))>>(value);
        simpler.push_back(copy);
      }
  };
  auto lowerOwn = [&](int64_t least, auto... fields) {
    (lower([&](RandomCase &c) -> auto & { return c.*fields; }, least), ...);
  };
  auto lowerInProblem = [&](int64_t least, auto... fields) {
    (lower([&](RandomCase &c) -> auto & { return c.problem.*fields; }, least),
     ...);
  };

  for (size_t i = 0; i < problem.lengths.size(); ++i) {
    if (problem.lengths.size() > 1) {
      std::vector<int64_t> &lengths =
          simpler.emplace_back(*this).problem.lengths;
      lengths.erase(lengths.begin() + i);
    }
    lower([&](RandomCase &c) -> auto & { return c.problem.lengths[i]; }, 0);
  }
  lowerInProblem(1, &Problem::channels, &Problem::taps, &Problem::dilation);
  lowerInProblem(0, &Problem::capacity, &Problem::bias, &Problem::silu,
                 &Problem::f32Weights, &Problem::type, &Problem::tapGroup,
                 &Problem::f32Deltas);
  lowerOwn(1, &RandomCase::numThreads);
  lowerOwn(0, &RandomCase::kind, &RandomCase::extraWidth, &RandomCase::hasFlags,
           &RandomCase::hasWriteSlots, &RandomCase::dropsOffsets,
           &RandomCase::dropsSlots, &RandomCase::tokenOrder,
           &RandomCase::stateOrder, &RandomCase::weightOrder,
           &RandomCase::inPlace, &RandomCase::hasNonFinite,
           &RandomCase::hasPadSlot, &RandomCase::hasF32Pool,
           &RandomCase::isStacked, &RandomCase::hasPaddingFlags,
           &RandomCase::hasTrees, &RandomCase::hasSnapshots);
  llvm::erase_if(simpler, [](const RandomCase &c) { return !isValid(c); });
  return simpler;
}

static PoolUse drawPoolUse(const RandomCase &of, std::mt19937_64 &random) {
  auto sequences = static_cast<int64_t>(of.problem.lengths.size());
  PoolUse use{(2 * sequences) + 1, of.problem.getHistory() + of.extraWidth};
  std::vector<double> unused(use.numSlots);
  std::iota(unused.begin(), unused.end(), 0);
  std::shuffle(unused.begin(), unused.end(), random);
  for (int64_t i = 0; i < sequences; ++i) {
    use.slots.push_back(random() % 6 == 0 ? -1 : unused[i]);
    if (of.hasFlags)
      use.hasInitialState.push_back(random() % 3 > 0);
    if (of.hasWriteSlots && of.kind == OpKind::Pooled)
      use.writeSlots.push_back(
          choose(random, {-1.0, unused[i], unused[sequences + i]}));
  }
  use.tail = of.dropsOffsets ? 0 : choose<int64_t>(random, {0, 0, 1, 70});
  use.isF32 = of.hasF32Pool;
  use.padSlot = of.hasPadSlot ? 1 : -1;
  use.layout = of.layout;
  for (int64_t i = 0; i < sequences && of.layout != StateLayout::Shift; ++i)
    use.cursor.push_back(
        of.layout == StateLayout::Draft
            ? draw(random, 1, of.extraWidth + 1)
            : choose<int64_t>(random, {draw(random, 0, 3), draw(random, 0, 999),
                                       INT32_MAX}));
  return use;
}

/// Half of the tokens follow the one before them, so that some paths are long.
static FixtureCase addParents(FixtureCase fixture, const Problem &problem,
                              std::mt19937_64 &random) {
  std::vector<double> parents;
  for (int64_t length : problem.lengths)
    for (int64_t token : llvm::seq(length))
      parents.push_back(random() % 2 == 0 ? token - 1
                                          : draw(random, -1, token - 1));
  // The rows past the last sequence may hold anything.
  int64_t tokens = fixture.tensors[Operand::Input]->shape[0];
  parents.resize(tokens, INT32_MAX);
  return withIntegers(std::move(fixture), Operand::Parents, tokens, parents);
}

static FixtureCase addPath(FixtureCase fixture, const Problem &problem,
                           std::mt19937_64 &random) {
  std::vector<double> path;
  for (int64_t accepted : problem.lengths)
    for (int64_t at : llvm::seq(problem.capacity))
      path.push_back(at < accepted ? draw(random, 0, problem.capacity - 1)
                                   : INT32_MIN);
  return withIntegers(
      std::move(fixture), Operand::Path,
      {static_cast<int64_t>(problem.lengths.size()), problem.capacity}, path);
}

/// Each gets a new slot at the end of the pool.
static FixtureCase addSnapshots(FixtureCase fixture, const Problem &problem,
                                std::mt19937_64 &random) {
  std::array shape = {static_cast<int64_t>(problem.lengths.size()),
                      draw(random, 0, 3)};
  int64_t &numSlots = fixture.tensors[Operand::StatePool]->shape[0];
  std::vector<double> ends, slots;
  for (int64_t length : problem.lengths)
    for (int64_t count = shape[1]; count > 0; --count) {
      bool isWritten = random() % 4 > 0;
      int64_t last =
          choose(random, {length, std::min(length, problem.getHistory())});
      ends.push_back(isWritten ? choose(random, {last, draw(random, 0, last)})
                               : INT32_MAX);
      slots.push_back(isWritten ? numSlots++ : fixture.attributes.padSlot);
    }
  fixture =
      withIntegers(std::move(fixture), Operand::SnapshotEnds, shape, ends);
  return withIntegers(std::move(fixture), Operand::SnapshotSlots, shape, slots);
}

FixtureCase RandomCase::getFixture() const {
  std::seed_seq seeds{seed, seed >> 32};
  std::mt19937_64 random(seeds);
  Problem cut = problem;
  if (kind == OpKind::Commit)
    for (int64_t &length : cut.lengths)
      length %= cut.capacity + 1;
  FixtureCase fixture = kind == OpKind::Varlen ? cut.getFixture()
                        : kind == OpKind::Pooled
                            ? getPooled(cut, drawPoolUse(*this, random))
                            : getCommit(cut, drawPoolUse(*this, random));
  if (hasTrees && hasPool(kind))
    fixture =
        (kind == OpKind::Commit ? addPath : addParents)(fixture, cut, random);
  if (hasSnapshots && kind == OpKind::Pooled)
    fixture = addSnapshots(fixture, cut, random);
  if (kind != OpKind::Commit && dropsOffsets && llvm::all_equal(cut.lengths) &&
      cut.lengths[0] > 0) {
    fixture.tensors[Operand::Offsets].reset();
    fixture.attributes.tokensPerSequence = cut.lengths[0];
    if (isStacked && cut.groupSize == 0)
      fixture = getStacked(fixture, cut.lengths.size());
  }
  if (kind == OpKind::Pooled && layout == StateLayout::Shift)
    fixture = addPaddingFlags(fixture);
  if (kind == OpKind::Pooled && dropsSlots)
    fixture.tensors[Operand::Slots].reset();

  for (Operand operand : {getTokens(kind), getOldState(kind)})
    fixture.tensors[operand]->data = [noise = getNoise(random(), 2),
                                      isWild = hasNonFinite](int64_t index) {
      constexpr std::array wild = {NAN, INFINITY, -INFINITY, -0.0F};
      double value = noise(index);
      return isWild && value > 1.95 ? wild[index % wild.size()] : value;
    };
  if (std::optional<FixtureTensor> &counts =
          fixture.tensors[Operand::CaptureCount])
    counts->data = [noise = getNoise(random(), 6)](int64_t index) {
      return std::round(noise(index)) + 4;
    };
  for (Operand operand : allOperands)
    if (std::optional<FixtureTensor> &tensor = fixture.tensors[operand])
      tensor->tolerance.allowNaN = hasNonFinite;
  return fixture;
}

FixtureCase RandomCase::addPaddingFlags(FixtureCase fixture) const {
  if (!hasPaddingFlags)
    return fixture;
  std::vector<double> flags;
  for (size_t i : llvm::seq(problem.lengths.size()))
    flags.push_back(getNoise(seed, 1)(i) > 0.3);
  return withPadding(std::move(fixture), flags);
}

static ArrayType::Extents getStrides(llvm::ArrayRef<int64_t> shape,
                                     Order order) {
  llvm::SmallVector<size_t> innermostFirst(
      llvm::reverse(llvm::seq(shape.size())));
  if ((order == Order::Transposed || order == Order::Columns) &&
      shape.size() > 1)
    std::swap(innermostFirst[0], innermostFirst[1]);
  ArrayType::Extents strides = {};
  int64_t stride = order == Order::Scattered ? 2 : 1;
  for (size_t dim : innermostFirst) {
    strides[dim] = stride + (dim == 0 && order == Order::Padded ? 3 : 0);
    stride *= std::max<int64_t>(shape[dim], 1);
    if (order == Order::Columns)
      stride = llvm::alignTo(stride, 8);
  }
  return strides;
}

Placement RandomCase::getPlacement(const FixtureCase &fixture) const {
  Placement placement{inPlace && kind == OpKind::Varlen, guardInFront};
  placement.numThreads = numThreads;
  for (Operand operand : allOperands) {
    const std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
    if (!tensor)
      continue;
    Order order = isState(operand) ? stateOrder : weightOrder;
    if (getDims(operand)[0] == Dim::Tokens)
      order = tokenOrder;
    placement.strides[operand] = getStrides(tensor->shape, order);
  }
  return placement;
}
