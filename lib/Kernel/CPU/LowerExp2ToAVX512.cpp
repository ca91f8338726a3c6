//===- LowerExp2ToAVX512.cpp - 2^x with no clamp --------------------------===//

#include "../Shuffles.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/CPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_LOWEREXP2TOAVX512PASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static constexpr int64_t registerLanes = 16;

/// Calls an intrinsic on all lanes, in the current rounding mode.
static Value callIntrinsic(LocBuilder &b, StringRef name, Value x, Value y) {
  constexpr int64_t currentRounding = 4;
  Value allLanes = arith::ConstantIntOp::create(b, -1, registerLanes);
  Value rounding = arith::ConstantIntOp::create(b, currentRounding, 32);
  return LLVM::CallIntrinsicOp::create(
             b, x.getType(), b.getStringAttr("llvm.x86.avx512.mask." + name),
             ValueRange{x, y, x, allLanes, rounding})
      .getResult(0);
}

/// 2^x is 2^floor(x) * 2^f, where 0 <= f < 1.
static Value buildExp2(LocBuilder &b, Value x) {
  constexpr int64_t towardsFloor = 9;
  Value fraction = callIntrinsic(
      b, "reduce.ps.512", x, arith::ConstantIntOp::create(b, towardsFloor, 32));
  auto constant = [&](float value) {
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(),
                                       APFloat(value));
  };
  // The least relative error that a quintic has, if it is exact at 0. A quartic
  // would leave SiLU five times the error that it has on other CPUs.
  Value power = constant(0.00186712993F);
  for (float coefficient :
       {0.00901703071F, 0.0557999127F, 0.240164444F, 0.693151295F, 1.0F})
    power = math::FmaOp::create(b, power, fraction, constant(coefficient));
  return callIntrinsic(b, "scalef.ps.512", power, x);
}

static LogicalResult lowerExp2(math::Exp2Op op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || !type.getElementType().isF32() ||
      !bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return failure();

  LocBuilder b(op.getLoc(), rewriter);
  auto lowerRow = [&](Value row) {
    int64_t length = getLength(row);
    SmallVector<Value> registers;
    for (int64_t first = 0; first < length; first += registerLanes)
      registers.push_back(
          buildExp2(b, pick(b, row, registerLanes, [&](int64_t lane) {
                      return first + (lane % (length - first));
                    })));
    return cut(b, concatenate(b, registers), 0, length);
  };
  rewriter.replaceOp(
      op,
      joinRows(b, llvm::map_to_vector(getRows(b, op.getOperand()), lowerRow),
               type));
  return success();
}

namespace {

struct LowerExp2ToAVX512Pass
    : ccv::impl::LowerExp2ToAVX512PassBase<LowerExp2ToAVX512Pass> {
  void runOnOperation() override {
    if (!getOperation()->hasAttrOfType<UnitAttr>(CCVDialect::kernelAttrName))
      return;
    RewritePatternSet patterns(&getContext());
    patterns.add(lowerExp2);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
