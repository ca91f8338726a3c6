//===- ExpandMath.cpp - Math that calls no library ------------------------===//

#include "ccv/Kernel/ExpandMath.h"

#include "ccv/Emit/Fused.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace ccv;
using namespace mlir;

/// Upstream's other polynomials are right on too small a range.
static constexpr StringLiteral approximated[] = {
    "math.erf", "math.erfc",  "math.exp",  "math.expm1",
    "math.log", "math.log1p", "math.log2", "math.tanh"};

static SmallVector<Operation *> findArithmetic(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_present<arith::ArithDialect, math::MathDialect>(
            op->getDialect()))
      ops.push_back(op);
  });
  return ops;
}

/// With a flag, the result could depend on what an op is fused with.
static void dropFastMath(Operation *op) {
  if (auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
      flagged && flagged.getFastMathFlagsAttr())
    op->setAttr(flagged.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(op->getContext(),
                                              arith::FastMathFlags::none));
}

/// Upstream's polynomials take a subnormal for the smallest normal number. So
/// they get it scaled by 2^32, whose logarithm is then subtracted.
static void scaleSubnormals(Operation *op) {
  if (!isa<math::LogOp, math::Log2Op>(op) ||
      !getElementTypeOrSelf(op->getResult(0)).isF32())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value x = op->getOperand(0), result = op->getResult(0);
  auto constant = [&](float value) {
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(),
                                       APFloat(value));
  };
  Value isTiny =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x,
                            constant(std::numeric_limits<float>::min()));
  op->setOperand(
      0, arith::SelectOp::create(
             b, isTiny, arith::MulFOp::create(b, x, constant(0x1p32F)), x));
  b.setInsertionPointAfter(op);
  float excess = isa<math::LogOp>(op) ? 32 * llvm::numbers::ln2f : 32;
  auto corrected = arith::SubFOp::create(
      b, result,
      arith::SelectOp::create(b, isTiny, constant(excess), constant(0)));
  result.replaceAllUsesExcept(corrected, corrected);
}

namespace {
/// Splits the multiply-adds that an expansion emits, and not the program's own.
struct MultiplyAddFinder : RewriterBase::Listener {
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    if (isa<math::FmaOp>(op))
      found.insert(op);
  }
  void notifyOperationErased(Operation *op) override { found.remove(op); }

  void split() {
    for (Operation *op : found) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      op->replaceAllUsesWith(arith::AddFOp::create(
          b, arith::MulFOp::create(b, op->getOperand(0), op->getOperand(1)),
          op->getOperand(2)));
      op->erase();
    }
  }

  SetVector<Operation *> found;
};
} // namespace

void ccv::expandMath(Operation *root, MathTarget target) {
  llvm::for_each(findArithmetic(root), dropFastMath);
  computeInF32(root, target);
  llvm::for_each(findArithmetic(root), scaleSubnormals);
  RewritePatternSet patterns(root->getContext());
  populateExactExpansions(patterns);
  populateMathAlgebraicSimplificationPatterns(patterns);
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained(approximated, name);
  });
  math::populateExpansionPatterns(patterns, {"exp2", "rsqrt"});
  MultiplyAddFinder multiplyAdds;
  std::ignore = applyOpPatternsGreedily(
      findArithmetic(root), std::move(patterns),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .setListener(&multiplyAdds));
  if (!target.hasFMA)
    multiplyAdds.split();
}

bool ccv::needsLibrary(Operation *op) {
  if (isa_and_present<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
                math::CountLeadingZerosOp, math::CountTrailingZerosOp,
                math::CtPopOp, math::FloorOp, math::FmaOp, math::IsFiniteOp,
                math::IsNaNOp, math::RoundEvenOp, math::RoundOp, math::SqrtOp,
                math::TruncOp>(op);
  return isa<arith::RemFOp>(op);
}

bool ccv::isSignedDivision(Operation *op) {
  return isa<arith::CeilDivSIOp, arith::DivSIOp, arith::FloorDivSIOp,
             arith::RemSIOp, index::CeilDivSOp, index::DivSOp,
             index::FloorDivSOp, index::RemSOp>(op);
}

bool ccv::isUnsafeDivision(Operation *op) {
  if (APInt exponent; isa<math::IPowIOp>(op))
    return !matchPattern(op->getOperand(1), m_ConstantInt(&exponent)) ||
           exponent.isNegative();
  if (!isSignedDivision(op) &&
      !isa<arith::CeilDivUIOp, arith::DivUIOp, arith::RemUIOp,
           index::CeilDivUOp, index::DivUOp, index::RemUOp>(op))
    return false;
  APInt divisor;
  return !matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
         divisor.isZero() || (isSignedDivision(op) && divisor.isAllOnes());
}

std::string ccv::findObstacle(Block &body) {
  auto blame = [](Operation &op, StringRef why) {
    return ("'" + op.getName().getStringRef() + "' " + why).str();
  };
  for (Operation &op : llvm::drop_end(body)) {
    if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
            op.getDialect()))
      return blame(op, "is not of arith or math");
    // A kernel also computes elements that it then drops.
    if (!isPure(&op) || isUnsafeDivision(&op))
      return blame(op, "may trap");
    for (Type type : op.getResultTypes())
      if (!type.isIndex() && !isFusedElementType(type))
        return blame(op, "gives a type that kernels do not have");
  }

  // Whether a function is expanded depends on its types and its constants.
  Location loc = body.back().getLoc();
  OwningOpRef<ModuleOp> trial = ModuleOp::create(loc);
  auto b = OpBuilder::atBlockBegin(trial->getBody());
  ValueRange arguments = UnrealizedConversionCastOp::create(
                             b, loc, body.getArgumentTypes(), ValueRange())
                             .getResults();
  UnrealizedConversionCastOp::create(b, loc, b.getNoneType(),
                                     inlineBody(b, body, arguments));
  expandMath(*trial, {});
  for (Operation &op : *trial->getBody())
    if (needsLibrary(&op))
      return blame(op, "would call the math library");
  return {};
}
