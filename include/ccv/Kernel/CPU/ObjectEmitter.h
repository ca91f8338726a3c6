//===- ObjectEmitter.h - From LLVM IR to machine code -----------*- C++ -*-===//

#ifndef CCV_KERNEL_CPU_OBJECTEMITTER_H
#define CCV_KERNEL_CPU_OBJECTEMITTER_H

#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace ccv {

/// Marks a function whose loops are still scalar, for LLVM to vectorize.
inline constexpr llvm::StringLiteral vectorizeAttrName = "ccv-vectorize";

/// Optimizes `module`, and returns it as an object file or as assembly. Unless
/// `maxFrameBytes` is 0, it fails if a function would take more stack.
llvm::Expected<std::string> emitMachineCode(llvm::Module &module,
                                            llvm::TargetMachine &machine,
                                            llvm::CodeGenFileType fileType,
                                            unsigned maxFrameBytes = 0);

/// Fails if `object` needs any library but ccv's runtime.
llvm::Error checkSelfContained(llvm::StringRef object);

} // namespace ccv

#endif // CCV_KERNEL_CPU_OBJECTEMITTER_H
