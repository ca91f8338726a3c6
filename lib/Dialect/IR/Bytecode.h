//===- Bytecode.h - Reading an op's properties ------------------*- C++ -*-===//
//
// An op writes its properties as one dictionary, so that it can gain
// attributes. Before it had any but those of version 0.1, it wrote them one by
// one.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_DIALECT_IR_BYTECODE_H
#define CCV_LIB_DIALECT_IR_BYTECODE_H

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/Encoding.h"

namespace ccv {

/// Reads what follows the activation in the older form.
template <typename Properties>
llvm::LogicalResult readListedProperties(mlir::DialectBytecodeReader &reader,
                                         Properties &properties) {
  bool areSizesLast = reader.getBytecodeVersion() >=
                      mlir::bytecode::kNativePropertiesODSSegmentSize;
  mlir::DenseI32ArrayAttr sizes;
  if (failed(reader.readOptionalAttribute(properties.dilation)) ||
      (!areSizesLast && failed(reader.readAttribute(sizes))) ||
      failed(reader.readOptionalAttribute(properties.state_update_capacity)))
    return mlir::failure();
  llvm::MutableArrayRef<int32_t> segments(properties.operandSegmentSizes);
  if (areSizesLast)
    return reader.readSparseArray(segments);
  return mlir::convertFromAttribute(segments,
                                    padSegmentSizes(sizes, segments.size()),
                                    [&] { return reader.emitError(); });
}

template <typename OpT>
llvm::LogicalResult readBytecode(mlir::DialectBytecodeReader &reader,
                                 typename OpT::Properties &properties) {
  mlir::Attribute first;
  if (failed(reader.readOptionalAttribute(first)))
    return mlir::failure();
  if constexpr (takes(OpT::getKind(), Operand::Output))
    if (!first || llvm::isa<mlir::StringAttr>(first)) {
      properties.activation = llvm::cast_if_present<mlir::StringAttr>(first);
      return readListedProperties(reader, properties);
    }
  if (!first)
    return mlir::success();
  return OpT::setPropertiesFromAttr(properties, first,
                                    [&] { return reader.emitError(); });
}

} // namespace ccv

#endif // CCV_LIB_DIALECT_IR_BYTECODE_H
