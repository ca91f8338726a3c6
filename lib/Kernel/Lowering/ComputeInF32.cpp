//===- ComputeInF32.cpp - 16-bit arithmetic, by way of f32 ----------------===//
//
// Upstream's passes for this leave `math.fma` out, and mark their conversions
// `contract`, which lets a later fold drop the rounding between two ops.
//
//===----------------------------------------------------------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Kernel/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace ccv {
#define GEN_PASS_DEF_COMPUTEINF32PASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static bool isNarrow(Type type) {
  return !isa<TensorType>(type) &&
         isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

static bool isDouble(Value value) {
  return getElementTypeOrSelf(value).isF64();
}

Type ccv::withElements(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

/// Rounds an f64 toward zero, and sets the last bit if that was inexact. To
/// round the result to 16 bits is then to round once.
static Value roundToOdd(ImplicitLocOpBuilder &b, Value wide) {
  Type floats = withElements(wide.getType(), b.getF32Type());
  Type integers = withElements(wide.getType(), b.getI32Type());
  Value nearest = arith::TruncFOp::create(b, floats, wide);
  Value found = math::AbsFOp::create(
      b, arith::ExtFOp::create(b, wide.getType(), nearest));
  Value exact = math::AbsFOp::create(b, wide);
  auto compare = [&](arith::CmpFPredicate predicate) -> Value {
    return arith::ExtUIOp::create(
        b, integers, arith::CmpFOp::create(b, predicate, found, exact));
  };
  Value bits = arith::BitcastOp::create(b, integers, nearest);
  bits = arith::SubIOp::create(b, bits, compare(arith::CmpFPredicate::OGT));
  bits = arith::OrIOp::create(b, bits, compare(arith::CmpFPredicate::ONE));
  return arith::BitcastOp::create(b, floats, bits);
}

static bool isBasicArithmetic(Operation *op) {
  return isa<arith::AddFOp, arith::MulFOp, arith::SubFOp>(op);
}

static void widen(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (Type type = operand.get().getType(); isNarrow(type))
      operand.set(arith::ExtFOp::create(b, withElements(type, b.getF32Type()),
                                        operand.get()));

  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type type = result.getType();
    if (!isNarrow(type))
      continue;
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    // f32 would round a large integer too.
    bool isCast = isa<arith::SIToFPOp, arith::UIToFPOp>(op);
    result.setType(
        withElements(type, isCast ? b.getF64Type() : b.getF32Type()));
    auto rounded = arith::TruncFOp::create(
        b, type, isCast ? roundToOdd(b, result) : result);
    // A CPU passes on an operand's NaN, or makes one with no payload.
    if (getElementTypeOrSelf(type).isBF16() && isBasicArithmetic(op))
      rounded->setAttr(CCVDialect::shortNaNAttrName, b.getUnitAttr());
    for (OpOperand *use : uses)
      use->set(rounded);
  }
}

void ccv::computeInF32(Operation *root, MathTarget target) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_present<arith::ArithDialect, math::MathDialect>(
            op->getDialect()) &&
        (llvm::any_of(op->getOperandTypes(), isNarrow) ||
         llvm::any_of(op->getResultTypes(), isNarrow)))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    if (target.hasNarrowArithmetic && isBasicArithmetic(op))
      continue;
    if (auto truncate = dyn_cast<arith::TruncFOp>(op)) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (isDouble(truncate.getIn()) && !truncate.getRoundingmode())
        op->setOperand(0, roundToOdd(b, truncate.getIn()));
    } else if (isa<arith::ExtFOp>(op)
                   ? isDouble(op->getResult(0))
                   : !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp,
                          math::IsNormalOp>(op)) {
      widen(op);
    }
  }
}

namespace {

struct ComputeInF32Pass : ccv::impl::ComputeInF32PassBase<ComputeInF32Pass> {
  void runOnOperation() override { computeInF32(getOperation()); }
};

} // namespace
