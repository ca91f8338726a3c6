//===- CheckArithmetic.cpp - Divisions and sizes --------------------------===//

#include "ccv/Emit/Tiles.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Program/Checks.h"
#include "ccv/Program/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace ccv {
#define GEN_PASS_DEF_CHECKARITHMETICPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// More than any machine holds, and few enough that their bytes fit 64 bits.
static constexpr int64_t maxElements = int64_t{1} << 48;

std::string ccv::getPlace(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  // A library should not depend on the folder that it was compiled in.
  return llvm::formatv(
      "{0}:{1}: ", llvm::sys::path::filename(place.getFilename()),
      place.getLine());
}

/// Asserts each element of `holds`.
static void require(LocBuilder &b, Operation *op, Value holds,
                    StringRef otherwise) {
  if (matchPattern(holds, m_One()))
    return;
  if (auto type = dyn_cast<VectorType>(holds.getType())) {
    holds = b.createOrFold<vector::ShapeCastOp>(
        VectorType::get(type.getNumElements(), b.getI1Type()), holds);
    holds = vector::ReductionOp::create(b, vector::CombiningKind::AND, holds);
  }
  cf::AssertOp::create(
      b, holds,
      llvm::formatv("{0}'{1}' op: {2}", getPlace(op), op->getName(), otherwise)
          .str());
}

//===----------------------------------------------------------------------===//
// Divisions
//===----------------------------------------------------------------------===//

static void checkDivision(LocBuilder &b, Operation *op) {
  Type type = op->getResult(0).getType(), element = getElementTypeOrSelf(type);
  unsigned width = element.isIndex() ? IndexType::kInternalStorageBitWidth
                                     : element.getIntOrFloatBitWidth();
  auto compare = [&](arith::CmpIPredicate predicate, unsigned operand,
                     const APInt &number) {
    TypedAttr constant = b.getIntegerAttr(element, number);
    if (auto vector = dyn_cast<VectorType>(type))
      constant = DenseElementsAttr::get(vector, constant);
    return b.createOrFold<arith::CmpIOp>(
        predicate, op->getOperand(operand),
        arith::ConstantOp::create(b, constant));
  };
  auto differs = [&](unsigned operand, const APInt &number) {
    return compare(arith::CmpIPredicate::ne, operand, number);
  };
  APInt zero = APInt::getZero(width);
  if (isa<math::IPowIOp>(op)) {
    Value multiplies = compare(arith::CmpIPredicate::sge, 1, zero);
    require(b, op, anyOf(b, {multiplies, differs(0, zero)}),
            "division by zero");
    return;
  }
  require(b, op, differs(1, zero), "division by zero");
  if (isSignedDivision(op))
    require(b, op,
            anyOf(b, {differs(0, APInt::getSignedMinValue(width)),
                      differs(1, APInt::getAllOnes(width))}),
            "the quotient overflows");
}

static bool dividesByValue(Operation *op) {
  if (auto split = dyn_cast<affine::AffineDelinearizeIndexOp>(op))
    return !split.getDynamicBasis().empty();
  return isa_and_present<affine::AffineDialect>(op->getDialect()) &&
         op->getAttrDictionary()
             .walk([](AffineMapAttr map) {
               return WalkResult(success(
                   llvm::all_of(map.getValue().getResults(),
                                std::mem_fn(&AffineExpr::isPureAffine))));
             })
             .wasInterrupted();
}

/// As `arith` ops, the divisions of the affine dialect can be checked.
static void exposeAffineDivisions(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (dividesByValue(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  RewritePatternSet patterns(root->getContext());
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  std::ignore =
      applyOpPatternsGreedily(ops, std::move(patterns),
                              GreedyRewriteConfig().setStrictness(
                                  GreedyRewriteStrictness::ExistingOps));
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

static bool isTooLarge(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  uint64_t product = 1;
  for (int64_t size : memref ? memref.getShape() : ArrayRef<int64_t>())
    product =
        llvm::SaturatingMultiply<uint64_t>(product, std::max<int64_t>(size, 1));
  return product > maxElements;
}

/// Returns the product of `sizes`, after asserting that it is in range. The
/// type that they are from is not too large.
static Index multiplyChecked(LocBuilder &b, Operation *op,
                             ArrayRef<OpFoldResult> sizes) {
  Index product = 1;
  SmallVector<Value> dynamic;
  for (OpFoldResult size : sizes)
    if (auto value = dyn_cast<Value>(size))
      dynamic.push_back(value);
    else
      product = product * Index(b, size);
  for (Value value : dynamic) {
    // As unsigned, a negative size is too large too.
    Value most = (maxElements / max(product, 1)).getValue(b);
    require(
        b, op,
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule, value, most),
        "a size is negative, or gives over 2^48 elements");
    product = product * Index(b, value);
  }
  return product;
}

static void checkExpansion(LocBuilder &b, memref::ExpandShapeOp op) {
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    Index product = multiplyChecked(
        b, op, ArrayRef(sizes).slice(group.front(), group.size()));
    require(b, op, isEqual(b, product, getSize(b, op.getSrc(), dim)),
            "the new sizes do not multiply to the old one");
  }
}

static void checkReshape(LocBuilder &b, memref::ReshapeOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  if (!type || !op.getSource().getType().hasRank())
    return;
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    sizes.push_back((ShapedType::isStatic(size)
                         ? Index(size)
                         : Index(b, loadElement(b, op.getShape(), Index(dim))))
                        .getFoldResult(b));
  Index count = 1;
  for (OpFoldResult size : memref::getMixedSizes(b, b.getLoc(), op.getSource()))
    count = count * Index(b, size);
  require(b, op, isEqual(b, multiplyChecked(b, op, sizes), count),
          "the new sizes do not multiply to the old ones");
}

/// A check of a slice's bounds takes it that this does not overflow.
static void checkReach(LocBuilder &b, memref::SubViewOp op) {
  for (auto [size, stride] :
       llvm::zip_equal(op.getMixedSizes(), op.getMixedStrides())) {
    if (isOneInteger(stride))
      continue;
    Index step = max(Index(b, stride), -INT64_MAX);
    step = max(max(step, 0 - step), 1);
    require(b, op, isAtMost(b, Index(b, size), maxElements / step + 1),
            "the slice spans over 2^48 elements");
  }
}

namespace {
struct CheckArithmeticPass
    : ccv::impl::CheckArithmeticPassBase<CheckArithmeticPass> {
  void runOnOperation() override {
    exposeAffineDivisions(getOperation());
    getOperation()->walk([&](Operation *op) {
      LocBuilder b(op->getLoc(), op);
      if (llvm::any_of(op->getResultTypes(), isTooLarge)) {
        op->emitOpError("gives over 2^48 elements");
        signalPassFailure();
      } else if (isUnsafeDivision(op)) {
        checkDivision(b, op);
      } else if (auto allocation = dyn_cast<memref::AllocOp>(op)) {
        multiplyChecked(b, op, allocation.getMixedSizes());
      } else if (auto expansion = dyn_cast<memref::ExpandShapeOp>(op)) {
        checkExpansion(b, expansion);
      } else if (auto reshape = dyn_cast<memref::ReshapeOp>(op)) {
        checkReshape(b, reshape);
      } else if (auto slice = dyn_cast<memref::SubViewOp>(op)) {
        checkReach(b, slice);
      } else if (auto loop = dyn_cast<scf::ForOp>(op);
                 loop && !loop.getUnsignedCmp()) {
        require(b, op, isLess(b, 0, Index(b, loop.getStep())),
                "the step is not positive");
      }
    });
  }
};
} // namespace
