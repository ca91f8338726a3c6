//===- ccv-compile.cpp - Compile kernels ahead of time --------------------===//

#include "Flags.h"
#include "Support/CommandLine.h"
#include "Support/SourceFile.h"
#include "Support/Tools.h"
#include "WriteOutputs.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"

#include "ccv/Contract/GradientScratch.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"

using namespace ccv;
using namespace llvm;

/// A CcvCall has no regions, and no way to allocate.
static bool isWholeKernel(StatefulOp op) {
  return !op.hasFusion() &&
         !lacksScratch(op.getKind(), op.getNumTaps(), op.getPresence());
}

/// Returns the function's one op, or null if compiling that would not be
/// compiling the function.
static StatefulOp findLoneOp(mlir::func::FuncOp function) {
  using namespace mlir;
  StatefulOp found;
  for (Operation &op : function.getOps()) {
    if (isa<StatefulOp>(op) && !found && isWholeKernel(cast<StatefulOp>(op)))
      found = cast<StatefulOp>(op);
    else if (!isa<func::ReturnOp, tensor::EmptyOp, tensor::DimOp,
                  tensor::CastOp>(op) &&
             !(op.hasTrait<OpTrait::ConstantLike>() &&
               op.getResult(0).getType().isIndex()))
      return nullptr;
  }
  return found;
}

/// Front ends call their function `main`, which C has another use for.
static Error rename(ArrayRef<mlir::func::FuncOp> functions, StringRef name) {
  const auto *chosen = find_if(functions, [&](mlir::func::FuncOp function) {
    return functions.size() == 1 || function.getName() == "main";
  });
  if (chosen == functions.end())
    return createStringError(
        "--name: the file has several public functions, and none is @main");
  mlir::SymbolTable symbols((*chosen)->getParentOp());
  if (symbols.lookup(name) == *chosen)
    return Error::success();
  if (symbols.lookup(name) || failed(symbols.rename(*chosen, name)))
    return createStringError("--name: the file already has a @" + name);
  return Error::success();
}

static Error addFile(SourceFile &source, const CompileFlags &flags,
                     std::vector<NamedSource> &sources) {
  if (Error error = source.read(flags.library.compile.gpu.has_value()))
    return error;
  if (!flags.name.empty())
    if (Error error = rename(source.getPublicFunctions(), flags.name))
      return error;
  for (mlir::func::FuncOp function : source.getPublicFunctions()) {
    StatefulOp op = flags.wholeFunctions ? nullptr : findLoneOp(function);
    Expected<Source> part =
        op ? Source::fromOp(op) : Source::fromFunction(function);
    if (!part)
      return part.takeError();
    sources.push_back({function.getName().str(), std::move(*part)});
  }
  return Error::success();
}

static Error run(const CompileFlags &flags, const char *command) {
  if (flags.help)
    CompileFlags::printHelp(outs());
  else if (flags.version)
    outs() << "ccv-compile " CCV_VERSION "\n";
  if (flags.help || flags.version)
    return finishOutput();

  std::optional<SourceFile> source;
  std::vector<NamedSource> sources;
  if (flags.input.empty())
    sources.push_back({flags.name, Source(flags.kernel)});
  else if (Error error = addFile(source.emplace(flags.input), flags, sources))
    return error;
  Expected<Library> library = compileAheadOfTime(sources, flags.library);
  if (!library)
    return library.takeError();
  return writeOutputs(*library, flags,
                      sys::fs::getMainExecutable(command, nullptr));
}

int ccvCompileMain(int argc, char **argv) {
  enum ExitCode : uint8_t { Done, Failed, Unusable };
  InitLLVM llvm(argc, argv);
  Expected<CompileFlags> flags =
      CompileFlags::parse(ArrayRef(argv, argc).drop_front());
  Error error = flags ? run(*flags, argv[0]) : flags.takeError();
  if (!error)
    return Done;
  printError("ccv-compile", std::move(error));
  return flags ? Failed : Unusable;
}
