//===- WorkLoop.cpp - The loop that threads share -------------------------===//

#include "ccv/Kernel/CPU/WorkLoop.h"

#include "ccv/Dialect/IR/CCVDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace ccv;
using namespace mlir;

Index ccv::enterWorkItems(LocBuilder &b, Index count, Attribute mark) {
  auto loop =
      scf::ForallOp::create(b, ArrayRef<OpFoldResult>(count.getFoldResult(b)),
                            ValueRange(), std::nullopt);
  loop->setAttr(CCVDialect::kernelAttrName, mark);
  b.setInsertionPointToStart(loop.getBody());
  return Index(b, loop.getInductionVar(0));
}

void ccv::buildWorkItems(LocBuilder &b, Index count,
                         function_ref<void(Index)> emit) {
  OpBuilder::InsertionGuard guard(b);
  emit(enterWorkItems(b, count, b.getUnitAttr()));
}
