//===- MoveBF16AsIntegers.cpp - Keep bf16 in i16 values -------------------===//

#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace ccv {
#define GEN_PASS_DEF_MOVEBF16ASINTEGERSPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Returns the type that `op` can take and give in place of bf16.
static Type getCarrier(Operation *op) {
  Builder b(op->getContext());
  if (isa<LLVM::BitcastOp, LLVM::BrOp, LLVM::CondBrOp, LLVM::ExtractElementOp,
          LLVM::InsertElementOp, LLVM::LoadOp, LLVM::SelectOp,
          LLVM::ShuffleVectorOp, LLVM::StoreOp, LLVM::SwitchOp>(op))
    return b.getI16Type();
  // Calls pass f16 in the same registers, and LLVM leaves its bits alone.
  if (isa<LLVM::CallOp, LLVM::ExtractValueOp, LLVM::InsertValueOp,
          LLVM::LLVMFuncOp, LLVM::ReturnOp>(op))
    return b.getF16Type();
  return b.getBF16Type();
}

namespace {

struct MoveBF16AsIntegersPass
    : ccv::impl::MoveBF16AsIntegersPassBase<MoveBF16AsIntegersPass> {
  void runOnOperation() override {
    Builder b(&getContext());
    AttrTypeReplacer toF16;
    toF16.addReplacement([&](BFloat16Type) { return b.getF16Type(); });

    SmallVector<std::pair<Value, Type>> carriers;
    getOperation()->walk([&](LLVM::LLVMFuncOp function) {
      function.setFunctionType(cast<LLVM::LLVMFunctionType>(
          toF16.replace(function.getFunctionType())));
      for (Block &block : function) {
        for (Value argument : block.getArguments())
          carriers.emplace_back(argument, block.isEntryBlock()
                                              ? getCarrier(function)
                                              : b.getI16Type());
        for (Operation &op : block)
          for (Value result : op.getResults())
            carriers.emplace_back(result, getCarrier(&op));
      }
    });
    for (auto [value, carrier] : carriers)
      if (getElementTypeOrSelf(value).isBF16())
        retype(value, carrier);
      else
        retypeAggregate(value, toF16.replace(value.getType()));
  }

  static void retypeAggregate(Value value, Type type) {
    auto constant = value.getDefiningOp<LLVM::ConstantOp>();
    if (constant && type != value.getType())
      if (auto elements = dyn_cast<DenseElementsAttr>(constant.getValue()))
        constant.setValueAttr(
            elements.bitcast(Float16Type::get(type.getContext())));
    value.setType(type);
  }

  static void retype(Value value, Type carrier) {
    auto vector = dyn_cast<VectorType>(value.getType());
    auto shape = [&](Type element) {
      return vector ? vector.clone(element) : element;
    };
    value.setType(shape(carrier));
    for (OpOperand *use :
         llvm::to_vector(llvm::make_pointer_range(value.getUses()))) {
      Operation *user = use->getOwner();
      OpBuilder b(user);
      if (getCarrier(user) != carrier && !isa<LLVM::BitcastOp>(user))
        use->set(LLVM::BitcastOp::create(b, user->getLoc(),
                                         shape(getCarrier(user)), value));
    }
  }
};

} // namespace
