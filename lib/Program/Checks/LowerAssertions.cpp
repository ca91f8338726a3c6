//===- LowerAssertions.cpp - What a failed assertion does -----------------===//

#include "ccv/Emit/Index.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_LOWERASSERTIONSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

/// Gives each text one global.
class Strings {
public:
  explicit Strings(ModuleOp module) : symbols(module) {}

  Value getAddress(LocBuilder &b, StringRef text) {
    LLVM::GlobalOp &global = globals[text];
    if (!global) {
      LocBuilder detached(b.getLoc(), b.getContext());
      global = LLVM::GlobalOp::create(
          detached, LLVM::LLVMArrayType::get(b.getI8Type(), text.size() + 1),
          /*isConstant=*/true, LLVM::Linkage::Private,
          "ccv.message." + std::to_string(globals.size()),
          b.getStringAttr(text.str() + '\0'));
      symbols.insert(global);
    }
    return LLVM::AddressOfOp::create(b, global);
  }

private:
  SymbolTable symbols;
  llvm::StringMap<LLVM::GlobalOp> globals;
};

struct LowerAssertionsPass
    : ccv::impl::LowerAssertionsPassBase<LowerAssertionsPass> {
  using Base::Base;

  /// That is the C library's `errx(status, format, ...)`, or the runtime's.
  FailureOr<LLVM::LLVMFuncOp> declareHandler() {
    OpBuilder b(&getContext());
    SmallVector<Type> parameters = {b.getType<LLVM::LLVMPointerType>()};
    if (!inFrame)
      parameters.insert(parameters.begin(), b.getI32Type());
    FailureOr<LLVM::LLVMFuncOp> handler = LLVM::lookupOrCreateFn(
        b, getOperation(), inFrame ? "ccvFail" : "errx", parameters,
        b.getType<LLVM::LLVMVoidType>(), /*isVarArg=*/!inFrame);
    if (succeeded(handler))
      handler->setPassthroughAttr(b.getStrArrayAttr({"cold", "noreturn"}));
    return handler;
  }

  void runOnOperation() override {
    SmallVector<cf::AssertOp> assertions;
    getOperation().walk([&](cf::AssertOp op) {
      if (op->getParentWithTrait<OpTrait::SymbolTable>() == getOperation())
        assertions.push_back(op);
    });
    if (assertions.empty())
      return;
    FailureOr<LLVM::LLVMFuncOp> handler = declareHandler();
    if (failed(handler)) {
      signalPassFailure();
      return;
    }
    Strings strings(getOperation());
    for (cf::AssertOp assertion : assertions) {
      LocBuilder b(assertion.getLoc(), assertion);
      buildIf(b, negate(b, assertion.getArg()), [&] {
        SmallVector<Value> arguments;
        if (!inFrame)
          arguments = {
              LLVM::ConstantOp::create(b, b.getI32Type(), EXIT_FAILURE),
              strings.getAddress(b, "%s")};
        arguments.push_back(strings.getAddress(b, assertion.getMsg()));
        LLVM::CallOp::create(b, *handler, arguments);
      });
      assertion.erase();
    }
  }
};

} // namespace
