//===- Target.cpp - What a CPU offers -------------------------------------===//

#include "ccv/Kernel/CPU/Target.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Config/Targets.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace ccv;
using namespace llvm;

/// Returns null if LLVM was built without a back end for `triple`.
static const Target *lookUpBackEnd(const Triple &triple) {
  [[maybe_unused]] static const bool initialized = [] {
#if LLVM_HAS_X86_TARGET
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
#endif
#if LLVM_HAS_AARCH64_TARGET
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
#endif
    return true;
  }();
  std::string error;
  return TargetRegistry::lookupTarget(triple, error);
}

static std::unique_ptr<MCSubtargetInfo>
createSubtarget(const Triple &triple, StringRef name, StringRef features) {
  return std::unique_ptr<MCSubtargetInfo>(
      lookUpBackEnd(triple)->createMCSubtargetInfo(triple, name, features));
}

/// Returns the 64-bit triple that has a processor called `name`.
static std::optional<Triple> findTriple(StringRef name) {
  for (const Triple &triple :
       {Triple(sys::getProcessTriple()), Triple("x86_64-unknown-linux-gnu"),
        Triple("aarch64-unknown-linux-gnu")}) {
    if (!(triple.isX86_64() || triple.isAArch64()) || !lookUpBackEnd(triple) ||
        !createSubtarget(triple, "", "")->isCPUStringValid(name))
      continue;
    // LLVM aborts when asked for 64-bit code for a 32-bit processor.
    if (!triple.isX86() ||
        createSubtarget(triple, name, "")->checkFeatures("+64bit"))
      return triple;
  }
  return std::nullopt;
}

/// Asking the processor is slow in a virtual machine, so ask once.
static const CPUTarget &getHost() {
  static const CPUTarget host = [] {
    StringMap<bool> found = sys::getHostCPUFeatures();
    SmallVector<StringRef> names(found.keys());
    sort(names);
    SubtargetFeatures features;
    for (StringRef name : names)
      features.AddFeature(name, found.lookup(name));
    return CPUTarget{sys::getProcessTriple(), sys::getHostCPUName().str(),
                     features.getString()};
  }();
  return host;
}

Expected<CPUTarget> CPUTarget::get(StringRef name) {
  CPUTarget target = name == "native" ? getHost() : CPUTarget{"", name.str()};
  std::optional<Triple> triple = findTriple(target.name);
  if (!triple)
    return createStringError("unknown CPU '" + target.name +
                             "': expected 'native', or one of LLVM's x86-64 or "
                             "AArch64 processors, such as 'x86-64-v3'");
  target.triple = triple->str();
  if (triple->isX86()) {
    auto subtarget = createSubtarget(*triple, target.name, target.features);
    target.hasAVX512 = subtarget->checkFeatures("+avx512bw,+avx512dq");
    if (target.hasAVX512)
      target.vectorBits = 512;
    else if (subtarget->checkFeatures("+avx2"))
      target.vectorBits = 256;
    target.streamsWell = StringRef(target.name).starts_with("znver");
    target.hasFMA = subtarget->checkFeatures("+fma");
    target.hasF16Conversion = subtarget->checkFeatures("+f16c");
    // LLVM picks its shuffles, which stall a loop of AVX for a hundred cycles.
    if (subtarget->checkFeatures("+sse4a,+avx")) {
      SubtargetFeatures features(target.features);
      features.AddFeature("sse4a", /*Enable=*/false);
      target.features = features.getString();
    }
  }
  return target;
}

std::optional<CPUTarget> CPUTarget::getOrEmitError(StringRef name,
                                                   mlir::Operation *op) {
  Expected<CPUTarget> target = get(name);
  if (target)
    return std::move(*target);
  mlir::emitError(op->getLoc(), toString(target.takeError()));
  return std::nullopt;
}

/// Virtual machines hide many features of a processor that no kernel needs.
static bool affectsKernels(StringRef feature) {
  constexpr std::array prefixes = {
      "sse",     "ssse", "avx",  "fma",      "f16c",   "xop",  "gfni",
      "bmi",     "tbm",  "ndd",  "egpr",     "ccmp",   "sve",  "neon",
      "dotprod", "i8mm", "bf16", "fullfp16", "popcnt", "lzcnt"};
  return any_of(prefixes,
                [&](StringRef prefix) { return feature.starts_with(prefix); });
}

SmallVector<StringRef> CPUTarget::listInstructionSets() const {
  auto subtarget = createSubtarget(Triple(triple), name, features);
  SmallVector<StringRef> names;
  for (const SubtargetFeatureKV &feature : subtarget->getAllProcessorFeatures())
    if (affectsKernels(feature.Key) && subtarget->hasFeature(feature.Value))
      names.push_back(feature.Key);
  return names;
}

Error CPUTarget::checkRunsOnHost() const {
  const CPUTarget &host = getHost();
  if (triple != host.triple)
    return createStringError("code for '" + name + "' is " + triple +
                             ", and this machine is " + host.triple);
  for (StringRef feature : listInstructionSets())
    if (is_contained(split(host.features, ','), ("-" + feature).str()))
      return createStringError("code for '" + name + "' needs " + feature +
                               ", which this machine lacks");
  return Error::success();
}

std::unique_ptr<TargetMachine> CPUTarget::createTargetMachine() const {
  Triple parsed(triple);
  return std::unique_ptr<TargetMachine>(
      lookUpBackEnd(parsed)->createTargetMachine(parsed, name, features,
                                                 TargetOptions(), Reloc::PIC_));
}

StringRef CPUTarget::getLevelName() const {
  if (Triple(triple).isAArch64())
    return "aarch64";
  if (hasAVX512)
    return "x86-64-v4";
  return vectorBits == 256 && hasFMA ? "x86-64-v3" : "x86-64";
}
