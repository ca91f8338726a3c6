//===- OutlineWorkItems.cpp - Work items as functions ---------------------===//
//
// Upstream's routes to threads do not fit a kernel that runs inside someone
// else's process: `async` allocates on each call, and a second OpenMP runtime
// beside the host's stalls both. So the threads are left to one runtime call.
//
//===----------------------------------------------------------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Index.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace ccv {
#define GEN_PASS_DEF_OUTLINEWORKITEMSPASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Declared in ccv/Runtime/Executor.h.
static constexpr StringLiteral parallelForName = "ccvParallelFor";

namespace {

/// Turns a kernel's `scf.forall` into a function `(closure, item)`, where the
/// closure is a struct of the values that the loop captured.
class Outliner {
public:
  Outliner(scf::ForallOp loop, FunctionOpInterface parent, SymbolTable &symbols)
      : b(loop.getLoc(), loop), loop(loop), parent(parent), symbols(symbols),
        pointerType(LLVM::LLVMPointerType::get(b.getContext())) {}

  LogicalResult outline(bool parallel) {
    SetVector<Value> used;
    getUsedValuesDefinedAbove(loop.getRegion(), used);
    for (Value value : used)
      (matchPattern(value, m_Constant()) ? constants : captures)
          .push_back(value);
    SmallVector<Type> fields;
    if (failed(LLVMTypeConverter(b.getContext())
                   .convertTypes(ValueRange(captures).getTypes(), fields)))
      return loop.emitOpError("captures a value that has no LLVM type");
    closureType = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);

    func::FuncOp worker = createWorker();
    b.setInsertionPoint(loop);
    Value closure = packClosure();
    Index numItems(b, loop.getMixedUpperBound().front());
    if (parallel)
      callRuntime(worker, closure, numItems.getValue(b));
    else
      buildFor(b, 0, numItems, 1, [&](Index item) {
        func::CallOp::create(b, worker, ValueRange{closure, item.getValue(b)});
      });
    loop.erase();
    return success();
  }

private:
  Value castTo(Type type, Value value) {
    return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  }

  func::FuncOp insertFunction(const Twine &name, TypeRange arguments) {
    auto function = func::FuncOp::create(b.getLoc(), name.str(),
                                         b.getFunctionType(arguments, {}));
    function.setPrivate();
    symbols.insert(function, parent->getIterator());
    return function;
  }

  func::FuncOp createWorker() {
    func::FuncOp worker = insertFunction(parent.getName() + "_work_item",
                                         {pointerType, b.getIndexType()});
    worker->setAttr(CCVDialect::kernelAttrName,
                    loop->getAttr(CCVDialect::kernelAttrName));
    worker->setAttr(
        "llvm.linkage",
        LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
    b.setInsertionPointToStart(worker.addEntryBlock());

    Block *body = loop.getBody();
    loop.getInductionVar(0).replaceAllUsesWith(worker.getArgument(1));
    Value closure = LLVM::LoadOp::create(b, closureType, worker.getArgument(0));
    for (auto [field, captured] : llvm::enumerate(captures)) {
      Value unpacked = LLVM::ExtractValueOp::create(b, closure, field);
      replaceAllUsesInRegionWith(captured, castTo(captured.getType(), unpacked),
                                 loop.getRegion());
    }
    for (Value constant : constants)
      replaceAllUsesInRegionWith(
          constant, b.clone(*constant.getDefiningOp())->getResult(0),
          loop.getRegion());

    body->getTerminator()->erase();
    Block *entry = &worker.front();
    entry->getOperations().splice(entry->end(), body->getOperations());
    func::ReturnOp::create(b);
    return worker;
  }

  Value packClosure() {
    Value closure = LLVM::PoisonOp::create(b, closureType);
    for (auto [field, type, captured] :
         llvm::enumerate(closureType.getBody(), captures))
      closure = LLVM::InsertValueOp::create(b, closure, castTo(type, captured),
                                            field);

    // Anywhere but in the entry block, the stack would grow inside a loop.
    auto entry = LocBuilder::atBlockBegin(b.getLoc(), &parent.front());
    Value one = LLVM::ConstantOp::create(entry, b.getI64Type(), 1);
    Value slot = LLVM::AllocaOp::create(entry, pointerType, closureType, one);
    LLVM::StoreOp::create(b, closure, slot);
    return slot;
  }

  void callRuntime(func::FuncOp worker, Value closure, Value numItems) {
    Value function = func::ConstantOp::create(b, worker.getFunctionType(),
                                              worker.getSymName());
    SmallVector<Value> arguments = {function, closure, numItems};
    if (!symbols.lookup(parallelForName))
      insertFunction(parallelForName, ValueRange(arguments).getTypes());
    func::CallOp::create(b, parallelForName, TypeRange(), arguments);
  }

  LocBuilder b;
  scf::ForallOp loop;
  FunctionOpInterface parent;
  SymbolTable &symbols;
  Type pointerType;
  LLVM::LLVMStructType closureType;
  /// What the loop uses from outside. Constants are cloned instead of captured.
  SmallVector<Value> captures, constants;
};

struct OutlineWorkItemsPass
    : ccv::impl::OutlineWorkItemsPassBase<OutlineWorkItemsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<scf::ForallOp> loops;
    getOperation().walk([&](scf::ForallOp loop) {
      if (loop->hasAttr(CCVDialect::kernelAttrName))
        loops.push_back(loop);
    });
    SymbolTableCollection tables;
    for (scf::ForallOp loop : loops)
      if (failed(outline(loop, tables))) {
        signalPassFailure();
        return;
      }
  }

  LogicalResult outline(scf::ForallOp loop, SymbolTableCollection &tables) {
    auto parent = loop->getParentOfType<FunctionOpInterface>();
    if (!parent || !isa<ModuleOp>(parent->getParentOp()))
      return loop.emitOpError("must be in a function of a module");
    if (loop.getRank() != 1 || !loop.isNormalized() || loop.getNumResults() > 0)
      return loop.emitOpError("must be a plain loop over work items");
    return Outliner(loop, parent, tables.getSymbolTable(parent->getParentOp()))
        .outline(parallel);
  }
};

} // namespace
