//===- ExpandNarrowFloats.cpp - f16 and bf16 by bits ----------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDNARROWFLOATSPASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;
using arith::CmpIPredicate;

// Bit patterns of f32.
static constexpr uint32_t signBit = 0x80000000;
static constexpr uint32_t infinity = 0x7f800000;
static constexpr uint32_t oneHalf = 126U << 23;
static constexpr uint32_t smallestNormalF16 = 113U << 23;
static constexpr uint32_t twoToThe16 = 143U << 23;
/// The difference between the two formats' exponent biases.
static constexpr uint32_t rebias = 112U << 23;
// Bit patterns of f16.
static constexpr uint32_t infinityF16 = 0x7c00;
static constexpr uint32_t quietNaNF16 = 0x7e00;
/// f32 has this many more fraction bits.
static constexpr uint32_t extraBits = 13;

namespace {

/// Emits ops on scalars, or on vectors of one shape.
class BitEmitter {
public:
  BitEmitter(Operation *op, OpBuilder &builder)
      : b(op->getLoc(), builder), like(op->getResult(0).getType()) {}

  /// Returns the bits of a float, zero-extended to i32.
  Value toBits(Value value) {
    unsigned width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    value = arith::BitcastOp::create(b, shape(b.getIntegerType(width)), value);
    if (width < 32)
      value = arith::ExtUIOp::create(b, shape(b.getI32Type()), value);
    return value;
  }

  Value toFloat(Value bits, FloatType type) {
    if (type.getWidth() < 32)
      bits = arith::TruncIOp::create(
          b, shape(b.getIntegerType(type.getWidth())), bits);
    return arith::BitcastOp::create(b, shape(type), bits);
  }

  /// Returns `bits`, but `nan` wherever the float `value` is a NaN.
  Value replaceNaN(Value value, uint32_t nan, Value bits) {
    Value isNaN =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
    return arith::SelectOp::create(b, isNaN, constant(nan), bits);
  }

  template <typename OpT>
  Value apply(Value lhs, Value rhs) {
    return OpT::create(b, lhs, rhs);
  }

  template <typename OpT>
  Value apply(Value lhs, uint32_t rhs) {
    return apply<OpT>(lhs, constant(rhs));
  }

  /// Applies a float op to two i32 values that hold the bits of f32.
  template <typename OpT>
  Value applyAsFloat(Value lhs, uint32_t rhs) {
    Value left = toFloat(lhs, b.getF32Type());
    return toBits(apply<OpT>(left, toFloat(constant(rhs), b.getF32Type())));
  }

  Value selectIfBelow(Value value, uint32_t bound, Value below, Value other) {
    Value isBelow =
        arith::CmpIOp::create(b, CmpIPredicate::slt, value, constant(bound));
    return arith::SelectOp::create(b, isBelow, below, other);
  }

  Value constant(uint32_t bits) {
    return createScalarOrSplatConstant(b, b.getLoc(), shape(b.getI32Type()),
                                       APInt(32, bits));
  }

private:
  Type shape(Type elementType) {
    auto vector = dyn_cast<VectorType>(like);
    return vector ? vector.clone(elementType) : elementType;
  }

  ImplicitLocOpBuilder b;
  Type like;
};

} // namespace

static bool converts(Operation *op, Type from, Type to) {
  return getElementTypeOrSelf(op->getOperand(0)) == from &&
         getElementTypeOrSelf(op->getResult(0)) == to &&
         !isa<TensorType>(op->getResult(0).getType());
}

/// Adds just under half of the dropped bits' range, and one more if the rest is
/// odd. Dropping the bits then rounds to nearest even.
static Value roundOffBits(BitEmitter &e, Value bits, uint32_t numDropped) {
  Value isOdd =
      e.apply<arith::AndIOp>(e.apply<arith::ShRUIOp>(bits, numDropped), 1);
  Value biased = e.apply<arith::AddIOp>(bits, (1U << (numDropped - 1)) - 1);
  return e.apply<arith::ShRUIOp>(e.apply<arith::AddIOp>(biased, isOdd),
                                 numDropped);
}

/// Rounding leaves such a NaN as it is, so this needs no test for one.
static LogicalResult expandTruncateShortNaN(arith::TruncFOp op,
                                            PatternRewriter &r) {
  if (!op->hasAttr(CCVDialect::shortNaNAttrName) ||
      !converts(op, r.getF32Type(), r.getBF16Type()))
    return failure();
  BitEmitter e(op, r);
  Value bits = roundOffBits(e, e.toBits(op.getIn()), 16);
  r.replaceOp(op, e.toFloat(bits, r.getBF16Type()));
  return success();
}

static LogicalResult expandExtendF16(arith::ExtFOp op, PatternRewriter &r) {
  if (!converts(op, r.getF16Type(), r.getF32Type()))
    return failure();
  BitEmitter e(op, r);
  Value bits = e.toBits(op.getIn());
  Value sign =
      e.apply<arith::AndIOp>(e.apply<arith::ShLIOp>(bits, 16), signBit);
  Value magnitude = e.apply<arith::AndIOp>(bits, 0x7fff);
  Value aligned = e.apply<arith::ShLIOp>(magnitude, extraBits);

  Value normal = e.apply<arith::AddIOp>(aligned, rebias);
  Value nonFinite = e.apply<arith::OrIOp>(aligned, infinity);
  // Give a subnormal the leading 1 that it lacks, and subtract that again.
  Value subnormal = e.applyAsFloat<arith::SubFOp>(
      e.apply<arith::OrIOp>(aligned, smallestNormalF16), smallestNormalF16);

  Value result = e.selectIfBelow(magnitude, 0x400, subnormal, normal);
  result = e.selectIfBelow(magnitude, infinityF16, result, nonFinite);
  r.replaceOp(op,
              e.toFloat(e.apply<arith::OrIOp>(result, sign), r.getF32Type()));
  return success();
}

static LogicalResult expandTruncateF16(arith::TruncFOp op, PatternRewriter &r) {
  if (!converts(op, r.getF32Type(), r.getF16Type()) || op.getRoundingmode())
    return failure();
  BitEmitter e(op, r);
  Value bits = e.toBits(op.getIn());
  Value sign =
      e.apply<arith::ShRUIOp>(e.apply<arith::AndIOp>(bits, signBit), 16);
  Value magnitude = e.apply<arith::AndIOp>(bits, ~signBit);

  Value normal =
      roundOffBits(e, e.apply<arith::SubIOp>(magnitude, rebias), extraBits);
  // An ulp of 0.5 is the smallest subnormal f16, so the addition rounds.
  Value subnormal = e.apply<arith::SubIOp>(
      e.applyAsFloat<arith::AddFOp>(magnitude, oneHalf), oneHalf);

  Value result =
      e.selectIfBelow(magnitude, smallestNormalF16, subnormal, normal);
  result =
      e.selectIfBelow(magnitude, twoToThe16, result, e.constant(infinityF16));
  result = e.replaceNaN(op.getIn(), quietNaNF16,
                        e.apply<arith::OrIOp>(result, sign));
  r.replaceOp(op, e.toFloat(result, r.getF16Type()));
  return success();
}

namespace {

struct ExpandNarrowFloatsPass
    : ccv::impl::ExpandNarrowFloatsPassBase<ExpandNarrowFloatsPass> {
  using Base::Base;

  void runOnOperation() override {
    // A named linalg op's verifier looks into its body, which is why the other
    // functions wait until they are loops.
    if (isa<FunctionOpInterface>(getOperation()) &&
        !getOperation()->hasAttr(CCVDialect::kernelAttrName))
      return;
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    RewritePatternSet patterns(&getContext());
    // Even where there is an instruction for bf16, it flushes subnormals.
    arith::populateExpandBFloat16Patterns(patterns);
    patterns.add(expandTruncateShortNaN, /*benefit=*/2);
    if (!target->hasF16Conversion)
      patterns.add(expandExtendF16).add(expandTruncateF16);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
