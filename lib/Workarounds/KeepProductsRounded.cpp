//===- KeepProductsRounded.cpp - No packed multiplication of f32 ----------===//

#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace ccv {
#define GEN_PASS_DEF_KEEPPRODUCTSROUNDEDPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// LLVM's vectorizer would pair up plain multiplications again.
static Value multiplyScalars(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  return LLVM::CallIntrinsicOp::create(b, lhs.getType(),
                                       b.getStringAttr("llvm.nvvm.mul.rn.f"),
                                       ValueRange{lhs, rhs})
      .getResult(0);
}

static Value multiply(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  auto type = dyn_cast<VectorType>(lhs.getType());
  if (!type)
    return multiplyScalars(b, lhs, rhs);
  Value products = LLVM::PoisonOp::create(b, type);
  for (int64_t lane : llvm::seq(type.getNumElements())) {
    Value index = LLVM::ConstantOp::create(b, b.getI32Type(), lane);
    Value left = LLVM::ExtractElementOp::create(b, lhs, index);
    Value right = LLVM::ExtractElementOp::create(b, rhs, index);
    products = LLVM::InsertElementOp::create(
        b, products, multiplyScalars(b, left, right), index);
  }
  return products;
}

namespace {
struct KeepProductsRoundedPass
    : ccv::impl::KeepProductsRoundedPassBase<KeepProductsRoundedPass> {
  void runOnOperation() override {
    getOperation()->walk([](LLVM::FMulOp op) {
      if (!getElementTypeOrSelf(op.getType()).isF32())
        return;
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op.replaceAllUsesWith(multiply(b, op.getLhs(), op.getRhs()));
      op.erase();
    });
  }
};
} // namespace
