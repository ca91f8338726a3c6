//===- Registration.h - Register dialects and passes ------------*- C++ -*-===//

#ifndef CCV_PIPELINES_REGISTRATION_H
#define CCV_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace ccv {

/// Adds the ccv dialect and its external interfaces, `func` and `linalg`, and
/// the interfaces and translations of upstream's that the pipelines need.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes ccv's passes and pipelines known by their names.
void registerPasses();

} // namespace ccv

#endif // CCV_PIPELINES_REGISTRATION_H
