//===- BufferizableOpInterfaceImpl.h - Bufferization ------------*- C++ -*-===//

#ifndef CCV_DIALECT_TRANSFORMS_BUFFERIZABLEOPINTERFACEIMPL_H
#define CCV_DIALECT_TRANSFORMS_BUFFERIZABLEOPINTERFACEIMPL_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace ccv {

/// Lets one-shot bufferization handle the ccv ops.
void registerBufferizableOpInterfaceExternalModels(
    mlir::DialectRegistry &registry);

} // namespace ccv

#endif // CCV_DIALECT_TRANSFORMS_BUFFERIZABLEOPINTERFACEIMPL_H
