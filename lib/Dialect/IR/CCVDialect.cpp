//===- CCVDialect.cpp - The ccv dialect and its attributes ----------------===//

#include "ccv/Dialect/IR/CCVDialect.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace ccv;
using namespace mlir;

#include "ccv/Dialect/IR/CCVDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"

void CCVDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ccv/Dialect/IR/CCVOps.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"
      >();
}

LogicalResult
CPUScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                        int64_t tokenTile, int64_t channelBlock, int64_t rows,
                        int64_t lanes, bool unrollTaps, bool window, bool fma) {
  auto checkRange = [&](StringRef name, int64_t value,
                        int64_t limit) -> LogicalResult {
    if (value >= 1 && value <= limit)
      return success();
    return emitError() << name << ": expected 1 to " << limit << ", found "
                       << value;
  };
  if (failed(checkRange("token_tile", tokenTile, 1 << 20)) ||
      failed(checkRange("channel_block", channelBlock, 1 << 20)) ||
      failed(checkRange("rows", rows, 16)) ||
      failed(checkRange("lanes", lanes, 64)))
    return failure();
  if (channelBlock % lanes != 0)
    return emitError() << "channel_block: expected a multiple of " << lanes
                       << " lanes, found " << channelBlock;
  return success();
}
