//===- Target.cpp - Run a call in awkward memory --------------------------===//

#include "Target.h"

#include "Compare.h"
#include <cstring>
#include <map>

using namespace ccv;
using namespace ccv::test;
using llvm::Error;

namespace {

/// A copy of an array, at given strides in a target's memory.
class PlacedArray {
public:
  PlacedArray(Target &target, const HostArray &array,
              const std::optional<ArrayType::Extents> &strides,
              bool guardInFront)
      : buffer(array.getBuffer()), width(getByteWidth(array.getElementType())) {
    buffer.strides = strides.value_or(buffer.strides);
    int64_t before = 0;
    if (!buffer.isEmpty()) {
      bytes = width;
      for (int64_t dim = 0; dim < buffer.type.rank; ++dim) {
        int64_t reach = buffer.strides[dim] * (buffer.type.shape[dim] - 1);
        bytes += std::abs(reach) * width;
        before += std::max<int64_t>(-reach, 0) * width;
      }
    }
    memory = target.allocate(bytes, guardInFront);
    buffer.data = memory.get() + before;
    if (hasCanaries())
      std::memset(memory.get(), canary, bytes);
    for (int64_t index = 0; index < array.getNumElements(); ++index)
      std::memcpy(getAddress(index), array.getData() + (index * width), width);
  }

  const Buffer &getBuffer() const { return buffer; }

  /// Moves the elements to `array`, and returns whether the gaps are intact.
  bool moveTo(const HostArray &array) const {
    for (int64_t index = 0; index < array.getNumElements(); ++index) {
      std::memcpy(array.getData() + (index * width), getAddress(index), width);
      std::memset(getAddress(index), canary, width);
    }
    return !hasCanaries() ||
           std::count(memory.get(), memory.get() + bytes, canary) == bytes;
  }

private:
  /// Larger arrays are sparse, and must stay so.
  bool hasCanaries() const { return bytes < (1 << 26); }

  char *getAddress(int64_t index) const {
    int64_t offset = 0;
    for (int64_t dim = buffer.type.rank - 1; dim >= 0; --dim) {
      offset += index % buffer.type.shape[dim] * buffer.strides[dim];
      index /= buffer.type.shape[dim];
    }
    return static_cast<char *>(buffer.data) + (offset * width);
  }

  static constexpr char canary = 0x7b;
  Buffer buffer;
  int64_t width, bytes = 0;
  std::shared_ptr<char> memory;
};

} // namespace

Placement test::placeAlongTime(const FixtureCase &fixture, int64_t gap,
                               llvm::ArrayRef<Operand> only) {
  Placement placement{/*inPlace=*/false, /*guardInFront=*/true};
  for (Operand operand : fixture.tensors.getPresent()) {
    if (!isPerToken(operand) ||
        !(only.empty() || llvm::is_contained(only, operand)))
      continue;
    llvm::ArrayRef<int64_t> shape = fixture.tensors[operand]->shape;
    int64_t stride = shape[shape.size() - 2] + gap;
    // As in a slice of channels, the rows of a stack do not follow each other.
    placement.strides[operand] =
        shape.size() == 2
            ? ArrayType::Extents{1, stride}
            : ArrayType::Extents{(shape[2] + 1) * stride, 1, stride};
  }
  return placement;
}

/// Work items so small that modest calls cross many of their edges.
static CompileOptions getSmallTiles(bool window) {
  return {Pipeline::Tuned, "native",
          std::string("#ccv.cpu_schedule<token_tile = 5, channel_block = 8, "
                      "rows = 2, lanes = 4, unroll_taps = false, fma = false, "
                      "window = ") +
              (window ? "true>" : "false>")};
}

std::string test::getKernelFolder() {
  const char *folder = std::getenv("CCV_CACHE_DIR");
  return folder ? folder : "";
}

using Factory = std::unique_ptr<Target> (*)();

static const std::map<std::string, Factory> &getFactories() {
  static const std::map<std::string, Factory> factories = {
      {"Tuned", [] { return createCPUTarget({}, 2); }},
      {"Portable", [] { return createCPUTarget({Pipeline::Portable}, 1); }},
      {"SmallTiles", [] { return createCPUTarget(getSmallTiles(true), 3); }},
      {"NoWindow", [] { return createCPUTarget(getSmallTiles(false), 1); }},
      {"CUDAForward",
       [] { return createCUDATarget({"sm_90"}, sim::Order::Forward); }},
      {"CUDAReverse",
       [] { return createCUDATarget({"sm_80"}, sim::Order::Reverse); }},
      {"CUDAShuffled",
       [] { return createCUDATarget({"sm_120"}, sim::Order::Shuffled); }},
#ifdef __x86_64__
      // Has neither FMA nor f16 conversions.
      {"SSE2", [] { return createCPUTarget({Pipeline::Tuned, "x86-64"}, 1); }},
#endif
  };
  return factories;
}

std::vector<std::string> Target::getNames() {
  auto names = llvm::make_first_range(getFactories());
  return {names.begin(), names.end()};
}

Target &Target::get(const std::string &name) {
  static std::map<std::string, std::unique_ptr<Target>> targets;
  std::unique_ptr<Target> &target = targets[name];
  if (!target)
    target = getFactories().at(name)();
  return *target;
}

Error Target::run(HostCall &host, const Placement &placement) {
  Call call{host.kind, host.attributes};
  PerOperand<PlacedArray> placed;
  for (Operand operand : allOperands) {
    if (!host.arrays[operand])
      continue;
    placed[operand].emplace(*this, host[operand], placement.strides[operand],
                            placement.guardInFront);
  }
  for (Operand operand : allOperands) {
    if (std::optional<Operand> source = getInPlaceSource(operand);
        placement.inPlace && source && placed[*source])
      placed[operand] = placed[*source];
    if (placed[operand])
      call.buffers[operand] = placed[operand]->getBuffer();
  }

  requested = {placement.numThreads, placement.parallelFor};
  Error error = launch(call);
  for (Operand operand : allOperands)
    if (isOutput(operand) && placed[operand] &&
        !placed[operand]->moveTo(host[operand]))
      error =
          joinErrors(std::move(error),
                     llvm::createStringError("wrote between the elements of " +
                                             std::string(getName(operand))));
  return error;
}

testing::AssertionResult Target::check(const FixtureCase &fixture,
                                       const Placement &placement) {
  HostCall call = cantFail(HostCall::create(fixture));
  if (Error error = run(call, placement))
    return succeeds(std::move(error));
  return succeeds(compareOutputs(fixture, call));
}
