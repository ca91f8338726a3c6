//===- SourceFile.cpp - A user's .mlir file -------------------------------===//

#include "SourceFile.h"
#include "Files.h"
#include "Nesting.h"
#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Pipelines/Registration.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace ccv;
using namespace mlir;

static DialectRegistry createRegistry() {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerDialects(registry);
  registerOpaqueOnnxDialect(registry);
  registerOpaqueTorchDialects(registry);
  return registry;
}

SourceFile::SourceFile(StringRef path)
    : path(path), context(createRegistry(), MLIRContext::Threading::DISABLED),
      sources(std::make_shared<llvm::SourceMgr>()),
      handler(*sources, &context) {
  context.printOpOnDiagnostic(false);
}

/// One file may be compiled for both targets, but an op has one schedule.
static void dropForeignSchedule(StatefulOp op, bool forCUDA) {
  Attribute schedule = op->getAttr(CCVDialect::scheduleAttrName);
  if (!schedule ||
      isa<CUDAScheduleAttr, CUDAGradientScheduleAttr>(schedule) == forCUDA)
    return;
  op.emitWarning("this schedule is for another target, so it is not used");
  op->removeAttr(CCVDialect::scheduleAttrName);
}

/// The parser keeps only where each name stood.
void SourceFile::nameArguments(func::FuncOp function) const {
  for (BlockArgument argument : function.getArguments()) {
    auto place = dyn_cast<FileLineColLoc>(argument.getLoc());
    const llvm::MemoryBuffer *text = sources->getMemoryBuffer(1);
    if (!place || place.getFilename() != text->getBufferIdentifier())
      continue;
    const char *start =
        sources->FindLocForLineAndColumn(1, place.getLine(), place.getColumn())
            .getPointer();
    if (!start || *start != '%')
      continue;
    StringRef name = StringRef(start + 1, text->getBufferEnd() - start - 1)
                         .take_while([](char letter) {
                           return llvm::isAlnum(letter) ||
                                  StringRef("$._-").contains(letter);
                         });
    argument.setLoc(
        NameLoc::get(StringAttr::get(place.getContext(), name), place));
  }
}

llvm::Error SourceFile::read(bool forCUDA) {
  if (llvm::Error error = checkNotLFSPointer(path))
    return error;
  std::unique_ptr<llvm::MemoryBuffer> text;
  if (llvm::Error error = readMLIR(path).moveInto(text))
    return error;
  sources->AddNewSourceBuffer(std::move(text), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, &context);
  PassManager pm(&context);
  pm.addPass(createConvertOnnxToCCVPass({/*standalone=*/true}));
  // This fails in a tool that has no --mlir- flags.
  std::ignore = applyPassManagerCLOptions(pm);
  if (!module || failed(pm.run(*module)))
    return llvm::createStringError("cannot read " + path);
  if (getPublicFunctions().empty())
    return llvm::createStringError(path + " has no public function");
  module->walk([&](StatefulOp op) { dropForeignSchedule(op, forCUDA); });
  for (func::FuncOp function : getPublicFunctions())
    nameArguments(function);
  return llvm::Error::success();
}

SmallVector<func::FuncOp> SourceFile::getPublicFunctions() const {
  return llvm::filter_to_vector(
      module.get().getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function.isPublic() && !function.isExternal();
      });
}
