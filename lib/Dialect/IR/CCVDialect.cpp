//===- CCVDialect.cpp - The ccv dialect and its attributes ----------------===//

#include "ccv/Dialect/IR/CCVDialect.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace ccv;
using namespace mlir;

#include "ccv/Dialect/IR/CCVDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"

namespace {

/// The ops mean the same wherever they stand.
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void CCVDialect::initialize() {
  addInterfaces<Inliner>();
  addOperations<
#define GET_OP_LIST
#include "ccv/Dialect/IR/CCVOps.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"
      >();
}

static InFlightDiagnostic refuseUnknown(Operation *op, NamedAttribute given) {
  return op->emitError("unknown attribute '")
         << given.getName().getValue() << "'";
}

LogicalResult CCVDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (llvm::is_contained({kernelAttrName, alignmentAttrName, maskedAttrName,
                          streamedAttrName, shortNaNAttrName},
                         name))
    return success();
  if (name != scheduleAttrName)
    return refuseUnknown(op, attribute)
           << "; did you mean '" << scheduleAttrName << "'?";
  if (!isa<CPUScheduleAttr, CUDAScheduleAttr>(attribute.getValue()))
    return op->emitError(name)
           << ": expected a #ccv.cpu_schedule or a #ccv.cuda_schedule, found "
           << attribute.getValue();
  // The importer hands a node's schedule on.
  if (!isa<StatefulOp>(op) && op->getName().getDialectNamespace() != "onnx" &&
      op->getName().getStringRef() != "torch.operator")
    return op->emitError(name) << ": expected a ccv op or an ONNX node, found '"
                               << op->getName() << "'";
  return success();
}

LogicalResult CCVDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned,
                                                   NamedAttribute attribute) {
  return refuseUnknown(op, attribute) << " on an argument";
}

LogicalResult
CCVDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                        NamedAttribute attribute) {
  return refuseUnknown(op, attribute) << " on a result";
}

using EmitErrorFn = function_ref<InFlightDiagnostic()>;

namespace {

/// A schedule's field, which must be a multiple of `step` from `least` to
/// `limit`.
struct Field {
  StringRef name;
  int64_t value, limit, step = 1, least = step;
};

} // namespace

static LogicalResult verifyFields(EmitErrorFn emitError,
                                  ArrayRef<Field> fields) {
  for (auto [name, value, limit, step, least] : fields) {
    if (value < least || value > limit)
      return emitError() << name << ": expected " << least << " to " << limit
                         << ", found " << value;
    if (value % step != 0)
      return emitError() << name << ": expected a multiple of " << step
                         << ", found " << value;
  }
  return success();
}

LogicalResult CPUScheduleAttr::verify(
    EmitErrorFn emitError, int64_t tokenTile, int64_t channelBlock,
    int64_t rows, int64_t lanes, bool unrollTaps, bool window, bool fma,
    bool alongTime, int64_t stages, int64_t narrowLanes, bool masks,
    bool streams, bool wholeSlots, int64_t sequenceCost, int64_t finishRows,
    int64_t wideTiles, int64_t wideTaps, int64_t timeTiles,
    int64_t transposeLanes, int64_t transposeRows, int64_t transposeBytes,
    int64_t decodeWidth, int64_t decodeLanes, int64_t decodeLag,
    int64_t flatWidth, int64_t variantWidth, int64_t pairs, int64_t narrowRows,
    int64_t streamStateKib, int64_t streamOutputKib) {
  return verifyFields(
      emitError,
      {{"token_tile", tokenTile, 1 << 20},
       {"rows", rows, 16},
       {"lanes", lanes, 64},
       {"channel_block", channelBlock, 1 << 14, lanes},
       {"sequence_cost", sequenceCost, 1 << 10},
       {"finish_rows", finishRows, 16},
       {"wide_tiles", wideTiles, 4},
       {"wide_taps", wideTaps, maxTaps},
       {"time_tiles", timeTiles, 4},
       {"transpose_lanes", transposeLanes, 64},
       {"transpose_rows", transposeRows, 32},
       {"transpose_bytes", transposeBytes, 64, /*step=*/4},
       {"decode_width", decodeWidth, 32, /*step=*/1, /*least=*/0},
       {"decode_lanes", decodeLanes, 128},
       {"decode_lag", decodeLag, 8, /*step=*/1, /*least=*/0},
       {"flat_width", flatWidth, 17},
       {"stages", stages, 4},

       {"variant_width", variantWidth, 16, /*step=*/1, /*least=*/0},
       {"pairs", pairs, 1, /*step=*/1, /*least=*/0},
       {"narrow_lanes", narrowLanes, 64},
       {"narrow_rows", narrowRows, 16},
       {"stream_state_kib", streamStateKib, 1 << 30, /*step=*/1, /*least=*/0},
       {"stream_output_kib", streamOutputKib, 1 << 30, /*step=*/1,
        /*least=*/0}});
}

LogicalResult CUDAScheduleAttr::verify(EmitErrorFn emitError, int64_t threads,
                                       int64_t rows, int64_t lanes,
                                       int64_t registers, bool window,
                                       int64_t head, int64_t warps,
                                       int64_t multiprocessors,
                                       int64_t tokenTile, int64_t sequenceCost,
                                       bool wholeSlots) {
  if (!llvm::isPowerOf2_64(lanes))
    return emitError() << "lanes: expected a power of two, found " << lanes;
  return verifyFields(emitError, {{"threads", threads, 1024, 32},
                                  {"rows", rows, 16},
                                  {"lanes", lanes, 8},
                                  {"registers", registers, 255},
                                  {"head", head, 16},
                                  {"warps", warps, 1024},
                                  {"multiprocessors", multiprocessors, 1024}});
}
