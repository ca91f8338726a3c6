//===- Describe.cpp - What a whole function takes -------------------------===//

#include "Steps.h"

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

std::string ccv::nameArgument(BlockArgument argument) {
  std::string name = "argument " + std::to_string(argument.getArgNumber());
  if (auto named = dyn_cast<NameLoc>(argument.getLoc()))
    name += " (%" + named.getName().str() + ")";
  return name;
}

static int32_t convertElementType(Type type) {
  Builder b(type.getContext());
  const std::pair<Type, int32_t> known[] = {
      {b.getF32Type(), CcvF32},   {b.getF16Type(), CcvF16},
      {b.getBF16Type(), CcvBF16}, {b.getF64Type(), CcvF64},
      {b.getI1Type(), CcvBool},   {b.getI8Type(), CcvI8},
      {b.getI16Type(), CcvI16},   {b.getI32Type(), CcvI32},
      {b.getI64Type(), CcvI64},   {b.getIndexType(), CcvI64}};
  for (auto [candidate, number] : known)
    if (type == candidate)
      return number;
  return CcvAbsent;
}

/// Returns what is wrong with `type`, or nothing.
static StringRef describe(Type type, bool isResult, Parameter &parameter) {
  parameter.type = convertElementType(getElementTypeOrSelf(type));
  if (parameter.type == CcvAbsent)
    return "elements of f16, bf16, f32, f64, i1, i8, i16, i32, i64 or index";
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped) {
    parameter.kind = Parameter::Kind::Scalar;
    return {};
  }
  if (!isa<RankedTensorType, MemRefType>(type) || shaped.getRank() > CcvMaxRank)
    return "a tensor or memref of a known rank, up to 8";
  parameter.shape = shaped.getShape();
  auto memref = dyn_cast<MemRefType>(type);
  parameter.kind = memref ? Parameter::Kind::MemRef : Parameter::Kind::Tensor;
  if (!memref || memref.getLayout().isIdentity())
    return {};
  if (isResult || !memref.isStrided())
    return isResult ? "the identity layout" : "a strided layout";
  auto [strides, offset] = memref.getStridesAndOffset();
  parameter.strides.assign(strides.begin(), strides.end());
  parameter.offset = ShapedType::isStatic(offset) ? offset : 0;
  return {};
}

llvm::Expected<Signature> ccv::describeFunction(func::FuncOp function) {
  Signature signature;
  bool isCallable = true;
  auto add = [&](Type type, std::string name, bool isResult) {
    Parameter &parameter =
        (isResult ? signature.results : signature.arguments).emplace_back();
    parameter.name = std::move(name);
    StringRef expected = describe(type, isResult, parameter);
    if (!expected.empty())
      emitError(function.getLoc(), parameter.name)
          << ": expected " << expected << ", found " << type;
    isCallable &= expected.empty();
  };
  for (BlockArgument argument : function.getArguments())
    add(argument.getType(), nameArgument(argument), /*isResult=*/false);
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    add(type, "result " + std::to_string(index), /*isResult=*/true);
  if (!isCallable)
    return llvm::createStringError("cannot call @" + function.getName());
  return signature;
}

static bool mayWrite(OpOperand &use, const BufferViewFlowAnalysis &views,
                     DenseSet<Value> &seen) {
  auto call = dyn_cast<func::CallOp>(use.getOwner());
  if (!call)
    return isa<BaseMemRefType>(use.get().getType()) &&
           hasEffect<MemoryEffects::Write>(use.getOwner(), use.get());
  Value parameter = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                        call, call.getCalleeAttr())
                        .getArgument(use.getOperandNumber());
  if (!seen.insert(parameter).second)
    return false;
  for (Value view : views.resolve(parameter))
    for (OpOperand &inner : view.getUses())
      if (mayWrite(inner, views, seen))
        return true;
  return false;
}

static Operation *findFirstWriter(BlockArgument argument,
                                  const BufferViewFlowAnalysis &views) {
  Block *entry = argument.getOwner();
  Operation *first = nullptr;
  for (Value view : views.resolve(argument))
    for (OpOperand &use : view.getUses()) {
      // The entry block's end stands for all later blocks.
      Operation *user = entry->findAncestorOpInBlock(*use.getOwner());
      user = user ? user : entry->getTerminator();
      DenseSet<Value> seen;
      if ((!first || user->isBeforeInBlock(first)) &&
          mayWrite(use, views, seen))
        first = user;
    }
  return first;
}

SmallVector<Operation *> ccv::findWrittenArguments(func::FuncOp function,
                                                   Signature &signature) {
  BufferViewFlowAnalysis views(function->getParentOp());
  SmallVector<Operation *> firstWriters;
  for (auto [argument, parameter] :
       llvm::zip_equal(function.getArguments(), signature.arguments)) {
    // The analysis cannot see that bufferization has kept a tensor as it is.
    auto writable = function.getArgAttrOfType<BoolAttr>(
        argument.getArgNumber(), "bufferization.writable");
    bool isMemRef = parameter.kind == Parameter::Kind::MemRef;
    bool isWritable = isMemRef || (writable && writable.getValue());
    firstWriters.push_back(isWritable ? findFirstWriter(argument, views)
                                      : nullptr);
    parameter.isWritten =
        isMemRef ? firstWriters.back() != nullptr : isWritable;
  }
  return firstWriters;
}
