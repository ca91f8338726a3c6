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
}

TEST(Builder, GivesEachOpTheAttributesAndOperandsOfTheTables) {
  MLIRContext context;
  context.loadDialect<CCVDialect>();
  ImplicitLocOpBuilder b(UnknownLoc::get(&context), &context);
  Region region;
  b.setInsertionPointToStart(&region.emplaceBlock());
  for (OpKind kind :
       {OpKind::Varlen, OpKind::Pooled, OpKind::Commit, OpKind::Grad}) {
    Attributes attributes;
    for (AttrKind attr : allAttrKinds)
      attributes.set(attr, getInfo(attr).defaultNumber + 1);
    PerOperand<Value> arrays;
    for (Operand operand : allOperands)
      if (takes(kind, operand) && !isFused(operand))
        arrays[operand] =
            region.addArgument(MemRefType::get({}, b.getF32Type()), b.getLoc());

    StatefulOp op = createOp(b, kind, arrays, attributes);
    EXPECT_TRUE(op->getDiscardableAttrs().empty()) << getName(kind);
    for (AttrKind attr : allAttrKinds)
      EXPECT_EQ(op.getContractAttributes().get(attr),
                getInfo(attr).defaultNumber + isSpecialized(kind, attr))
          << getName(attr);
    for (Operand operand : allOperands)
      EXPECT_EQ(op.getArray(operand), arrays[operand].value_or(nullptr))
          << getName(operand);
  }
}

} // namespace
