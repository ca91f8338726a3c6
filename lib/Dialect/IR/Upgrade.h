//===- Upgrade.h - Open what earlier releases stored ------------*- C++ -*-===//

#ifndef CCV_LIB_DIALECT_IR_UPGRADE_H
#define CCV_LIB_DIALECT_IR_UPGRADE_H

#include "ccv/Dialect/IR/CCVOps.h"

namespace ccv {

/// Writes the dialect's version into bytecode, and refuses a later one.
std::unique_ptr<mlir::DialectInterface>
createVersionInterface(CCVDialect &dialect);

/// Reads an op's properties from bytecode of any version, as a dictionary. That
/// is null if it has none.
llvm::LogicalResult readStoredProperties(mlir::DialectBytecodeReader &reader,
                                         OpKind kind,
                                         mlir::Attribute &dictionary);

/// Gives each operand that an earlier release lacked a size of 0. `value` is
/// the segment sizes, or a dictionary that has them. Anything else stays as it
/// is.
mlir::Attribute upgradeSegmentSizes(OpKind kind, mlir::Attribute value);

/// A commit had one optional operand and no segment sizes. If `op` is such a
/// one, this gives it those that follow from its number of operands.
void supplySegmentSizes(mlir::Operation *op);

/// Takes the text of one of the dialect's attributes. If it has fields that are
/// no more, this returns it without those.
std::optional<std::string> dropRetiredFields(llvm::StringRef text);

/// Turns the forward schedule that a gradient used to have into one of its own.
/// Anything else stays as it is.
mlir::Attribute upgradeSchedule(OpKind kind, mlir::Attribute schedule);

/// The dialect registers this in place of each op. Generic text, and bytecode
/// from before MLIR had properties, reach an op through these functions.
template <typename OpT>
struct Upgrading : OpT {
  using OpT::OpT;
  static mlir::TypeID resolveTypeID() { return mlir::TypeID::get<OpT>(); }

  static void setInherentAttr(typename OpT::Properties &properties,
                              llvm::StringRef name, mlir::Attribute value) {
    OpT::setInherentAttr(properties, name,
                         upgradeSegmentSizes(OpT::getKind(), value));
  }
  static llvm::LogicalResult setPropertiesFromAttr(
      typename OpT::Properties &properties, mlir::Attribute dictionary,
      llvm::function_ref<mlir::InFlightDiagnostic()> emitError) {
    return OpT::setPropertiesFromAttr(
        properties, upgradeSegmentSizes(OpT::getKind(), dictionary), emitError);
  }

  /// No earlier hook sees an op together with its operands.
  static mlir::OperationName::VerifyInvariantsFn getVerifyInvariantsFn() {
    return [](mlir::Operation *op) {
      supplySegmentSizes(op);
      return verifyAsUsual(llvm::cast<OpT>(op));
    };
  }

private:
  /// Op::verifyInvariants is private.
  template <template <typename> class... Traits>
  static llvm::LogicalResult verifyAsUsual(mlir::Op<OpT, Traits...> op) {
    if (failed(mlir::op_definition_impl::verifyTraits<Traits<OpT>...>(op)))
      return llvm::failure();
    return llvm::cast<OpT>(*op).verify();
  }
};

} // namespace ccv

#endif // CCV_LIB_DIALECT_IR_UPGRADE_H
