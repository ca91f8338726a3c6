//===- Kernel.h - The kernel of one node ------------------------*- C++ -*-===//

#ifndef CCV_LIB_HOSTS_ONNXRUNTIME_KERNEL_H
#define CCV_LIB_HOSTS_ONNXRUNTIME_KERNEL_H

#include "Node.h"

namespace ccv::ort {

/// For a node of `op` that prepareNode has accepted. ONNX Runtime owns it.
OrtKernelImpl *createKernel(const Host &host, const Op &op,
                            const OrtKernelInfo *info);

} // namespace ccv::ort

#endif // CCV_LIB_HOSTS_ONNXRUNTIME_KERNEL_H
