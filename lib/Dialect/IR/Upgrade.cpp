//===- Upgrade.cpp - Open what earlier releases stored --------------------===//
//
// Text and bytecode of every release open in every later one, and all the code
// for that is here. test/Compatibility has their files.
//
//   Version  Release  Differs from the next in
//   1        0.1      fewer operands, and properties that bytecode lists
//   2        0.2      its schedules, a commit with no segment sizes, and no
//                     version in its bytecode
//   3        0.3
//
// A new optional operand or attribute needs no new version. Text has none.
//
//===----------------------------------------------------------------------===//

#include "Upgrade.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/Encoding.h"
#include "llvm/Support/Regex.h"

using namespace ccv;
using namespace mlir;

static constexpr uint64_t currentVersion = 3;

static constexpr StringLiteral segmentSizesName = "operandSegmentSizes";

namespace {
struct VersionInterface : BytecodeDialectInterface {
  explicit VersionInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(currentVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= currentVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError("this bytecode has version ")
        << version << " of the ccv dialect, and this ccv reads up to "
        << currentVersion;
    return nullptr;
  }
};
} // namespace

std::unique_ptr<DialectInterface>
ccv::createVersionInterface(CCVDialect &dialect) {
  return std::make_unique<VersionInterface>(&dialect);
}

static size_t countGroups(OpKind kind) {
  return llvm::count_if(
      allOperands, [&](Operand operand) { return hasGroup(kind, operand); });
}

Attribute ccv::upgradeSegmentSizes(OpKind kind, Attribute value) {
  if (auto dictionary = dyn_cast_if_present<DictionaryAttr>(value)) {
    NamedAttrList entries(dictionary);
    if (Attribute sizes = entries.get(segmentSizesName))
      entries.set(segmentSizesName, upgradeSegmentSizes(kind, sizes));
    return entries.getDictionary(value.getContext());
  }
  auto given = dyn_cast_if_present<DenseI32ArrayAttr>(value);
  if (!given)
    return value;
  SmallVector<int32_t> sizes(given.asArrayRef());
  sizes.resize(std::max(sizes.size(), countGroups(kind)));
  return DenseI32ArrayAttr::get(value.getContext(), sizes);
}

void ccv::supplySegmentSizes(Operation *op) {
  auto commit = dyn_cast<CommitStateOp>(op);
  if (!commit)
    return;
  auto &sizes = commit.getProperties().operandSegmentSizes;
  if (llvm::all_of(sizes, [](int32_t size) { return size == 0; }))
    sizes = {1, /*has_initial_state=*/op->getNumOperands() > 4 ? 1 : 0, 1, 1,
             1};
}

/// Version 1 listed a convolution's properties in the order of their names.
/// `activation`, which may be null, is the first.
static LogicalResult readListed(DialectBytecodeReader &reader, OpKind kind,
                                Attribute activation, Attribute &dictionary) {
  bool areSizesLast =
      reader.getBytecodeVersion() >= bytecode::kNativePropertiesODSSegmentSize;
  Attribute dilation, sizes, capacity;
  SmallVector<int32_t> lastSizes(countGroups(kind));
  if (failed(reader.readOptionalAttribute(dilation)) ||
      (!areSizesLast && failed(reader.readAttribute(sizes))) ||
      failed(reader.readOptionalAttribute(capacity)) ||
      (areSizesLast &&
       failed(reader.readSparseArray(MutableArrayRef(lastSizes)))))
    return failure();

  Builder b(reader.getContext());
  NamedAttrList entries;
  entries.set(segmentSizesName,
              areSizesLast ? b.getDenseI32ArrayAttr(lastSizes) : sizes);
  for (auto [name, value] : {std::pair("activation", activation),
                             {"dilation", dilation},
                             {"state_update_capacity", capacity}})
    if (value)
      entries.set(name, value);
  dictionary = entries.getDictionary(b.getContext());
  return success();
}

LogicalResult ccv::readStoredProperties(DialectBytecodeReader &reader,
                                        OpKind kind, Attribute &dictionary) {
  if (failed(reader.readOptionalAttribute(dictionary)))
    return failure();
  // Versions 1 and 2 wrote no number, so only the first attribute tells which.
  bool isVersion1 = failed(reader.getDialectVersion<CCVDialect>()) &&
                    takes(kind, Operand::Output) &&
                    !isa_and_present<DictionaryAttr>(dictionary);
  return isVersion1 ? readListed(reader, kind, dictionary, dictionary)
                    : success();
}

std::optional<std::string> ccv::dropRetiredFields(StringRef text) {
  // Version 2 read these, and ignored them.
  std::string field = text.starts_with("cuda_schedule")
                          ? "(token_tile|sequence_cost)"
                          : "decode_lanes";
  field = "[[:space:]]*" + field +
          "[[:space:]]*=[[:space:]]*-?[[:alnum:]]+[[:space:]]*";
  llvm::Regex later("," + field), first("<" + field + ",");
  std::string kept = text.str();
  while (later.match(kept) || first.match(kept))
    kept = first.sub("<", later.sub("", kept));
  return kept == text ? std::nullopt : std::optional(kept);
}

Attribute ccv::upgradeSchedule(OpKind kind, Attribute schedule) {
  if (kind != OpKind::Grad)
    return schedule;
  // Version 2 ignored the other fields.
  if (auto cpu = dyn_cast_if_present<CPUScheduleAttr>(schedule))
    return CPUGradientScheduleAttr::get(cpu.getContext(), cpu.getChannelBlock(),
                                        cpu.getRows(), cpu.getLanes(),
                                        cpu.getFma());
  if (auto cuda = dyn_cast_if_present<CUDAScheduleAttr>(schedule))
    return CUDAGradientScheduleAttr::get(
        cuda.getContext(), cuda.getThreads(), cuda.getRows(),
        cuda.getRegisters(), /*lanes=*/1, cuda.getMultiprocessors());
  return schedule;
}
