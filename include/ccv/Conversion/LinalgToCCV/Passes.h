//===- Passes.h - Raising ---------------------------------------*- C++ -*-===//

#ifndef CCV_CONVERSION_LINALGTOCCV_PASSES_H
#define CCV_CONVERSION_LINALGTOCCV_PASSES_H

#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Conversion/LinalgToCCV/Passes.h.inc"

} // namespace ccv

#endif // CCV_CONVERSION_LINALGTOCCV_PASSES_H
