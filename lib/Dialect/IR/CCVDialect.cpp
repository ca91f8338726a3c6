//===- CCVDialect.cpp - The ccv dialect and its attributes ----------------===//

#include "ccv/Dialect/IR/CCVDialect.h"

#include "Upgrade.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace ccv;
using namespace mlir;

#include "ccv/Dialect/IR/CCVDialect.cpp.inc"

/// A schedule's field must be a multiple of `step` from `least` to `most`.
static LogicalResult verifyField(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef name, int64_t value, int64_t least,
                                 int64_t most, int64_t step) {
  if (value < least || value > most)
    return emitError() << name << ": expected " << least << " to " << most
                       << ", found " << value;
  if (value % step != 0)
    return emitError() << name << ": expected a multiple of " << step
                       << ", found " << value;
  return success();
}

#define GET_ATTRDEF_CLASSES
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"

namespace {

/// The ops mean the same wherever they stand.
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void CCVDialect::initialize() {
  addInterfaces<Inliner>();
  addInterface(createVersionInterface(*this));
  addOperations<Upgrading<VarlenCausalConvOp>, Upgrading<PooledCausalConvOp>,
                Upgrading<CommitStateOp>, Upgrading<VarlenCausalConvGradOp>,
                YieldOp>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ccv/Dialect/IR/CCVAttrs.cpp.inc"
      >();
}

Attribute CCVDialect::parseAttribute(DialectAsmParser &parser,
                                     Type type) const {
  if (std::optional<std::string> text =
          dropRetiredFields(parser.getFullSymbolSpec()))
    return mlir::parseAttribute("#ccv." + *text, getContext());
  SMLoc loc = parser.getCurrentLocation();
  StringRef mnemonic;
  Attribute parsed;
  if (!generatedAttributeParser(parser, &mnemonic, type, parsed).has_value())
    parser.emitError(loc, "unknown attribute '#ccv.") << mnemonic << "'";
  return parsed;
}

void CCVDialect::printAttribute(Attribute attribute,
                                DialectAsmPrinter &printer) const {
  std::ignore = generatedAttributePrinter(attribute, printer);
}

static InFlightDiagnostic refuseUnknown(Operation *op, NamedAttribute given) {
  return op->emitError("unknown attribute '")
         << given.getName().getValue() << "'";
}

LogicalResult CCVDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (llvm::is_contained({kernelAttrName, alignmentAttrName, maskedAttrName,
                          streamedAttrName, shortNaNAttrName},
                         name))
    return success();
  if (name != scheduleAttrName)
    return refuseUnknown(op, attribute)
           << "; did you mean '" << scheduleAttrName << "'?";
  if (!isa<CPUScheduleAttr, CUDAScheduleAttr, CPUGradientScheduleAttr,
           CUDAGradientScheduleAttr>(attribute.getValue()))
    return op->emitError(name)
           << ": expected a #ccv.cpu_schedule or a #ccv.cuda_schedule, found "
           << attribute.getValue();
  // The importer hands a node's schedule on.
  if (!isa<StatefulOp>(op) && op->getName().getDialectNamespace() != "onnx" &&
      op->getName().getStringRef() != "torch.operator")
    return op->emitError(name) << ": expected a ccv op or an ONNX node, found '"
                               << op->getName() << "'";
  return success();
}

LogicalResult CCVDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned,
                                                   NamedAttribute attribute) {
  return refuseUnknown(op, attribute) << " on an argument";
}

LogicalResult
CCVDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                        NamedAttribute attribute) {
  return refuseUnknown(op, attribute) << " on a result";
}
