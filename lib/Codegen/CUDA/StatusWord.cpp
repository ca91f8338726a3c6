//===- StatusWord.cpp - How a kernel reports a broken rule ----------------===//

#include "StatusWord.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Dialect/Utils/RuleChecks.h"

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

void ccv::buildRuleChecks(LocBuilder &b, const Batch &batch, Index index) {
  auto require = [&](Rule rule, Value holds) {
    buildIf(b, negate(b, holds), [&] {
      Value bit = arith::ConstantIntOp::create(b, getStatusBit(rule), 32);
      Value word =
          memref::GetGlobalOp::create(b, getStatusType(b), deviceStatusName);
      memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori, bit, word,
                                  ValueRange());
    });
  };
  buildIf(b, isEqual(b, index, 0),
          [&] { buildBatchChecks(b, batch, require); });
  buildIf(b, isLess(b, index, batch.getNumSequences()),
          [&] { buildSequenceChecks(b, batch, index, require); });
}
