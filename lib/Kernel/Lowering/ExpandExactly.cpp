//===- ExpandExactly.cpp - Ops that nothing else lowers -------------------===//

#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Kernel/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDEXACTLYPASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;
using arith::CmpIPredicate;

static unsigned getWidth(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

template <typename Number>
static Value getConstantLike(ImplicitLocOpBuilder &b, Value like,
                             const Number &number) {
  return createScalarOrSplatConstant(b, b.getLoc(), like.getType(), number);
}

static Value compare(ImplicitLocOpBuilder &b, CmpIPredicate predicate,
                     Value value, const APInt &number) {
  return b.createOrFold<arith::CmpIOp>(predicate, value,
                                       getConstantLike(b, value, number));
}

static Value keepBits(ImplicitLocOpBuilder &b, Value value, const APInt &mask) {
  return b.createOrFold<arith::AndIOp>(value, getConstantLike(b, value, mask));
}

/// Returns `base` to the magnitude of `exponent`, with a step for each bit.
template <typename MulOp>
static Value squareAndMultiply(ImplicitLocOpBuilder &b, Value base,
                               Value exponent, Value one) {
  unsigned width = getWidth(exponent);
  Value magnitude = b.createOrFold<math::AbsIOp>(exponent), power = one;
  for (unsigned bit : llvm::seq(width)) {
    Value isSet =
        compare(b, CmpIPredicate::ne,
                keepBits(b, magnitude, APInt::getOneBitSet(width, bit)),
                APInt::getZero(width));
    power = b.createOrFold<arith::SelectOp>(
        isSet, MulOp::create(b, power, base), power);
    base = MulOp::create(b, base, base);
  }
  return power;
}

static Value isNegative(ImplicitLocOpBuilder &b, Value value) {
  return compare(b, CmpIPredicate::slt, value, APInt::getZero(getWidth(value)));
}

/// Works in f64, since each squaring doubles the error. LLVM's own power takes
/// only a scalar i32, and needs a library.
static LogicalResult expandFloatPower(math::FPowIOp op,
                                      PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type wide = withElements(op.getType(), b.getF64Type());
  bool isWide = op.getType() == wide;
  Value base =
      isWide ? op.getLhs() : arith::ExtFOp::create(b, wide, op.getLhs());
  Value one = getConstantLike(b, base, APFloat(1.0));
  Value power = squareAndMultiply<arith::MulFOp>(b, base, op.getRhs(), one);
  power = b.createOrFold<arith::SelectOp>(
      isNegative(b, op.getRhs()), arith::DivFOp::create(b, one, power), power);
  rewriter.replaceOp(
      op, isWide ? power : arith::TruncFOp::create(b, op.getType(), power));
  return success();
}

static LogicalResult expandIntegerPower(math::IPowIOp op,
                                        PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value base = op.getLhs();
  APInt one(getWidth(base), 1);
  Value power = squareAndMultiply<arith::MulIOp>(b, base, op.getRhs(),
                                                 getConstantLike(b, base, one));
  // Only 1 and -1 have a reciprocal that does not round to 0.
  Value vanishes = b.createOrFold<arith::AndIOp>(
      isNegative(b, op.getRhs()),
      compare(b, CmpIPredicate::ne, math::AbsIOp::create(b, base), one));
  rewriter.replaceOpWithNewOp<arith::SelectOp>(
      op, vanishes, getConstantLike(b, base, one - 1), power);
  return success();
}

/// Looks at the bits, since a subnormal f16 would be normal as an f32.
template <typename OpT>
static LogicalResult expandClassification(OpT op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = op.getOperand();
  const llvm::fltSemantics &format =
      cast<FloatType>(getElementTypeOrSelf(x)).getFloatSemantics();
  if (!APFloat::semanticsHasInf(format))
    return failure();
  Value bits = arith::BitcastOp::create(
      b, withElements(x.getType(), b.getIntegerType(getWidth(x))), x);
  bits = keepBits(b, bits, APInt::getSignedMaxValue(getWidth(x)));
  APInt infinity = APFloat::getInf(format).bitcastToAPInt();
  APInt smallest = APFloat::getSmallestNormalized(format).bitcastToAPInt();
  if constexpr (std::is_same_v<OpT, math::IsInfOp>)
    rewriter.replaceOp(op, compare(b, CmpIPredicate::eq, bits, infinity));
  else
    rewriter.replaceOpWithNewOp<arith::AndIOp>(
        op, compare(b, CmpIPredicate::uge, bits, smallest),
        compare(b, CmpIPredicate::ult, bits, infinity));
  return success();
}

void ccv::populateExactExpansions(RewritePatternSet &patterns) {
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"clampf"});
  patterns.add(expandClassification<math::IsInfOp>)
      .add(expandClassification<math::IsNormalOp>);
  // Upstream's simplification of small powers comes first.
  patterns.add(expandFloatPower, /*benefit=*/0)
      .add(expandIntegerPower, /*benefit=*/0);
}

namespace {
struct ExpandExactlyPass : ccv::impl::ExpandExactlyPassBase<ExpandExactlyPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateExactExpansions(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
