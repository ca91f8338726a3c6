//===- Claim.h - Which nodes the provider takes -----------------*- C++ -*-===//

#ifndef CCV_LIB_HOSTS_ONNXRUNTIME_CLAIM_H
#define CCV_LIB_HOSTS_ONNXRUNTIME_CLAIM_H

#include "Node.h"

namespace ccv::ort {

/// Compiles the kernels of `source`, a node of `op`, if its model gives K. The
/// status is ORT_INVALID_ARGUMENT for a node that ccv cannot run.
OrtStatus *prepareNode(const Host &host, const Op &op, const OrtNode *source);

} // namespace ccv::ort

#endif // CCV_LIB_HOSTS_ONNXRUNTIME_CLAIM_H
