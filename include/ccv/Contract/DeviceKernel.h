//===- DeviceKernel.h - What a GPU kernel and its launcher agree on -------===//

#ifndef CCV_CONTRACT_DEVICEKERNEL_H
#define CCV_CONTRACT_DEVICEKERNEL_H

#include "ccv/Contract/Constraints.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace ccv {

/// The architectures that kernels are generated for, as in sm_90. PTX for one
/// also runs on all later GPUs.
inline constexpr std::array cudaArchitectures = {80, 90, 100, 120};

/// Sets `number` to the 90 of "sm_90", if that is one of the above.
Status parseCUDAArchitecture(std::string_view name, int &number);

/// The names in a kernel's module.
inline constexpr const char *deviceKernelName = "ccv_kernel";
inline constexpr const char *deviceStatusName = "ccv_status";

/// The host may not read a call's offsets, slots and counts, so the kernel
/// checks them. A fault is the number of a Rule that it finds broken, or this.
inline constexpr unsigned failedAssertion = 15;
inline constexpr unsigned numFaults = failedAssertion + 1;

/// A kernel reports a fault twice. It sets that bit of its module's status
/// word. And unless its last parameter is null, that points to a mailbox, which
/// has a 32-bit word for each fault: it stores 1 there, or this for an
/// assertion. It clears neither.
uint32_t hashText(std::string_view message);

} // namespace ccv

#endif // CCV_CONTRACT_DEVICEKERNEL_H
