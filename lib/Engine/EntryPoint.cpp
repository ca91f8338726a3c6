//===- EntryPoint.cpp - Host code behind one function ---------------------===//

#include "EntryPoint.h"

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace ccv;
using namespace llvm;

/// Returns the address of word `index`. LLVM takes more than quadratic time to
/// schedule the accesses between two calls, so an empty call splits each few
/// hundred.
static Value *addressWord(IRBuilder<> &b, Value *words, uint64_t index) {
  constexpr uint64_t wordsBetweenCalls = 256;
  if (index > 0 && index % wordsBetweenCalls == 0) {
    Function *empty =
        Function::Create(FunctionType::get(b.getVoidTy(), /*isVarArg=*/false),
                         Function::InternalLinkage, "ccv.empty",
                         b.GetInsertBlock()->getModule());
    IRBuilder<>(BasicBlock::Create(b.getContext(), "", empty)).CreateRetVoid();
    b.CreateCall(empty);
  }
  return b.CreateConstGEP1_64(b.getInt64Ty(), words, index);
}

/// Stores each scalar of `value` in a word, from number `count` on.
static void storeWords(IRBuilder<> &b, Value *value, Value *words,
                       uint64_t &count) {
  Type *type = value->getType();
  if (!type->isAggregateType()) {
    b.CreateStore(value, addressWord(b, words, count++));
    return;
  }
  for (unsigned field :
       seq<unsigned>(type->isArrayTy() ? type->getArrayNumElements()
                                       : type->getStructNumElements()))
    storeWords(b, b.CreateExtractValue(value, field), words, count);
}

/// The wrapper takes the arguments from one array of words, and puts any
/// results into a second.
static void wrap(Function &function) {
  IRBuilder<> b(function.getContext());
  bool hasResults = !function.getReturnType()->isVoidTy();
  Function *entry = Function::Create(
      FunctionType::get(b.getVoidTy(),
                        SmallVector<Type *>(hasResults ? 2 : 1, b.getPtrTy()),
                        /*isVarArg=*/false),
      Function::ExternalLinkage, entryPointName, function.getParent());
  entry->addFnAttrs(
      AttrBuilder(b.getContext(), function.getAttributes().getFnAttrs()));
  function.setLinkage(Function::InternalLinkage);
  function.addFnAttr(Attribute::AlwaysInline);

  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (Argument &parameter : function.args())
    arguments.push_back(
        b.CreateLoad(parameter.getType(),
                     addressWord(b, entry->getArg(0), parameter.getArgNo())));
  Value *results = b.CreateCall(&function, arguments);
  if (uint64_t count = 0; hasResults)
    storeWords(b, results, entry->getArg(1), count);
  b.CreateRetVoid();
}

/// Makes constants of the parameters that the types fix, which are most of
/// them. Else all stay live through the function, and LLVM takes long to spill
/// them.
static void foldKnownWords(Function &function, ArrayRef<Parameter> arguments) {
  Argument *words = function.arg_begin();
  for (const Parameter &argument : arguments) {
    Argument *own = std::exchange(words, words + argument.countWords());
    if (argument.kind == Parameter::Kind::Scalar)
      continue;
    SmallVector<int64_t> known = {argument.offset};
    append_range(known, argument.shape);
    append_range(known, argument.strides);
    for (size_t dim = argument.strides.size(); dim < argument.shape.size();
         ++dim) {
      auto inner = ArrayRef(argument.shape).drop_front(dim + 1);
      known.push_back(mlir::ShapedType::isStaticShape(inner)
                          ? mlir::ShapedType::getNumElements(inner)
                          : mlir::ShapedType::kDynamic);
    }
    // The runtime gives one address for both of a memref's pointers.
    own[0].replaceAllUsesWith(&own[1]);
    for (auto [index, value] : enumerate(known))
      if (Argument &word = own[2 + index]; mlir::ShapedType::isStatic(value))
        word.replaceAllUsesWith(ConstantInt::getSigned(word.getType(), value));
  }
}

/// Makes all else internal, and has the runtime see each allocation.
static void seal(Module &module, mlir::ModuleOp source) {
  for (auto function : source.getOps<mlir::LLVM::LLVMFuncOp>())
    if (!function.isExternal() &&
        !function->hasAttr(CCVDialect::kernelAttrName))
      module.getFunction(function.getName())->addFnAttr(vectorizeAttrName);
  for (GlobalObject &object : module.global_objects())
    if (!object.isDeclaration()) {
      object.setLinkage(GlobalValue::InternalLinkage);
      object.setName("ccv." + object.getName());
    }
  for (auto [from, to] :
       {std::pair("malloc", "ccvAllocate"), std::pair("free", "ccvFree")})
    if (Function *function = module.getFunction(from))
      function->replaceAllUsesWith(
          module.getOrInsertFunction(to, function->getFunctionType())
              .getCallee());
}

void ccv::addEntryPoint(Module &module, const Source &source) {
  Function &entry = *module.getFunction(source.entryName);
  if (!source.isKernel()) {
    // A function that calls itself may pass other offsets.
    if (entry.use_empty())
      foldKnownWords(entry, source.descriptor.signature.arguments);
    seal(module, source.get());
  }
  wrap(entry);
}
