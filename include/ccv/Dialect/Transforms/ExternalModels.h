//===- ExternalModels.h - Upstream's interfaces -----------------*- C++ -*-===//

#ifndef CCV_DIALECT_TRANSFORMS_EXTERNALMODELS_H
#define CCV_DIALECT_TRANSFORMS_EXTERNALMODELS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace ccv {

/// Lets one-shot bufferization handle the ccv ops.
void registerBufferizableOpInterfaceExternalModels(
    mlir::DialectRegistry &registry);

/// Lets `generate-runtime-verification` check their sizes and the R rules.
void registerRuntimeVerifiableOpInterfaceExternalModels(
    mlir::DialectRegistry &registry);

/// Lets them be tiled and fused along their channels.
void registerTilingInterfaceExternalModels(mlir::DialectRegistry &registry);

} // namespace ccv

#endif // CCV_DIALECT_TRANSFORMS_EXTERNALMODELS_H
