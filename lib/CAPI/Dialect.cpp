//===- Dialect.cpp - ccv for users of MLIR's C API ------------------------===//

#include "ccv-c/Dialect.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Pipelines/Registration.h"

#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(CCV, ccv, ccv::CCVDialect)

void mlirCCVRegisterDialects(MlirDialectRegistry registry) {
  ccv::registerDialects(*unwrap(registry));
}

void mlirRegisterCCVPasses() { ccv::registerPasses(); }
