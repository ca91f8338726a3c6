//===- Problem.cpp - Seeded calls for tests -------------------------------===//

#include "Problem.h"

#include "llvm/Support/xxhash.h"

#include <cmath>

using namespace ccv;
using namespace ccv::test;

ElementFn test::getNoise(uint64_t seed, double scale) {
  return [=](int64_t index) {
    std::array key = {seed, static_cast<uint64_t>(index)};
    uint64_t hash = llvm::xxh3_64bits(llvm::ArrayRef(
        reinterpret_cast<const uint8_t *>(key.data()), sizeof(key)));
    return scale * ((static_cast<double>(hash >> 11) * 0x1p-52) - 1);
  };
}

ElementFn test::getCycle(std::vector<double> values) {
  return [values = std::move(values)](int64_t index) {
    return values[index % values.size()];
  };
}

std::vector<uint32_t> test::getBits(const HostArray &array) {
  std::vector<uint32_t> bits(array.getNumElements());
  for (int64_t index = 0; index < array.getNumElements(); ++index)
    bits[index] = array.getBits(index);
  return bits;
}

testing::AssertionResult test::succeeds(llvm::Error error) {
  if (error)
    return testing::AssertionFailure() << llvm::toString(std::move(error));
  return testing::AssertionSuccess();
}

Tolerance test::getOutputTolerance(ElementType type) {
  if (type == ElementType::F32)
    return {1e-5, 1e-5};
  return {1e-5, type == ElementType::F16 ? 0x1p-11 : 0x1p-8};
}

static void addPool(FixtureCase &fixture, const Problem &problem,
                    const PoolUse &use) {
  auto sequences = static_cast<int64_t>(problem.lengths.size());
  PerOperand<FixtureTensor> &tensors = fixture.tensors;
  fixture.attributes.set(AttrKind::StateLayout,
                         static_cast<int64_t>(use.layout));
  fixture.attributes.padSlot = use.padSlot;
  if (!use.cursor.empty())
    tensors[Operand::Cursor] = {
        ElementType::I32, {sequences}, getCycle(use.cursor)};
  tensors[Operand::StatePool] = {use.isF32 ? ElementType::F32 : problem.type,
                                 {use.numSlots, problem.channels, use.width},
                                 getNoise(4, 2),
                                 {0, 0, /*allowNaN=*/true}};
  tensors[Operand::Slots] = {
      ElementType::I32, {sequences}, getCycle(use.slots)};
  if (!use.hasInitialState.empty())
    tensors[Operand::HasInitialState] = {
        ElementType::Bool, {sequences}, getCycle(use.hasInitialState)};
  if (!use.writeSlots.empty())
    tensors[Operand::WriteSlots] = {
        ElementType::I32, {sequences}, getCycle(use.writeSlots)};
}

Problem test::makeDynamic(Problem problem, int64_t groupSize,
                          int64_t deltaOffset) {
  problem.taps = 2;
  problem.dilation = 1;
  problem.bias = problem.silu = problem.f32Weights = false;
  problem.groupSize = groupSize;
  problem.deltaOffset = deltaOffset;
  return problem;
}

FixtureCase test::getPooled(const Problem &problem, const PoolUse &use) {
  FixtureCase fixture = problem.getFixture();
  fixture.kind = OpKind::Pooled;
  for (Operand operand : {Operand::InitialState, Operand::FinalState})
    fixture.tensors[operand].reset();
  for (Operand operand : {Operand::Input, Operand::Output})
    fixture.tensors[operand]->shape[0] += use.tail;
  if (std::optional<FixtureTensor> &deltas = fixture.tensors[Operand::TapDelta])
    deltas->shape[0] += use.tail;
  addPool(fixture, problem, use);
  return fixture;
}

FixtureCase test::getCommit(const Problem &problem, const PoolUse &use) {
  auto sequences = static_cast<int64_t>(problem.lengths.size());
  FixtureCase fixture{OpKind::Commit};
  fixture.tensors[Operand::Captured] = {
      problem.type,
      {sequences, problem.capacity, problem.channels},
      getNoise(1, 2)};
  fixture.tensors[Operand::Accepted] = {
      ElementType::I32,
      {sequences},
      getCycle({problem.lengths.begin(), problem.lengths.end()})};
  addPool(fixture, problem, use);
  return fixture;
}

FixtureCase test::getBackward(const FixtureCase &forward, unsigned which) {
  FixtureCase fixture = forward;
  fixture.kind = OpKind::Grad;
  fixture.attributes.captureCapacity = 0;
  for (Operand operand : allOperands)
    if (!takes(OpKind::Grad, operand))
      fixture.tensors[operand].reset();

  const FixtureTensor &weight = *forward.tensors[Operand::Weight];
  int64_t tokens =
      llvm::product_of(llvm::drop_end(forward.tensors[Operand::Input]->shape));
  for (auto [index, pair] : llvm::enumerate(gradients)) {
    if (!(which & (1U << index)))
      continue;
    auto [gradient, of] = pair;
    FixtureTensor tensor =
        of == Operand::Bias
            ? FixtureTensor{weight.elementType, {weight.shape[0]}}
            : *forward.tensors[of];
    tensor.data = isOutput(gradient) ? nullptr : getNoise(10 + index, 1);
    // The errors of a sum over the tokens add up at random.
    tensor.tolerance = getOutputTolerance(tensor.elementType);
    if (getInfo(gradient).elements == Elements::Coefficients)
      tensor.tolerance.absolute *= std::sqrt(tokens + 1);
    fixture.tensors[gradient] = tensor;
  }
  return fixture;
}

FixtureCase test::getStacked(FixtureCase fixture, int64_t sequences) {
  fixture.tensors[Operand::Offsets].reset();
  for (Operand operand : fixture.tensors.getPresent())
    if (auto &shape = fixture.tensors[operand]->shape; isPerToken(operand))
      shape = {sequences, shape[0] / sequences, shape[1]};
  return fixture;
}

FixtureCase test::withPadding(FixtureCase fixture, std::vector<double> flags) {
  auto sequences = static_cast<int64_t>(flags.size());
  fixture.tensors[Operand::Padding] = {
      ElementType::Bool, {sequences}, getCycle(std::move(flags))};
  return fixture;
}

FixtureCase test::withIntegers(FixtureCase fixture, Operand operand,
                               llvm::ArrayRef<int64_t> shape,
                               std::vector<double> values) {
  fixture.tensors[operand] = {ElementType::I32, llvm::to_vector<3>(shape),
                              getCycle(std::move(values))};
  return fixture;
}

FixtureCase Problem::getFixture() const {
  std::vector<double> offsets = {0};
  for (int64_t length : lengths)
    offsets.push_back(offsets.back() + static_cast<double>(length));
  auto tokens = static_cast<int64_t>(offsets.back());
  auto sequences = static_cast<int64_t>(lengths.size());
  ElementType weightType = f32Weights ? ElementType::F32 : type;

  FixtureCase fixture{OpKind::Varlen,
                      {silu ? "silu" : "none", dilation, capacity}};
  PerOperand<FixtureTensor> &tensors = fixture.tensors;
  tensors[Operand::Input] = {type, {tokens, channels}, getNoise(1, 2)};
  // The scale keeps the sum of magnitudes where the plain tolerance applies.
  tensors[Operand::Weight] = {weightType,
                              {channels, 1, taps},
                              getNoise(2, 6.0 / static_cast<double>(taps))};
  tensors[Operand::Offsets] = {
      ElementType::I32, {sequences + 1}, getCycle(offsets)};
  if (bias)
    tensors[Operand::Bias] = {weightType, {channels}, getNoise(3, 1)};
  tensors[Operand::InitialState] = {
      type, {sequences, channels, getHistory()}, getNoise(4, 2)};
  tensors[Operand::Output] = {
      type, {tokens, channels}, nullptr, getOutputTolerance(type)};
  tensors[Operand::FinalState] = {type, {sequences, channels, getHistory()}};
  if (groupSize > 0) {
    fixture.attributes.groupSize = groupSize;
    fixture.attributes.deltaOffset = deltaOffset;
    tensors[Operand::KernelDelta] = {
        type,
        {tokens, (2 * deltaOffset) + 2, channels / groupSize},
        getNoise(5, 1)};
    tensors[Operand::PreviousMask] = {
        type, {tokens, 1}, getCycle({1, 0.7, 1, 0, -1.3, 1, 1})};
    // Its formula leaves no bit open.
    tensors[Operand::Output]->tolerance = {};
  }
  if (tapGroup > 0) {
    fixture.attributes.groupSize = tapGroup;
    tensors[Operand::TapDelta] = {f32Deltas ? ElementType::F32 : type,
                                  {tokens, channels / tapGroup, taps},
                                  getNoise(6, 2.0 / static_cast<double>(taps))};
  }
  if (capacity > 0) {
    tensors[Operand::CaptureCount] = {ElementType::I32,
                                      {sequences},
                                      getCycle({9, 2, 1, INT32_MAX, 3, -1, 0})};
    tensors[Operand::StateUpdate] = {type, {sequences, capacity, channels}};
  }
  return fixture;
}
