//===- Target.h - What a CPU offers -----------------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CPU_TARGET_H
#define CCV_KERNEL_CPU_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <optional>
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlir {
class Operation;
} // namespace mlir

namespace ccv {

/// The stack that a work item's rows may take. This leaves room within the 128
/// KiB that callers are told to have.
inline constexpr int64_t defaultScratchKiB = 113;

/// A processor, and the facts about it that code generation depends on.
struct CPUTarget {
  /// Looks up one of LLVM's x86-64 or AArch64 processors, or "native".
  static llvm::Expected<CPUTarget> get(llvm::StringRef name);
  /// The same for a pass, which reports failure as an error on `op`.
  static std::optional<CPUTarget> getOrEmitError(llvm::StringRef name,
                                                 mlir::Operation *op);

  /// Fails if this machine lacks an instruction that the code could use.
  llvm::Error checkRunsOnHost() const;

  /// Returns LLVM's names for the extensions that it has and code could use.
  llvm::SmallVector<llvm::StringRef> listInstructionSets() const;

  /// Returns "aarch64", or the level of x86-64 that has the same vectors.
  llvm::StringRef getLevelName() const;

  /// Creates a machine that emits position-independent code.
  std::unique_ptr<llvm::TargetMachine> createTargetMachine() const;

  std::string triple;
  std::string name;
  /// Differences from the named processor, as in "+avx2,-avx512f".
  std::string features;

  int64_t vectorBits = 128;
  bool hasAVX512 = false;
  /// Whether one core writes memory faster past the caches. Only Zen is known
  /// to.
  bool streamsWell = false;
  bool hasFMA = true;
  bool hasF16Conversion = true;
};

} // namespace ccv

#endif // CCV_KERNEL_CPU_TARGET_H
