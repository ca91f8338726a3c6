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
/// checks them, but for R5. For a broken rule it sets a bit of the 32-bit
/// status word, and never clears one.
constexpr uint32_t getStatusBit(Rule rule) {
  return 1U << static_cast<unsigned>(rule);
}

/// Describes the first rule that `word` reports.
Status describeStatusWord(uint32_t word);

} // namespace ccv

#endif // CCV_CONTRACT_DEVICEKERNEL_H
