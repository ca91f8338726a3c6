//===- ShareKernels.cpp - One function for equal ops ----------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Outline.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace ccv {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static constexpr int64_t dynamic = ShapedType::kDynamic;

static MemRefType withStrides(MemRefType type, ArrayRef<int64_t> shape,
                              ArrayRef<int64_t> strides, int64_t offset) {
  return MemRefType::Builder(type).setShape(shape).setLayout(
      StridedLayoutAttr::get(type.getContext(), offset, strides));
}

/// Keeps what a kernel is specialized on: K, U and W, and the strides that make
/// an operand packed or transposed.
static Type getSpecializedType(StatefulOp op, OpOperand &use) {
  auto type = dyn_cast<MemRefType>(use.get().getType());
  if (!type)
    return use.get().getType();
  SmallVector<int64_t> shape(type.getShape());
  for (auto [size, dim] : llvm::zip(shape, op.getDims(use)))
    if (!isSpecialized(dim))
      size = dynamic;
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  for (int64_t &stride : strides)
    if (stride != 1 && stride != shape.back())
      stride = dynamic;
  return withStrides(type, shape, strides, dynamic);
}

/// Returns the type that says all that is true of both.
static Type join(Type first, Type second) {
  if (first == second)
    return first;
  auto one = cast<MemRefType>(first), other = cast<MemRefType>(second);
  auto joinEach = [](ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
    SmallVector<int64_t> joined;
    for (auto [left, right] : llvm::zip_equal(lhs, rhs))
      joined.push_back(left == right ? left : dynamic);
    return joined;
  };
  SmallVector<int64_t> shape = joinEach(one.getShape(), other.getShape());
  if (one.getLayout().isIdentity() && other.getLayout().isIdentity())
    return one.clone(shape);
  auto [strides, offset] = one.getStridesAndOffset();
  auto [otherStrides, otherOffset] = other.getStridesAndOffset();
  return withStrides(one, shape, joinEach(strides, otherStrides),
                     offset == otherOffset ? offset : dynamic);
}

/// Returns a function that is in no module yet.
static func::FuncOp createFunction(Operation *op, TypeRange types) {
  OpBuilder b(op->getContext());
  auto function = func::FuncOp::create(
      op->getLoc(), ("shared_" + op->getName().stripDialect()).str(),
      b.getFunctionType(types, {}));
  function.setPrivate();
  function->setAttr(
      "llvm.linkage",
      LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
  b.setInsertionPointToStart(function.addEntryBlock());
  cloneWithInputs(b, op, function.getArguments());
  func::ReturnOp::create(b, op->getLoc());
  return function;
}

/// Returns text that is equal for ops that one function can serve.
static std::string getKey(Operation *op) {
  std::string key;
  llvm::raw_string_ostream os(key);
  auto stateful = dyn_cast<StatefulOp>(op);
  if (!stateful) {
    OwningOpRef function = createFunction(op, ValueRange(getInputs(op)));
    function->print(os, OpPrintingFlags().useLocalScope().assumeVerified());
    return key;
  }
  Attributes attributes = stateful.getContractAttributes();
  os << op->getName() << op->getAttr(CCVDialect::scheduleAttrName);
  for (AttrKind attr : allAttrKinds)
    os << ' ' << attributes.get(attr);
  for (OpOperand &use : op->getOpOperands())
    os << getName(stateful.identify(use)) << getSpecializedType(stateful, use);
  for (Region &region : op->getRegions()) {
    os << '{';
    for (Operation &nested : region.getOps())
      nested.print(os, OpPrintingFlags().useLocalScope().assumeVerified());
  }
  return key;
}

static void share(ArrayRef<Operation *> ops, SymbolTable &symbols) {
  SmallVector<Type> types(ValueRange(getInputs(ops.front())).getTypes());
  for (Operation *op : ops)
    for (auto [type, own] : llvm::zip(types, op->getOperandTypes()))
      type = join(type, own);
  func::FuncOp function = createFunction(ops.front(), types);
  symbols.insert(function,
                 ops.front()->getParentOfType<func::FuncOp>()->getIterator());

  for (Operation *op : ops) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    SmallVector<Value> inputs = getInputs(op);
    for (auto [input, type] : llvm::zip_equal(inputs, types))
      if (input.getType() != type)
        input = memref::CastOp::create(b, type, input);
    func::CallOp::create(b, function, inputs);
    op->erase();
  }
}

namespace {

struct ShareKernelsPass : ccv::impl::ShareKernelsPassBase<ShareKernelsPass> {
  void runOnOperation() override {
    llvm::MapVector<Operation *, SmallVector<Operation *>> opsByModule;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<StatefulOp, linalg::LinalgOp>(op))
        return WalkResult::advance();
      if (op->getNumResults() == 0 && isHostCode(op))
        opsByModule[op->getParentOfType<ModuleOp>()].push_back(op);
      return WalkResult::skip();
    });

    for (auto &[module, ops] : opsByModule) {
      llvm::MapVector<Attribute, SmallVector<Operation *>> groups;
      for (Operation *op : ops)
        groups[StringAttr::get(&getContext(), getKey(op))].push_back(op);
      SymbolTable symbols(module);
      for (ArrayRef<Operation *> group : llvm::make_second_range(groups))
        if (group.size() > 1)
          share(group, symbols);
    }
  }
};

} // namespace
