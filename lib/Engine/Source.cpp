//===- Source.cpp - What the compiler takes -------------------------------===//

#include "ccv/Engine/Source.h"

#include "Function/Steps.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Pipelines/Registration.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace ccv;
using namespace mlir;

static std::unique_ptr<MLIRContext> createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

static Type convertType(Builder &b, ElementType type) {
  switch (type) {
  case ElementType::F32:
    return b.getF32Type();
  case ElementType::F16:
    return b.getF16Type();
  case ElementType::BF16:
    return b.getBF16Type();
  case ElementType::I32:
    return b.getI32Type();
  case ElementType::Bool:
    return b.getI1Type();
  case ElementType::Unsupported:
    break;
  }
  llvm_unreachable("the call was checked");
}

static MemRefType getMemRefType(Builder &b,
                                const Specialization &specialization,
                                Operand operand) {
  ArrayType type = specialization.getType(operand);
  ArrayType::Extents strides = specialization.getStrides(operand);
  return MemRefType::get(
      ArrayRef(type.shape).take_front(type.rank),
      convertType(b, type.elementType),
      StridedLayoutAttr::get(b.getContext(), /*offset=*/0,
                             ArrayRef(strides).take_front(type.rank)));
}

/// Returns a module whose function is empty, and moves `b` into that.
static ModuleOp createModule(ImplicitLocOpBuilder &b,
                             const Specialization &specialization,
                             PerOperand<Value> &arguments) {
  b.getContext()->loadDialect<CCVDialect, func::FuncDialect>();
  ModuleOp module = ModuleOp::create(b.getLoc());
  b.setInsertionPointToStart(module.getBody());
  auto function = func::FuncOp::create(b, "kernel", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  for (Operand operand : allOperands)
    if (specialization.has(operand))
      arguments[operand] = body->addArgument(
          getMemRefType(b, specialization, operand), b.getLoc());
  function.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  b.setInsertionPointToStart(body);
  b.setInsertionPoint(func::ReturnOp::create(b));
  return module;
}

Source::Source(const Specialization &kernel)
    : descriptor{kernel}, ownContext(createContext()) {
  ImplicitLocOpBuilder b(UnknownLoc::get(ownContext.get()), ownContext.get());
  PerOperand<Value> arguments;
  module = createModule(b, kernel, arguments);
  createOp(b, kernel.kind, arguments, kernel.getAttributes());
}

llvm::Expected<Source> Source::fromOp(StatefulOp op) {
  Source source;
  source.descriptor.kernel = op.getSpecialization();
  if (!source.isKernel()) {
    op.emitOpError("needs a static W and U to be compiled ahead of time");
    return llvm::createStringError("cannot compile a kernel");
  }
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  PerOperand<Value> arguments;
  source.module = createModule(b, *source.descriptor.kernel, arguments);
  mlir::clone(b, op.getOperation(), /*newResultTypes=*/TypeRange(),
              b.getInsertionBlock()->getArguments());
  return source;
}

/// Leaves the entry and what it uses, and refuses what it cannot reach.
static LogicalResult isolate(ModuleOp module, func::FuncOp entry) {
  for (auto symbol : module.getOps<SymbolOpInterface>())
    if (symbol->hasAttr(SymbolTable::getSymbolAttrName()))
      symbol.setPrivate();
  entry.setPublic();
  if (failed(runPasses(module, [](OpPassManager &pm) {
        pm.addPass(createSymbolDCEPass());
      })))
    return failure();

  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if (auto function = dyn_cast<FunctionOpInterface>(op);
        function && function.isExternal())
      return emitError(op->getLoc(), "@")
             << function.getName() << " has no body, and ccv links no library";
    if (op->getName().getDialectNamespace() == "gpu")
      return op->emitOpError("is for the caller's own compiler to lower");
    return success();
  });
  return failure(result.wasInterrupted());
}

llvm::Expected<Source> Source::fromFunction(func::FuncOp function) {
  Source source;
  if (llvm::Error error =
          describeFunction(function).moveInto(source.descriptor.signature))
    return error;
  source.entryName = function.getName();
  source.module = function->getParentOfType<ModuleOp>().clone();
  if (llvm::Error error = source.attempt(
          [&] { return isolate(source.get(), source.getEntry()); }))
    return error;
  return source;
}

Source Source::clone() const {
  Source copy;
  copy.descriptor = descriptor;
  copy.entryName = entryName;
  copy.ownContext = ownContext;
  copy.module = get().clone();
  return copy;
}

func::FuncOp Source::getEntry() const {
  return get().lookupSymbol<func::FuncOp>(entryName);
}

StatefulOp Source::getOp() const {
  return *getEntry().getOps<StatefulOp>().begin();
}

llvm::Error Source::attempt(function_ref<LogicalResult()> action) const {
  std::string errors;
  ScopedDiagnosticHandler handler(get().getContext(), [&](Diagnostic &found) {
    if (!ownContext)
      return failure();
    if (found.getSeverity() == DiagnosticSeverity::Error)
      errors += (errors.empty() ? "" : "; ") + found.str();
    if (found.getSeverity() == DiagnosticSeverity::Warning)
      warnOnFailure(Status::failure(found.str()));
    return success();
  });
  if (succeeded(action()))
    return llvm::Error::success();
  if (errors.empty())
    errors =
        isKernel() ? "cannot compile a kernel" : "cannot compile @" + entryName;
  return llvm::createStringError(errors);
}

LogicalResult ccv::runPasses(ModuleOp module,
                             function_ref<void(OpPassManager &)> addPasses) {
  PassManager pm(module.getContext());
  // The lit tests verify after each pass. Here compile time counts for more.
  pm.enableVerifier(false);
  // This fails in a program that has no --mlir- flags.
  std::ignore = applyPassManagerCLOptions(pm);
  addPasses(pm);
  return failure(failed(pm.run(module)) || failed(verify(module)));
}
