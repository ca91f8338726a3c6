//===- Constants.cpp - Other dialects' constants --------------------------===//

#include "Constants.h"
#include "Node.h"
#include "Torch.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace ccv;
using namespace mlir;

TypedAttr ccv::findElements(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op || (getOperatorName(op) != "Constant" &&
              !isOpNamed(op, "torch.vtensor.literal")))
    return nullptr;
  auto elements = op->getAttrOfType<ElementsAttr>(
      isOpNamed(op, torchOperatorName) ? "torch.onnx.value" : "value");
  if (!elements)
    return nullptr;
  // torch-mlir's integers have a sign, and upstream's do not.
  Type element = elements.getElementType();
  if (element.isSignedInteger())
    element =
        IntegerType::get(op->getContext(), element.getIntOrFloatBitWidth());
  ShapedType type = elements.getShapedType().clone(element);
  if (type != tensor.getType() && type != convertTorchType(tensor.getType()))
    return nullptr;
  if (auto dense = dyn_cast<DenseElementsAttr>(elements))
    return dense.bitcast(element);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  return nullptr;
}

Attribute ccv::findTorchScalar(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (isOpNamed(op, "torch.constant.int") ||
      isOpNamed(op, "torch.constant.str"))
    return op->getAttr("value");
  return nullptr;
}

bool ccv::isForeignConstant(Operation *op) {
  return op && op->getNumResults() == 1 &&
         (isOpNamed(op, "onnx.NoValue") ||
          isOpNamed(op, "torch.constant.none") ||
          findElements(op->getResult(0)) || findTorchScalar(op->getResult(0)));
}
