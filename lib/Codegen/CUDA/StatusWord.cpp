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

/// Sets the bits of the rules that `check` finds broken. One branch serves them
/// all, so that their loads are in flight together.
static void report(LocBuilder &b, function_ref<void(RequireFn)> check) {
  Value none = arith::ConstantIntOp::create(b, 0, 32);
  Value bits = none;
  check([&](Rule rule, Value holds) {
    Value bit = arith::ConstantIntOp::create(b, getStatusBit(rule), 32);
    bits = b.createOrFold<arith::OrIOp>(
        bits, b.createOrFold<arith::SelectOp>(holds, none, bit));
  });
  buildIf(b, isNonZero(b, bits), [&] {
    Value word =
        memref::GetGlobalOp::create(b, getStatusType(b), deviceStatusName);
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori, bits, word,
                                ValueRange());
  });
}

void ccv::buildRuleChecks(LocBuilder &b, const Batch &batch, Index index) {
  buildIf(b, isEqual(b, index, 0), [&] {
    report(b, [&](RequireFn require) { buildBatchChecks(b, batch, require); });
  });
  buildIf(b, isLess(b, index, batch.getNumSequences()), [&] {
    report(b, [&](RequireFn require) {
      buildSequenceChecks(b, batch, index, require);
    });
  });
}
