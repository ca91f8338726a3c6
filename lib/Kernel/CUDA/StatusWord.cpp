//===- StatusWord.cpp - How a kernel reports a broken rule ----------------===//

#include "ccv/Kernel/CUDA/StatusWord.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Emit/RuleChecks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static MemRefType getStatusType(LocBuilder &b) {
  return MemRefType::get(
      {}, b.getI32Type(), MemRefLayoutAttrInterface(),
      b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Global));
}

void ccv::addStatusWord(gpu::GPUFuncOp kernel) {
  LocBuilder b(kernel.getLoc(), kernel);
  memref::GlobalOp::create(
      b, deviceStatusName, /*sym_visibility=*/nullptr, getStatusType(b),
      b.getZeroAttr(RankedTensorType::get({}, b.getI32Type())),
      /*constant=*/false, /*alignment=*/nullptr);
  std::ignore =
      kernel.insertArgument(kernel.getNumArguments(), b.getIndexType(),
                            /*argAttrs=*/nullptr, b.getLoc());
}

static void reportFault(LocBuilder &b, unsigned fault, uint32_t note = 1) {
  auto getWord = [&](uint32_t bits) -> Value {
    return arith::ConstantOp::create(b, b.getI32IntegerAttr(bits));
  };
  Value status =
      memref::GetGlobalOp::create(b, getStatusType(b), deviceStatusName);
  memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori,
                              getWord(1U << fault), status, ValueRange());

  auto kernel = b.getBlock()->getParent()->getParentOfType<gpu::GPUFuncOp>();
  Index mailbox(b, Value(kernel.getArguments().back()));
  buildIf(b, negate(b, isEqual(b, mailbox, 0)), [&] {
    constexpr int64_t wordBytes = sizeof(uint32_t);
    Value address = arith::IndexCastOp::create(
        b, b.getI64Type(), (mailbox + fault * wordBytes).getValue(b));
    auto global = static_cast<unsigned>(NVVM::NVVMMemorySpace::Global);
    address = LLVM::IntToPtrOp::create(
        b, b.getType<LLVM::LLVMPointerType>(global), address);
    // Over PCIe, only a plain store is atomic for the host too.
    LLVM::StoreOp::create(b, getWord(note), address, wordBytes,
                          /*isVolatile=*/true);
  });
}

/// Reports the rules that `check` finds broken. One branch comes before them
/// all, so that their loads are in flight together.
static void report(LocBuilder &b, function_ref<void(RequireFn)> check) {
  SmallVector<Rule> rules;
  SmallVector<Value> conditions;
  check([&](Rule rule, Value holds) {
    rules.push_back(rule);
    conditions.push_back(holds);
  });
  if (rules.empty())
    return;
  buildIf(b, negate(b, allOf(b, conditions)), [&] {
    for (auto [rule, holds] : llvm::zip_equal(rules, conditions))
      buildIf(b, negate(b, holds),
              [&, rule = rule] { reportFault(b, llvm::to_underlying(rule)); });
  });
}

void ccv::buildRuleChecks(LocBuilder &b, const Batch &batch, Index checker,
                          int64_t checkersPerSequence) {
  buildIf(b, isEqual(b, checker, 0), [&] {
    report(b, [&](RequireFn require) { buildBatchChecks(b, batch, require); });
  });
  Index index = checker / checkersPerSequence;
  buildIf(b, isLess(b, index, batch.getNumSequences()), [&] {
    report(b, [&](RequireFn require) {
      buildSequenceChecks(b, batch, index, require);
      buildPairwiseChecks(b, batch, index, checker % checkersPerSequence,
                          checkersPerSequence, require);
    });
  });
}

void ccv::reportAssertions(gpu::GPUFuncOp kernel) {
  kernel.walk([](cf::AssertOp assertion) {
    LocBuilder b(assertion.getLoc(), assertion);
    buildIf(b, negate(b, assertion.getArg()), [&] {
      reportFault(b, failedAssertion, hashText(assertion.getMsg()));
      NVVM::Exit::create(b);
    });
    assertion.erase();
  });
}
