//===- Constants.cpp - The elements of a constant -------------------------===//

#include "ccv/Emit/Constants.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

DenseElementsAttr ccv::getDenseElements(ElementsAttr value) {
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value);
  if (!resource)
    return dyn_cast_if_present<DenseElementsAttr>(value);
  // A file may have had its resources elided.
  bool isSplat = false;
  if (!DenseElementsAttr::isValidRawBuffer(resource.getType(),
                                           resource.getData(), isSplat))
    return nullptr;
  return DenseElementsAttr::getFromRawBuffer(resource.getType(),
                                             resource.getData());
}
