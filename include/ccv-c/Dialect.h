//===- Dialect.h - ccv for users of MLIR's C API ------------------*- C -*-===//
//
// Link ccv::MLIRCAPI, which brings the core of MLIR's C API with it.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_C_DIALECT_H
#define CCV_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The dialect alone, as mlirGetDialectHandle__ccv__.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(CCV, ccv);

/// Adds the dialect, and all the interfaces that ccv's passes need.
MLIR_CAPI_EXPORTED void mlirCCVRegisterDialects(MlirDialectRegistry registry);

/// Makes ccv's passes and pipelines known to mlirParsePassPipeline.
MLIR_CAPI_EXPORTED void mlirRegisterCCVPasses(void);

#ifdef __cplusplus
}
#endif

#endif // CCV_C_DIALECT_H
