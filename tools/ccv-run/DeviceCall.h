//===- DeviceCall.h - The operands of a call, on a GPU ----------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_DEVICECALL_H
#define CCV_TOOLS_CCV_RUN_DEVICECALL_H

#include "CUDADevice.h"
#include "ccv/Runtime/CallChecks.h"

namespace ccv {

/// Each buffer has an allocation of its own, so that a memory checker sees an
/// access past its end.
class DeviceCall {
public:
  /// Outputs are uploaded too, since they are poisoned.
  Status upload(const Call &host);
  Status download(const Call &host) const;
  /// Fills `bytes`, which is empty, with those of all outputs.
  Status readOutputs(std::string &bytes) const;

  const Call &get() const { return call; }
  cuda::Pointer getPointer(Operand operand) const {
    return reinterpret_cast<cuda::Pointer>(call.buffers[operand]->data);
  }

private:
  Call call;
  PerOperand<DeviceMemory> memory;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_DEVICECALL_H
