//===- KernelModule.cpp - The IR that a kernel starts from ----------------===//

#include "ccv/Engine/KernelModule.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Pipelines/Registration.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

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

/// Returns "file:1:2: ", or nothing for IR that came from no file.
static std::string getPrefix(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return (place.getFilename().getValue() + ":" + Twine(place.getLine()) + ":" +
          Twine(place.getColumn()) + ": ")
      .str();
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
  auto function = func::FuncOp::create(b, KernelModule::functionName,
                                       b.getFunctionType({}, {}));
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

KernelModule::KernelModule(const Specialization &specialization)
    : specialization(specialization), ownContext(createContext()) {
  ImplicitLocOpBuilder b(UnknownLoc::get(ownContext.get()), ownContext.get());
  PerOperand<Value> arguments;
  module = createModule(b, specialization, arguments);
  createOp(b, specialization.kind, arguments, specialization.getAttributes());
}

KernelModule::KernelModule(const Specialization &specialization,
                           StatefulOp original)
    : specialization(specialization) {
  ImplicitLocOpBuilder b(original.getLoc(), original.getContext());
  PerOperand<Value> arguments;
  module = createModule(b, specialization, arguments);
  mlir::clone(b, original.getOperation(), /*newResultTypes=*/TypeRange(),
              b.getInsertionBlock()->getArguments());
}

KernelModule KernelModule::clone() const { return {specialization, getOp()}; }

llvm::Expected<KernelModule> KernelModule::outline(StatefulOp op) {
  std::optional<Specialization> specialization = op.getSpecialization();
  if (!specialization)
    return llvm::createStringError(
        getPrefix(op.getLoc()) + "'" + op->getName().getStringRef() +
        "' op needs a static W and U to be compiled ahead of time");
  return KernelModule(*specialization, op);
}

llvm::Error KernelModule::setSchedule(StringRef schedule) {
  if (schedule.empty())
    return llvm::Error::success();
  return attempt([&] {
    Attribute parsed = parseAttribute(schedule, get().getContext());
    if (parsed)
      getOp()->setAttr(CCVDialect::scheduleAttrName, parsed);
    return success(parsed != nullptr);
  });
}

StatefulOp KernelModule::getOp() const {
  StatefulOp found;
  get().walk([&](StatefulOp op) { found = op; });
  return found;
}

llvm::Error KernelModule::run(function_ref<void(OpPassManager &)> addPasses) {
  PassManager pm(get().getContext());
  // The lit tests verify after each pass. Here compile time counts for more.
  pm.enableVerifier(false);
  // This fails in a program that has no --mlir- flags.
  std::ignore = applyPassManagerCLOptions(pm);
  addPasses(pm);
  return attempt([&] {
    return failure(failed(pm.run(*module)) || failed(verify(*module)));
  });
}

std::string KernelModule::print() const {
  std::string text;
  llvm::raw_string_ostream(text) << get() << '\n';
  return text;
}

llvm::Error KernelModule::attempt(function_ref<LogicalResult()> action) const {
  std::string errors;
  ScopedDiagnosticHandler handler(get().getContext(), [&](Diagnostic &found) {
    if (found.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    errors += errors.empty() ? "" : "; ";
    errors += (ownContext ? "" : getPrefix(found.getLocation())) + found.str();
    return success();
  });
  if (failed(action()))
    return llvm::createStringError(errors);
  return llvm::Error::success();
}
