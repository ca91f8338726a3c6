//===- DeviceOps.cpp - From gpu ops to calls of the runtime ---------------===//
//
// Upstream's lowering loads its modules once for the process, makes streams of
// its own, and has no way to report an error.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Emit/Constants.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static Type getPointerType(Builder &b) {
  return LLVM::LLVMPointerType::get(b.getContext());
}

static Value getNumber(ImplicitLocOpBuilder &b, int64_t number) {
  return LLVM::ConstantOp::create(b, b.getI64Type(), number);
}

/// Calls a function of Runtime/Services.h, which may give a pointer.
static Value callRuntime(ImplicitLocOpBuilder &b, StringRef name,
                         ValueRange arguments, bool hasResult = false) {
  auto module = b.getBlock()->getParent()->getParentOfType<ModuleOp>();
  FailureOr<LLVM::LLVMFuncOp> callee = LLVM::lookupOrCreateFn(
      b, module, name, llvm::to_vector(arguments.getTypes()),
      hasResult ? getPointerType(b) : LLVM::LLVMVoidType::get(b.getContext()));
  return LLVM::CallOp::create(b, *callee, arguments).getResult();
}

namespace {

/// What a function loads once, and its code then knows by number.
struct Resources {
  DenseMap<StringAttr, int64_t> kernels;
  ArrayRef<DeviceModule> modules;
  /// The allocations that hold nothing but a constant.
  DenseMap<Operation *, int64_t> constants;
};

template <typename OpT>
struct RuntimeCall : ConvertOpToLLVMPattern<OpT> {
  RuntimeCall(const LLVMTypeConverter &converter, const Resources &resources)
      : ConvertOpToLLVMPattern<OpT>(converter), resources(resources) {}

  const Resources &resources;
};

struct LowerAlloc : RuntimeCall<gpu::AllocOp> {
  using RuntimeCall::RuntimeCall;

  LogicalResult
  matchAndRewrite(gpu::AllocOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<Value> sizes, strides;
    Value bytes;
    getMemRefDescriptorSizes(op.getLoc(), op.getType(),
                             adaptor.getDynamicSizes(), rewriter, sizes,
                             strides, bytes);
    auto constant = resources.constants.find(op);
    Value data =
        constant == resources.constants.end()
            ? callRuntime(b, "ccvAllocateOnDevice", bytes, /*hasResult=*/true)
            : callRuntime(b, "ccvGetConstant", getNumber(b, constant->second),
                          /*hasResult=*/true);
    rewriter.replaceOp(
        op, {createMemRefDescriptor(op.getLoc(), op.getType(), data, data,
                                    sizes, strides, rewriter)});
    return success();
  }
};

struct LowerDealloc : RuntimeCall<gpu::DeallocOp> {
  using RuntimeCall::RuntimeCall;

  LogicalResult
  matchAndRewrite(gpu::DeallocOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    callRuntime(
        b, "ccvFree",
        MemRefDescriptor(adaptor.getMemref()).allocatedPtr(b, b.getLoc()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerMemcpy : RuntimeCall<gpu::MemcpyOp> {
  using RuntimeCall::RuntimeCall;

  LogicalResult
  matchAndRewrite(gpu::MemcpyOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    MemRefType type = op.getSrc().getType();
    MemRefDescriptor to(adaptor.getDst()), from(adaptor.getSrc());
    Value bytes = getSizeInBytes(b.getLoc(), type.getElementType(), rewriter);
    for (unsigned dim : llvm::seq<unsigned>(type.getRank()))
      bytes = LLVM::MulOp::create(b, bytes, from.size(b, b.getLoc(), dim));
    bool isToHost = !op.getDst().getDefiningOp<gpu::AllocOp>();
    callRuntime(b, "ccvCopy",
                {to.alignedPtr(b, b.getLoc()), from.alignedPtr(b, b.getLoc()),
                 bytes, getNumber(b, isToHost)});
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerLaunch : RuntimeCall<gpu::LaunchFuncOp> {
  using RuntimeCall::RuntimeCall;

  LogicalResult
  matchAndRewrite(gpu::LaunchFuncOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<Value> values = getTypeConverter()->promoteOperands(
        b.getLoc(), op.getKernelOperands(), adaptor.getKernelOperands(), b);
    int64_t number = resources.kernels.at(op.getKernelModuleName());
    // One that checks something takes a mailbox.
    if (StringRef(resources.modules[number].code).contains(deviceStatusName))
      values.back() = callRuntime(b, "ccvGetMailbox", {}, /*hasResult=*/true);
    auto entry = ImplicitLocOpBuilder::atBlockBegin(
        b.getLoc(), &op->getParentOfType<FunctionOpInterface>().front(),
        rewriter.getListener());
    Type pointer = getPointerType(b);
    // The driver takes the address of each parameter. They follow that list.
    int32_t count = values.size();
    Value slots = LLVM::AllocaOp::create(entry, pointer, b.getI64Type(),
                                         getNumber(entry, int64_t{2} * count));
    auto getSlot = [&](int32_t index) -> Value {
      return LLVM::GEPOp::create(b, pointer, b.getI64Type(), slots,
                                 ArrayRef<LLVM::GEPArg>{index});
    };
    for (int32_t index : llvm::seq(count)) {
      Value slot = getSlot(count + index);
      LLVM::StoreOp::create(b, values[index], slot);
      LLVM::StoreOp::create(b, slot, getSlot(index));
    }
    callRuntime(b, "ccvLaunchModule",
                {getNumber(b, number), adaptor.getGridSizeX(),
                 adaptor.getGridSizeY(), adaptor.getGridSizeZ(),
                 adaptor.getBlockSizeX(), slots});
    rewriter.eraseOp(op);
    return success();
  }
};

} // namespace

DenseMap<StringAttr, int64_t> ccv::takeDeviceModules(ModuleOp module,
                                                     Descriptor &descriptor) {
  DenseMap<StringAttr, int64_t> numbers;
  SymbolTable symbols(module);
  module.walk([&](gpu::LaunchFuncOp launch) {
    StringAttr name = launch.getKernelModuleName();
    size_t number = numbers.size();
    if (!numbers.try_emplace(name, number).second)
      return;
    auto binary = symbols.lookup<gpu::BinaryOp>(name);
    auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    StringRef code = object.getObject();
    descriptor.modules.resize(std::max(descriptor.modules.size(), number + 1));
    descriptor.modules[number].code =
        object.getFormat() == gpu::CompilationTarget::Assembly
            ? code.rtrim('\0')
            : code;
  });
  for (auto binary : llvm::make_early_inc_range(module.getOps<gpu::BinaryOp>()))
    binary.erase();
  return numbers;
}

/// Returns the memory of a global that is constant, if its value is at hand.
static std::optional<std::string> getBytes(memref::GlobalOp global) {
  DenseElementsAttr value = getDenseElements(global.getConstantInitValue());
  if (!value)
    return std::nullopt;
  std::string bytes;
  if (value.getElementType().isInteger(1))
    llvm::append_range(bytes, value.getValues<bool>());
  else
    for (int64_t count = value.isSplat() ? value.size() : 1; count > 0; --count)
      bytes.append(value.getRawData().data(), value.getRawData().size());
  return bytes;
}

/// Takes over the copies of constants, which each call would make anew.
static void takeConstants(ModuleOp module, Descriptor &descriptor,
                          Resources &resources) {
  SmallVector<gpu::MemcpyOp> copies;
  module.walk([&](gpu::MemcpyOp copy) { copies.push_back(copy); });
  SymbolTable symbols(module);
  DenseMap<StringRef, int64_t> numbers;
  for (gpu::MemcpyOp copy : copies) {
    auto source = copy.getSrc().getDefiningOp<memref::GetGlobalOp>();
    auto target = copy.getDst().getDefiningOp<gpu::AllocOp>();
    if (!source || !target)
      continue;
    if (!numbers.contains(source.getName())) {
      std::optional<std::string> bytes =
          getBytes(symbols.lookup<memref::GlobalOp>(source.getName()));
      if (!bytes)
        continue;
      numbers[source.getName()] = descriptor.constants.size();
      descriptor.constants.push_back(std::move(*bytes));
    }
    resources.constants[target] = numbers[source.getName()];
    copy.erase();
    for (Operation *user : llvm::to_vector(target->getUsers()))
      if (isa<gpu::DeallocOp>(user))
        user->erase();
    if (source->use_empty())
      source.erase();
  }
}

LogicalResult ccv::lowerDeviceOps(ModuleOp module, Descriptor &descriptor) {
  Resources resources;
  resources.kernels = takeDeviceModules(module, descriptor);
  resources.modules = descriptor.modules;
  takeConstants(module, descriptor, resources);

  LLVMTypeConverter converter(module.getContext());
  RewritePatternSet patterns(module.getContext());
  patterns.add<LowerAlloc, LowerDealloc, LowerLaunch, LowerMemcpy>(converter,
                                                                   resources);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalDialect<gpu::GPUDialect>();
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  return applyPartialConversion(module, target, std::move(patterns));
}
