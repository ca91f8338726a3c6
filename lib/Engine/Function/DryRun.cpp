//===- DryRun.cpp - Every check before the first write --------------------===//
//
// A function that updates its arguments must not do half of that and then
// refuse the call. So it starts with a dry run: a copy of itself with all that
// reads or writes data left out. What remains follows the function's loops,
// branches and calls, and computes only sizes and indices.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Index.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"

using namespace ccv;
using namespace mlir;

/// Each level of calls may double the dry run.
static constexpr size_t maxCallDepth = 8;

namespace {

/// Copies the ops whose operands are known, which is to say copied already.
class Copier {
public:
  Copier(LocBuilder &b, ModuleOp source) : b(b), symbols(source) {}

  void copy(Operation *op, IRMapping &known) {
    b.setLoc(op->getLoc());
    if (auto loop = dyn_cast<scf::ForOp>(op))
      copyLoop(loop, known);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      copyBranch(branch, known);
    else if (auto call = dyn_cast<func::CallOp>(op))
      copyCall(call, known);
    else if (!areKnown(op->getOperands(), known))
      return;
    else if (auto allocation = dyn_cast<memref::AllocOp>(op))
      copyShape(allocation, known);
    else if (canRun(op, known))
      b.clone(*op, known);
  }

  /// The buffers of the dry run that hold what they would in the real one.
  DenseSet<Value> readable;
  bool canReadConstants = false;

private:
  static bool areKnown(ValueRange values, const IRMapping &known) {
    return llvm::all_of(values,
                        [&](Value value) { return known.contains(value); });
  }

  bool isReadable(Value buffer) const {
    while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
      buffer = view.getViewSource();
    if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
      return canReadConstants &&
             symbols.lookup<memref::GlobalOp>(global.getName()).getConstant();
    return readable.contains(buffer);
  }

  bool canRun(Operation *op, const IRMapping &known) const {
    if (auto load = dyn_cast<memref::LoadOp>(op))
      return isReadable(known.lookup(load.getMemref()));
    if (auto stateful = dyn_cast<StatefulOp>(op))
      return llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
        Operand operand = stateful.identify(use);
        return !llvm::is_contained({Elements::Integers, Elements::Flags},
                                   getInfo(operand).elements) ||
               operand == Operand::CaptureCount ||
               isReadable(known.lookup(use.get()));
      });
    // These two would look at an address, or into a buffer, with no effect.
    if (isa<memref::ExtractAlignedPointerAsIndexOp, memref::ReshapeOp>(op))
      return false;
    return isa<cf::AssertOp>(op) ||
           (op->getNumRegions() == 0 && isMemoryEffectFree(op));
  }

  /// Gives a buffer that has the right sizes and no memory.
  void copyShape(memref::AllocOp op, IRMapping &known) {
    MemRefType type = op.getType();
    if (!type.getLayout().isIdentity())
      return;
    SmallVector<OpFoldResult> sizes = op.getMixedSizes(), strides(sizes.size());
    Index stride = 1;
    for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
      if (auto size = dyn_cast<Value>(sizes[dim]))
        sizes[dim] = known.lookup(size);
      strides[dim] = stride.getFoldResult(b);
      stride = stride * Index(b, sizes[dim]);
    }
    Value view = memref::ReinterpretCastOp::create(
        b, ub::PoisonOp::create(b, type.clone(ArrayRef<int64_t>())),
        b.getIndexAttr(0), sizes, strides);
    known.map(op, b.createOrFold<memref::CastOp>(type, view));
  }

  SmallVector<Value> getOrPoison(ValueRange values, const IRMapping &known) {
    return llvm::map_to_vector(values, [&](Value value) -> Value {
      return known.contains(value) ? known.lookup(value)
                                   : ub::PoisonOp::create(b, value.getType());
    });
  }

  /// Copies the body of an `scf` op, and clears the flag of each value that it
  /// yields and that is not known.
  void copyBody(Block *from, Block *to, IRMapping &known, BitVector &isKnown) {
    OpBuilder::InsertionGuard guard(b);
    to->clear();
    b.setInsertionPointToStart(to);
    for (Operation &op : from->without_terminator())
      copy(&op, known);
    ValueRange yielded = from->getTerminator()->getOperands();
    scf::YieldOp::create(b, getOrPoison(yielded, known));
    for (auto [index, value] : llvm::enumerate(yielded))
      if (!known.contains(value))
        isKnown.reset(index);
  }

  static void mapWhere(const BitVector &isKnown, ValueRange from, ValueRange to,
                       IRMapping &known) {
    for (unsigned index : isKnown.set_bits())
      known.map(from[index], to[index]);
  }

  void copyLoop(scf::ForOp op, IRMapping &known) {
    if (!areKnown({op.getLowerBound(), op.getUpperBound(), op.getStep()},
                  known))
      return;
    auto loop = scf::ForOp::create(
        b, known.lookup(op.getLowerBound()), known.lookup(op.getUpperBound()),
        known.lookup(op.getStep()), getOrPoison(op.getInitArgs(), known),
        /*bodyBuilder=*/nullptr, op.getUnsignedCmp());
    BitVector isKnown, assumed;
    for (Value init : op.getInitArgs())
      isKnown.push_back(known.contains(init));
    // What one iteration leaves unknown, the next does not know either.
    do {
      assumed = isKnown;
      op.walk([&](Operation *nested) {
        for (Value value :
             llvm::concat<Value>(nested->getResults(), getArguments(nested)))
          known.erase(value);
      });
      known.map(op.getInductionVar(), loop.getInductionVar());
      mapWhere(assumed, op.getRegionIterArgs(), loop.getRegionIterArgs(),
               known);
      copyBody(op.getBody(), loop.getBody(), known, isKnown);
    } while (assumed != isKnown);
    mapWhere(isKnown, op.getResults(), loop.getResults(), known);
  }

  static ValueRange getArguments(Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    return loop ? ValueRange(loop.getBody()->getArguments()) : ValueRange();
  }

  void copyBranch(scf::IfOp op, IRMapping &known) {
    if (!known.contains(op.getCondition()))
      return;
    auto branch = scf::IfOp::create(
        b, op.getResultTypes(), known.lookup(op.getCondition()),
        /*withElseRegion=*/op.elseBlock() != nullptr);
    BitVector isKnown(op.getNumResults(), true);
    copyBody(op.thenBlock(), branch.thenBlock(), known, isKnown);
    if (op.elseBlock())
      copyBody(op.elseBlock(), branch.elseBlock(), known, isKnown);
    mapWhere(isKnown, op.getResults(), branch.getResults(), known);
  }

  void copyCall(func::CallOp call, IRMapping &known) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callers.size() == maxCallDepth || !callers.insert(callee).second)
      return;
    auto pass = [](ValueRange from, const IRMapping &here, ValueRange to,
                   IRMapping &there) {
      for (auto [given, taken] : llvm::zip_equal(from, to))
        if (here.contains(given))
          there.map(taken, here.lookup(given));
    };
    IRMapping inside;
    pass(call.getOperands(), known, callee.getArguments(), inside);
    for (Operation &op : callee.front().without_terminator())
      copy(&op, inside);
    if (auto exit = dyn_cast<func::ReturnOp>(callee.front().getTerminator()))
      pass(exit.getOperands(), inside, call.getResults(), known);
    callers.erase(callee);
  }

  LocBuilder &b;
  SymbolTable symbols;
  DenseSet<Operation *> callers;
};

} // namespace

static bool hasCheckAfter(Operation *writer) {
  auto findCheck = [&](Operation *op) {
    bool checks = isa<cf::AssertOp, func::CallOp>(op) ||
                  (isa<StatefulOp>(op) && op != writer);
    return checks ? WalkResult::interrupt() : WalkResult::advance();
  };
  return std::any_of(
      writer->getIterator(), writer->getBlock()->end(),
      [&](Operation &op) { return op.walk(findCheck).wasInterrupted(); });
}

OwningOpRef<ModuleOp> ccv::createDryRun(func::FuncOp entry,
                                        ArrayRef<Operation *> firstWriters,
                                        bool canReadBuffers) {
  if (llvm::none_of(firstWriters, [](Operation *writer) {
        return writer && hasCheckAfter(writer);
      }))
    return nullptr;
  auto source = entry->getParentOfType<ModuleOp>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(entry.getLoc());
  auto b = LocBuilder::atBlockEnd(entry.getLoc(), module->getBody());
  auto dryRun = func::FuncOp::create(
      b, "ccv.dry_run", b.getFunctionType(entry.getArgumentTypes(), {}));
  for (auto global : source.getOps<memref::GlobalOp>())
    b.clone(*global);
  b.setInsertionPointToStart(dryRun.addEntryBlock());

  IRMapping known;
  known.map(entry.getArguments(), dryRun.getArguments());
  Copier copier(b, source);
  copier.canReadConstants = canReadBuffers;
  if (canReadBuffers)
    copier.readable.insert_range(dryRun.getArguments());
  DenseMap<Operation *, SmallVector<Value>> overwritten;
  for (auto [writer, argument] :
       llvm::zip_equal(firstWriters, dryRun.getArguments()))
    overwritten[writer].push_back(argument);
  for (Operation &op : entry.front().without_terminator()) {
    for (Value argument : overwritten.lookup(&op))
      copier.readable.erase(argument);
    copier.copy(&op, known);
  }
  func::ReturnOp::create(b);
  return module;
}

void ccv::prependDryRun(func::FuncOp entry, ModuleOp dryRun) {
  dryRun.walk([](StatefulOp op) { op.erase(); });
  auto functions = llvm::to_vector(dryRun.getOps<func::FuncOp>());
  SymbolTable own(dryRun), destination(entry->getParentOp());
  auto b = LocBuilder::atBlockBegin(entry.getLoc(), &entry.front());
  for (func::FuncOp function : functions)
    if (destination.lookup(function.getName()))
      std::ignore = own.renameToUnique(function, {&destination});
  for (func::FuncOp function : functions) {
    if (function.isPublic())
      func::CallOp::create(b, function, entry.getArguments());
    function.setPrivate();
    function->moveBefore(entry);
  }
}
