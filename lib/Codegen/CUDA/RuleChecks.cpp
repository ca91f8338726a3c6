//===- RuleChecks.cpp - The R rules on the device -------------------------===//

#include "RuleChecks.h"

#include "ccv/Contract/DeviceKernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static MemRefType getStatusType(LocBuilder &b) {
  return MemRefType::get(
      {}, b.getI32Type(), MemRefLayoutAttrInterface(),
      b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Global));
}

void ccv::buildStatusWord(LocBuilder &b) {
  memref::GlobalOp::create(
      b, deviceStatusName, /*sym_visibility=*/nullptr, getStatusType(b),
      b.getZeroAttr(RankedTensorType::get({}, b.getI32Type())),
      /*constant=*/false, /*alignment=*/nullptr);
}

void ccv::buildRuleChecks(LocBuilder &b, const KernelOperands &operands,
                          Index index) {
  Index broken = 0;
  auto require = [&](Rule rule, Value holds) {
    broken = broken + select(b, holds, 0, getStatusBit(rule));
  };

  Index numSequences = operands.getNumSequences();
  buildIf(b, isLess(b, index, numSequences), [&] {
    require(Rule::R1, isEqual(b, operands.loadOffset(0), 0));
    Index start = operands.loadOffset(index);
    require(Rule::R2, isAtMost(b, start, operands.loadOffset(index + 1)));
    require(Rule::R3, isEqual(b, operands.loadOffset(numSequences),
                              operands.getNumTokens()));

    buildIf(b, isLess(b, 0, broken), [&] {
      Value bits =
          arith::IndexCastOp::create(b, b.getI32Type(), broken.getValue(b));
      Value word =
          memref::GetGlobalOp::create(b, getStatusType(b), deviceStatusName);
      memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori, bits, word,
                                  ValueRange());
    });
  });
}
