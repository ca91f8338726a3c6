//===- Node.cpp - An ONNX node, with no ONNX dialect ----------------------===//

#include "Node.h"
#include "Constants.h"
#include "Torch.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

/// What onnx-mlir adds to a node, beside the node's own attributes.
static constexpr StringLiteral bookkeeping[] = {
    "domain_name",    "function_name",       "inputs_for_infer",
    "onnx_node_name", "output_element_type", "shape_infer_pattern"};

static constexpr StringRef torchPrefix = "torch.onnx.";

bool ccv::isOpNamed(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

StringRef ccv::getString(Operation *op, StringRef name) {
  auto text = op->getAttrOfType<StringAttr>(name);
  return text ? text.getValue() : StringRef();
}

StringRef ccv::getOperatorName(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (name == customOpName)
    return getString(op, "function_name");
  if (name == torchOperatorName)
    name = getString(op, "name");
  return name.consume_front("onnx.") ? name : StringRef();
}

bool Node::isTorch() const { return isOpNamed(op, torchOperatorName); }

Type Node::convert(Type type) const {
  return isTorch() ? convertTorchType(type) : type;
}

Attribute Node::getAttribute(StringRef name) const {
  return op->getAttr(((isTorch() ? torchPrefix : StringRef()) + name).str());
}

/// torch-mlir also gives the type `none` to a value whose type the model does
/// not state. ONNX infers none for these operators, or for what follows them.
Error Node::checkTypes() const {
  for (Type type : llvm::concat<Type>(TypeRange(op->getOperands()),
                                      TypeRange(op->getResults())))
    if (!isa_and_present<TensorType, NoneType>(convert(type)))
      return explain("expected tensors, found {0}", type);
  for (auto [index, input] : llvm::enumerate(op->getOperands()))
    if (!getInputType(index) &&
        isOpNamed(input.getDefiningOp(), torchOperatorName))
      return explain("input {0} has no type: add it to the model's value_info",
                     index);
  for (OpResult result : op->getResults())
    if (!getOutputType(result.getResultNumber()) &&
        !llvm::all_of(result.getUsers(), [](Operation *user) {
          return isOpNamed(user, torchOperatorName);
        }))
      return explain("an absent result is used");
  return Error::success();
}

Error Node::checkSchema(size_t maxInputs, size_t maxOutputs,
                        ArrayRef<StringRef> attributes) const {
  if (op->getNumOperands() > maxInputs || op->getNumResults() > maxOutputs)
    return explain(
        "expected at most {0} operands and {1} results, found {2} and {3}",
        maxInputs, maxOutputs, op->getNumOperands(), op->getNumResults());
  if (Error error = checkTypes())
    return error;
  for (NamedAttribute attribute : op->getAttrs()) {
    StringRef name = attribute.getName();
    bool isOwn = isTorch() ? name.consume_front(torchPrefix)
                           : !name.contains('.') &&
                                 !llvm::is_contained(bookkeeping, name);
    if (isOwn && !llvm::is_contained(attributes, name))
      return explain("unknown attribute '{0}'", name);
  }
  return Error::success();
}

Error Node::read(StringRef name, std::string &value) const {
  Attribute given = getAttribute(name);
  if (auto text = dyn_cast_if_present<StringAttr>(given))
    value = text.getValue();
  else if (given)
    return explain("{0}: expected a string, found {1}", name, given);
  return Error::success();
}

Error Node::read(StringRef name, int64_t &value) const {
  Attribute given = getAttribute(name);
  auto number = dyn_cast_if_present<IntegerAttr>(given);
  if (number && number.getValue().isSignedIntN(64))
    value = number.getType().isInteger(1) ? number.getValue().getBoolValue()
                                          : number.getValue().getSExtValue();
  else if (given)
    return explain("{0}: expected an integer, found {1}", name, given);
  return Error::success();
}

TensorType Node::getInputType(size_t index) const {
  if (index >= op->getNumOperands())
    return nullptr;
  return dyn_cast<TensorType>(convert(op->getOperand(index).getType()));
}

TensorType Node::getOutputType(size_t index) const {
  if (index >= op->getNumResults())
    return nullptr;
  return dyn_cast<TensorType>(convert(op->getResult(index).getType()));
}

bool Node::hasOutput(size_t index) const {
  return getOutputType(index) ||
         (index < op->getNumResults() && !op->getResult(index).use_empty());
}

RankedTensorType Node::getInputType(size_t index, int64_t rank) const {
  TensorType type = getInputType(index);
  if (!type)
    return nullptr;
  return type.hasRank()
             ? cast<RankedTensorType>(type)
             : type.clone(SmallVector<int64_t>(rank, ShapedType::kDynamic));
}

Value Node::getInput(LocBuilder &b, size_t index, int64_t rank) const {
  if (!getInputType(index))
    return nullptr;
  Value input = op->getOperand(index);
  // In this form, a constant weight is packed at compile time.
  if (TypedAttr elements = findElements(input))
    return arith::ConstantOp::create(b, elements);
  if (isTorch())
    input = buildFromTorch(b, input);
  if (isa<RankedTensorType>(input.getType()))
    return input;
  return tensor::CastOp::create(b, getInputType(index, rank), input);
}

bool Node::isInputTransposed(size_t index) const {
  const int64_t lastTwo[] = {0, 2, 1};
  Operation *source = op->getOperand(index).getDefiningOp();
  if (auto transpose = dyn_cast_if_present<linalg::TransposeOp>(source))
    return transpose.getPermutation() == ArrayRef(lastTwo);
  if (!source || getOperatorName(source) != "Transpose")
    return false;
  auto order =
      dyn_cast_if_present<ArrayAttr>(Node(source).getAttribute("perm"));
  return order &&
         llvm::all_of_zip(order, lastTwo, [](Attribute dim, int64_t wanted) {
           auto number = dyn_cast<IntegerAttr>(dim);
           return number && number.getValue() == static_cast<uint64_t>(wanted);
         });
}

Error Node::checkOutputs(ArrayRef<Type> types) const {
  for (auto [index, type] : llvm::enumerate(types))
    if (Type declared = getOutputType(index);
        declared && !tensor::CastOp::areCastCompatible(type, declared))
      return explain("C11: result {0}: expected {1}, found {2}", index, type,
                     declared);
  return Error::success();
}

void Node::copyScheduleTo(Operation *imported) const {
  if (Attribute schedule = op->getAttr(CCVDialect::scheduleAttrName))
    imported->setAttr(CCVDialect::scheduleAttrName, schedule);
}

void Node::replace(PatternRewriter &rewriter, ValueRange values) const {
  LocBuilder b(getLoc(), rewriter);
  SmallVector<Value> results(op->getNumResults());
  for (auto [index, result] : llvm::enumerate(results)) {
    if (!hasOutput(index))
      continue;
    result = values[index];
    Type type = getOutputType(index);
    if (type && type != result.getType())
      result = tensor::CastOp::create(b, type, result);
    if (isTorch())
      result = buildToTorch(b, result,
                            type ? op->getResult(index).getType() : Type());
  }

  SetVector<Operation *> constants;
  for (Value input : op->getOperands())
    if (isForeignConstant(input.getDefiningOp()))
      constants.insert(input.getDefiningOp());
  rewriter.replaceOp(op, results);
  for (Operation *constant : constants)
    if (constant->use_empty())
      rewriter.eraseOp(constant);
}
