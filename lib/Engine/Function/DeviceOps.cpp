//===- DeviceOps.cpp - From gpu ops to calls of the runtime ---------------===//
//
// Upstream's lowering loads its modules once for the process, makes streams of
// its own, and has no way to report an error.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Engine/FunctionCompiler.h"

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

/// Calls a function of Runtime/Function.h, which may give a pointer.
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
  /// Those that check something, and so take a mailbox.
  DenseSet<StringAttr> checkers;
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
            ? callRuntime(b, "ccvAllocateOnDeviceV1", bytes, /*hasResult=*/true)
            : callRuntime(b, "ccvGetConstantV1", getNumber(b, constant->second),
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
        b, "ccvFreeV1",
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
    callRuntime(b, "ccvCopyV1",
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
    if (resources.checkers.contains(op.getKernelModuleName()))
      values.back() = callRuntime(b, "ccvGetMailboxV1", {}, /*hasResult=*/true);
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
    callRuntime(b, "ccvLaunchV1",
                {getNumber(b, resources.kernels.at(op.getKernelModuleName())),
                 adaptor.getGridSizeX(), adaptor.getGridSizeY(),
                 adaptor.getGridSizeZ(), adaptor.getBlockSizeX(), slots});
    rewriter.eraseOp(op);
    return success();
  }
};

} // namespace

static void addKernels(ImplicitLocOpBuilder &b, ModuleOp module,
                       Resources &resources) {
  for (auto binary :
       llvm::make_early_inc_range(module.getOps<gpu::BinaryOp>())) {
    StringRef code = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
    Value text = LLVM::createGlobalString(
        b.getLoc(), b, ("ccv." + binary.getName()).str(), code.str() + '\0',
        LLVM::Linkage::Private);
    // A cubin is read in place.
    cast<LLVM::GlobalOp>(module.getBody()->front()).setAlignment(64);
    callRuntime(b, "ccvAddKernelV2", text);
    if (code.contains(deviceStatusName))
      resources.checkers.insert(binary.getNameAttr());
    resources.kernels.try_emplace(binary.getNameAttr(),
                                  resources.kernels.size());
    binary.erase();
  }
}

/// Takes over the copies of constants, which each call would make anew.
static void addConstants(ImplicitLocOpBuilder &b, ModuleOp module,
                         Resources &resources) {
  SmallVector<gpu::MemcpyOp> copies;
  module.walk([&](gpu::MemcpyOp copy) { copies.push_back(copy); });
  DenseMap<StringAttr, int64_t> numbers;
  for (gpu::MemcpyOp copy : copies) {
    auto source = copy.getSrc().getDefiningOp<memref::GetGlobalOp>();
    auto target = copy.getDst().getDefiningOp<gpu::AllocOp>();
    if (!source || !target ||
        !module.lookupSymbol<memref::GlobalOp>(source.getName()).getConstant())
      continue;
    auto [known, isNew] =
        numbers.try_emplace(source.getNameAttr().getAttr(), numbers.size());
    resources.constants[target] = known->second;
    copy.erase();
    for (Operation *user : llvm::to_vector(target->getUsers()))
      if (isa<gpu::DeallocOp>(user))
        user->erase();
    if (!isNew)
      continue;
    MemRefType type = source.getType();
    Value address = memref::ExtractAlignedPointerAsIndexOp::create(
        b, b.clone(*source)->getResult(0));
    address = arith::IndexCastOp::create(b, b.getI64Type(), address);
    address = LLVM::IntToPtrOp::create(b, getPointerType(b), address);
    int64_t width = DataLayout().getTypeSize(type.getElementType());
    callRuntime(b, "ccvAddConstantV1",
                {address, getNumber(b, type.getNumElements() * width)});
  }
}

LogicalResult ccv::lowerDeviceOps(ModuleOp module,
                                  ArrayRef<StringAttr> assertions) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto load = func::FuncOp::create(
      b, loadEntryName,
      b.getFunctionType({getPointerType(b), getPointerType(b)}, {}));
  b.setInsertionPointToStart(load.addEntryBlock());
  Resources resources;
  addKernels(b, module, resources);
  addConstants(b, module, resources);
  for (auto [index, message] : llvm::enumerate(assertions))
    callRuntime(b, "ccvAddAssertionV1",
                LLVM::createGlobalString(
                    b.getLoc(), b, "ccv.assertion." + std::to_string(index),
                    message.str() + '\0', LLVM::Linkage::Private));
  func::ReturnOp::create(b);

  LLVMTypeConverter converter(b.getContext());
  RewritePatternSet patterns(b.getContext());
  patterns.add<LowerAlloc, LowerDealloc, LowerLaunch, LowerMemcpy>(converter,
                                                                   resources);
  ConversionTarget target(*b.getContext());
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalDialect<gpu::GPUDialect>();
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  return applyPartialConversion(module, target, std::move(patterns));
}
