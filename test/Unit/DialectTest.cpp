//===- DialectTest.cpp - Building the op from C++ -------------------------===//

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Verifier.h"

#include <gtest/gtest.h>

using namespace ccv;
using namespace mlir;

namespace {

TEST(Builder, InfersTheShapesOfTheResults) {
  MLIRContext context;
  context.loadDialect<CCVDialect>();
  OpBuilder b(&context);
  constexpr int64_t dynamic = ShapedType::kDynamic;
  auto floats = [&](ArrayRef<int64_t> shape) -> Type {
    return RankedTensorType::get(shape, b.getF16Type());
  };
  Type integers = RankedTensorType::get(dynamic, b.getI32Type());

  Region region;
  Block &block = region.emplaceBlock();
  auto argument = [&](Type type) {
    return block.addArgument(type, b.getUnknownLoc());
  };
  b.setInsertionPointToStart(&block);
  auto op = VarlenCausalConvOp::createWithEmptyDestinations(
      b, b.getUnknownLoc(), argument(floats({dynamic, 8})),
      argument(floats({8, 1, 4})), argument(integers), /*bias=*/nullptr,
      argument(floats({5, 8, 6})), argument(integers), {"swish", 2, 3});

  EXPECT_TRUE(succeeded(op.verifyInvariants()));
  EXPECT_EQ(StatefulOp(op).getActivationKind(), Activation::SiLU);
  EXPECT_EQ(llvm::to_vector(op.getResultTypes()),
            (SmallVector{floats({dynamic, 8}), floats({5, 8, 6}),
                         floats({5, 3, 8})}));
  // Version 0.1 returned the operand itself.
  EXPECT_EQ(op.getOffsetsMutable().get(), op.getOffsets());
}

TEST(Builder, TakesTheParametersOfVersion01) {
  MLIRContext context;
  context.loadDialect<CCVDialect>();
  ImplicitLocOpBuilder b(UnknownLoc::get(&context), &context);
  Region region;
  Block &block = region.emplaceBlock();
  auto argument = [&](ArrayRef<int64_t> shape, Type element) -> Value {
    return block.addArgument(RankedTensorType::get(shape, element), b.getLoc());
  };
  Value x = argument({5, 8}, b.getF32Type());
  Value w = argument({8, 1, 2}, b.getF32Type());
  Value state = argument({1, 8, 3}, b.getF32Type());
  Value offsets = argument({2}, b.getI32Type());
  Value slots = argument({1}, b.getI32Type());
  Value none;
  SmallVector<Type> types = {x.getType(), state.getType()};
  b.setInsertionPointToStart(&block);

  auto createBoth = [&](auto... attributes) {
    VarlenCausalConvOp::create(b, x, w, offsets, none, state, none, x, state,
                               none, attributes...);
    VarlenCausalConvOp::create(b, types, x, w, offsets, none, state, none, x,
                               state, none, attributes...);
    PooledCausalConvOp::create(b, x, w, offsets, none, slots, none, none, none,
                               x, state, none, attributes...);
    PooledCausalConvOp::create(b, types, x, w, offsets, none, slots, none, none,
                               none, x, state, none, attributes...);
  };
  createBoth(StringRef("silu"), 3);
  createBoth(b.getStringAttr("silu"), b.getI64IntegerAttr(3));
  // The builders that take all the operands at once.
  auto first = cast<VarlenCausalConvOp>(block.front());
  ValueRange operands = first->getOperands();
  SmallVector<NamedAttribute> named = {
      {"activation", b.getStringAttr("silu")},
      {"dilation", b.getI64IntegerAttr(3)},
      {"operandSegmentSizes",
       b.getDenseI32ArrayAttr({1, 1, 1, 0, 1, 0, 1, 1, 0})}};
  VarlenCausalConvOp::create(b, operands, named);
  VarlenCausalConvOp::create(b, types, operands, named);
  VarlenCausalConvOp::create(b, operands, first.getProperties());
  VarlenCausalConvOp::create(b, types, operands, first.getProperties());
  ASSERT_EQ(block.getOperations().size(), 12U);
  for (StatefulOp op : block.getOps<StatefulOp>()) {
    EXPECT_TRUE(succeeded(verify(op)));
    EXPECT_EQ(op.getActivationKind(), Activation::SiLU);
    EXPECT_EQ(op.getDilation(), 3);
    EXPECT_EQ(llvm::to_vector(op->getResultTypes()), types);
  }
}

} // namespace
