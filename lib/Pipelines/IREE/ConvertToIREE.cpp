//===- ConvertToIREE.cpp - From ccv ops to dispatches ---------------------===//

#include "Ops.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Fused.h"
#include "ccv/Emit/RuleChecks.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Pipelines/IREE.h"
#include "ccv/Program/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace ccv {
#define GEN_PASS_DEF_CONVERTCCVTOIREEPASS
#include "ccv/Pipelines/IREE.h.inc"
} // namespace ccv

using namespace ccv;
using namespace ccv::iree;
using namespace mlir;

/// One of IREE's workers has 128 KiB of stack, and needs some of it itself.
static constexpr int64_t scratchKiB = 56;
static constexpr unsigned maxFrameBytes = 96 << 10;

/// IREE turns a tensor of f64 into one of f32, and the kernel would not know.
static StatefulOp unfuseWideElements(RewriterBase &rewriter, StatefulOp op) {
  auto hasWide = [&](const Fused &fused, Operand array) {
    auto isWide = [](Value value) {
      return getElementTypeOrSelf(value).getIntOrFloatBitWidth() > 32;
    };
    return fused &&
           (isWide(op.getArray(array)) || llvm::any_of(fused.inputs, isWide));
  };
  if (hasWide(op.getProducer(), Operand::Input))
    op = unfuseProducer(rewriter, op);
  return hasWide(op.getConsumer(), Operand::Output)
             ? unfuseConsumer(rewriter, op)
             : op;
}

/// IREE updates even a function's argument in place. It drops a copy
/// that is to prevent that, and overlooks a `return` of the old value.
static void protectOldState(LocBuilder &b, StatefulOp op) {
  OpOperand *oldState = op.getUse(getOldState(op.getKind()));
  OpOperand *newState = op.getUse(getNewState(op.getKind()));
  Value state = oldState->get();
  if (!newState || newState->get() != state)
    return;
  Operation *copy = state.getDefiningOp();
  if (!isa_and_present<linalg::CopyOp, linalg::TransposeOp>(copy)) {
    if (llvm::all_of(state.getUsers(), [&](Operation *user) {
          return user == op || isa<tensor::DimOp>(user);
        }))
      return;
    Value empty = tensor::EmptyOp::create(
        b, state.getType(),
        tensor::createDynamicDimValues(b, b.getLoc(), state));
    copy = buildCopy(b, state, empty).getDefiningOp();
  }
  oldState->set(buildOwnDispatch(b, copy));
  newState->set(oldState->get());
}

/// Each gets enough work to make up for handing it to a thread.
static Index countWorkgroups(LocBuilder &b, StatefulOp op) {
  constexpr int64_t elementsPerWorkgroup = 1 << 16, tokensPerState = 8,
                    most = 256;
  // Its second loop must wait for all of the first.
  if (op.isGradient())
    return 1;
  Batch batch(b, op, Batch::Trust::Unchecked);
  Index rows = batch.getNumTokens() + batch.getNumSequences() * tokensPerState;
  return min(rows * batch.getNumChannels() / elementsPerWorkgroup + 1, most);
}

/// Leaves each loop over work items with those of one workgroup.
static void shareWorkItems(func::FuncOp kernel) {
  kernel.walk([&](scf::ForallOp loop) {
    LocBuilder b(loop.getLoc(), loop);
    Index numItems(b, loop.getMixedUpperBound().front());
    Index workgroup(b, kernel.getArgument(0)), count(b, kernel.getArgument(1));
    Index first = numItems * workgroup / count;
    Index last = numItems * (workgroup + 1) / count;
    loop.getDynamicUpperBoundMutable().assign((last - first).getValue(b));
    loop.setStaticUpperBound(ShapedType::kDynamic);
    b.setInsertionPointToStart(loop.getBody());
    Value item =
        arith::AddIOp::create(b, first.getValue(b), loop.getInductionVar(0));
    loop.getInductionVar(0).replaceAllUsesExcept(item, item.getDefiningOp());
  });
}

namespace {

class ConvertCCVToIREEPass
    : public ccv::impl::ConvertCCVToIREEPassBase<ConvertCCVToIREEPass> {
public:
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerOpaqueIREEDialects(registry);
    registry.insert<cf::ControlFlowDialect>();
    for (const OpPassManager &pm : {prepare(), expand(), lower()})
      pm.getDependentDialects(registry);
  }

  void runOnOperation() override;

private:
  /// A dispatch is closed to IREE's own fusion.
  static OpPassManager prepare() {
    OpPassManager pm(ModuleOp::getOperationName());
    pm.addPass(createFuseElementwisePass());
    pm.addPass(createUnfuseSlowRegionsPass());
    pm.addPass(createPrepareGradientsPass());
    pm.addPass(createCSEPass());
    return pm;
  }

  /// The host could check the R rules only by waiting for the device.
  OpPassManager expand() const {
    OpPassManager pm(ModuleOp::getOperationName());
    pm.addPass(createApplyTuningPass({cpu, /*arch=*/"", scratchKiB}));
    pm.addPass(createChooseCPUSchedulePass({cpu, scratchKiB}));
    pm.addPass(createExpandCPUSchedulePass({cpu, /*clamps=*/true}));
    pm.addPass(createCSEPass());
    return pm;
  }

  OpPassManager lower() const {
    CPUPipelineOptions options;
    options.cpu = cpu.getValue();
    options.parallel = false;
    OpPassManager pm(ModuleOp::getOperationName());
    buildCPUVectorStage(pm, options);
    buildCPULLVMStage(pm, options);
    return pm;
  }

  static OpPassManager cleanUp() {
    OpPassManager pm(ModuleOp::getOperationName());
    pm.addPass(createCSEPass());
    return pm;
  }

  LogicalResult run(OpPassManager pm, ModuleOp module) {
    return runPipeline(pm, module);
  }
  FailureOr<std::string> compile(func::FuncOp kernel, StringRef name);
  LogicalResult convert(StatefulOp op);

  CPUTarget target;
  /// The executables, by the text of their kernels.
  llvm::StringMap<std::string> names;
};

} // namespace

FailureOr<std::string> ConvertCCVToIREEPass::compile(func::FuncOp kernel,
                                                     StringRef name) {
  // A pass may run others only on what is nested in its own op.
  auto b = LocBuilder::atBlockBegin(kernel.getLoc(), getOperation().getBody());
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  func::FuncOp copy = kernel.clone();
  copy.setName(name);
  module->push_back(copy);
  if (failed(run(expand(), *module)))
    return failure();
  shareWorkItems(copy);
  if (failed(run(lower(), *module)))
    return failure();

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered =
      translateModuleToLLVMIR(*module, context, "ccv");
  if (!lowered)
    return failure();
  llvm::Expected<std::string> object =
      emitMachineCode(*lowered, *target.createTargetMachine(),
                      llvm::CodeGenFileType::ObjectFile, maxFrameBytes);
  if (llvm::Error error =
          object ? checkSelfContained(*object) : object.takeError())
    return emitError(kernel.getLoc(), "cannot run in IREE: ")
           << toString(std::move(error));
  return *object;
}

LogicalResult ConvertCCVToIREEPass::convert(StatefulOp op) {
  if (!op.isOnTensors())
    return op.emitOpError("must be on tensors to run in IREE");
  IRRewriter rewriter(&getContext());
  op = unfuseWideElements(rewriter, op);
  LocBuilder b(op.getLoc(), op);
  buildSizeAssertions(b, op, [&](Value holds, const Status &why, Value) {
    cf::AssertOp::create(b, holds, why.getMessage());
  });

  protectOldState(b, op);
  Dispatch call = Dispatch::describe(b, op);
  std::string text;
  llvm::raw_string_ostream os(text);
  call.kernel->print(os, OpPrintingFlags().useLocalScope().assumeVerified());
  std::string &name = names[text];
  if (name.empty()) {
    unsigned suffix = 0;
    name =
        SymbolTable::generateSymbolName<16>(
            "ccv_kernel",
            [&](StringRef taken) { return getOperation().lookupSymbol(taken); },
            suffix)
            .str();
    FailureOr<std::string> object = compile(*call.kernel, name);
    if (failed(object))
      return failure();
    getOperation().getBody()->push_front(
        createExecutable(call, name, *object, target).release());
  }
  buildDispatch(b, call, name, countWorkgroups(b, op));

  // Transpositions that the dispatch has done.
  for (Operation *user : llvm::make_early_inc_range(op->getUsers()))
    user->erase();
  op.erase();
  return success();
}

void ConvertCCVToIREEPass::runOnOperation() {
  std::optional<CPUTarget> found =
      CPUTarget::getOrEmitError(cpu, getOperation());
  if (!found || failed(run(prepare(), getOperation()))) {
    signalPassFailure();
    return;
  }
  target = *found;
  names.clear();
  setDevice(getOperation(), target);
  SmallVector<StatefulOp> ops;
  getOperation().walk([&](StatefulOp op) { ops.push_back(op); });
  if (!llvm::all_of(ops,
                    [&](StatefulOp op) { return succeeded(convert(op)); }) ||
      failed(run(cleanUp(), getOperation())))
    signalPassFailure();
}
