//===- Ops.cpp - IREE's ops, by name --------------------------------------===//

#include "Ops.h"
#include "ccv/Emit/OpaqueDialect.h"
#include "ccv/Pipelines/IREE.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace ccv::iree;
using namespace mlir;
using llvm::formatv;

static constexpr StringLiteral flowName = "flow", halName = "hal",
                               utilName = "util";

void ccv::registerOpaqueIREEDialects(DialectRegistry &registry) {
  insertUnlessKnown<OpaqueDialect<flowName>>(registry);
  insertUnlessKnown<OpaqueDialect<halName>>(registry);
  insertUnlessKnown<OpaqueDialect<utilName>>(registry);
}

static StringRef getArchitecture(const CPUTarget &target) {
  return llvm::Triple(target.triple).isX86() ? "x86_64" : "arm_64";
}

static std::string printLayout(const Dispatch &call) {
  auto bindings = llvm::map_range(call.bindings, [](const Binding &binding) {
    return binding.result ? "#hal.pipeline.binding<storage_buffer>"
                          : "#hal.pipeline.binding<storage_buffer, ReadOnly>";
  });
  return formatv("#hal.pipeline.layout<constants = {0}, bindings = [{1}]>",
                 call.numbers.size(),
                 llvm::make_range(bindings.begin(), bindings.end()));
}

/// Takes the name, the layout, the architecture, the object and its size.
static constexpr const char *executableFormat = R"(
"hal.executable.source"() ({{
  "hal.executable.export"() ({{
  ^count(%device: !hal.device, %workgroups: index):
    %one = arith.constant 1 : index
    "hal.return"(%workgroups, %one, %one) : (index, index, index) -> ()
  }, {{
  }) {{sym_name = "{0}_dispatch", ordinal = 0 : index, layout = {1}} : () -> ()
  builtin.module {{}
  "hal.executable.source_end"() : () -> ()
}) {{sym_name = "{0}", sym_visibility = "private",
    objects = #hal.executable.objects<{{#hal.executable.target<"llvm-cpu", "embedded-elf-{2}"> = [#hal.executable.object<{{path = "{0}.o", data = dense<"0x{3}"> : vector<{4}xi8>}>]}>} : () -> ()
)";

/// Emits the function that IREE calls for each workgroup.
static void buildEntry(LocBuilder &b, const Dispatch &call, StringRef name,
                       Attribute layout) {
  OpBuilder atModule = b;
  auto entry = func::FuncOp::create(b, (name + "_dispatch").str(),
                                    b.getFunctionType({}, {}));
  b.setInsertionPointToStart(entry.addEntryBlock());
  auto load = [&](StringRef op, Type type,
                  ArrayRef<NamedAttribute> attributes) {
    return b
        .OpBuilder::create(b.getLoc(), b.getStringAttr(op), {}, type,
                           attributes)
        ->getResult(0);
  };
  SmallVector<Value> arguments;
  for (StringRef op :
       {"hal.interface.workgroup.id", "hal.interface.workgroup.count"})
    arguments.push_back(
        load(op, b.getIndexType(), {{"dimension", b.getIndexAttr(0)}}));
  // Only the address counts. With its own type, IREE would convert a bf16
  // buffer.
  for (size_t index : llvm::seq(call.bindings.size()))
    arguments.push_back(load(
        "hal.interface.binding.subspan", MemRefType::get({}, b.getI8Type()),
        {{"binding", b.getIndexAttr(index)},
         {"layout", layout},
         {"operandSegmentSizes", b.getDenseI32ArrayAttr({0, 0})}}));
  for (size_t index : llvm::seq(call.numbers.size()))
    arguments.push_back(arith::IndexCastUIOp::create(
        b, b.getIndexType(),
        load("hal.interface.constant.load", b.getI32Type(),
             {{"layout", layout}, {"ordinal", b.getIndexAttr(index)}})));

  auto kernel = func::FuncOp::create(
      atModule, b.getLoc(), name, b.getFunctionType(ValueRange(arguments), {}));
  kernel.setPrivate();
  kernel->setAttr("hal.import.static", b.getUnitAttr());
  func::CallOp::create(b, kernel, arguments);
  func::ReturnOp::create(b);
}

OwningOpRef<Operation *> iree::createExecutable(const Dispatch &call,
                                                StringRef name,
                                                StringRef object,
                                                const CPUTarget &target) {
  Location loc = call.kernel.get().getLoc();
  std::string layout = printLayout(call);
  OwningOpRef<Operation *> executable = parseSourceString(
      formatv(executableFormat, name, layout, getArchitecture(target),
              llvm::toHex(object), object.size())
          .str(),
      loc.getContext());
  executable.get()->walk([&](Operation *op) { op->setLoc(loc); });
  ModuleOp body = *executable.get()->getRegion(0).getOps<ModuleOp>().begin();
  auto b = LocBuilder::atBlockEnd(loc, body.getBody());
  buildEntry(b, call, name, parseAttribute(layout, loc.getContext()));
  return executable;
}

void iree::buildDispatch(LocBuilder &b, const Dispatch &call, StringRef name,
                         Index numWorkgroups) {
  SmallVector<Value> arguments, argumentSizes, resultSizes, results;
  SmallVector<Type> types;
  SmallVector<int64_t> ties;
  for (auto [index, binding] : llvm::enumerate(call.bindings)) {
    if (binding.argument) {
      arguments.push_back(
          b.createOrFold<tensor::CastOp>(binding.type, binding.argument));
      argumentSizes.append(binding.dynamicSizes);
    }
    if (binding.result) {
      results.push_back(binding.result);
      types.push_back(binding.type);
      resultSizes.append(binding.dynamicSizes);
      ties.push_back(binding.argument ? static_cast<int64_t>(index) : -1);
    }
  }
  for (Value number : call.numbers) {
    cf::AssertOp::create(
        b, isAtMost(b, Index(b, number), INT32_MAX),
        "a size or an offset of a convolution is over 2^31 - 1");
    arguments.push_back(arith::IndexCastOp::create(b, b.getI32Type(), number));
  }

  OperationState state(b.getLoc(), "flow.dispatch");
  SmallVector<int32_t> segments;
  Value workload = numWorkgroups.getValue(b);
  for (ValueRange group : std::initializer_list<ValueRange>{
           workload, arguments, argumentSizes, resultSizes}) {
    state.addOperands(group);
    segments.push_back(group.size());
  }
  state.addTypes(types);
  auto entry = FlatSymbolRefAttr::get(b.getStringAttr(name + "_dispatch"));
  state.addAttribute("entry_points", b.getArrayAttr(SymbolRefAttr::get(
                                         b.getStringAttr(name), entry)));
  state.addAttribute("operandSegmentSizes", b.getDenseI32ArrayAttr(segments));
  state.addAttribute("tied_operands", b.getIndexArrayAttr(ties));
  for (auto [old, result] :
       llvm::zip_equal(results, b.OpBuilder::create(state)->getResults()))
    old.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(old.getType(), result));
}

Value iree::buildOwnDispatch(LocBuilder &b, Operation *op) {
  Value tensor = op->getOperands().back();
  SmallVector<Value> dynamicSizes =
      tensor::createDynamicDimValues(b, b.getLoc(), tensor);
  OperationState state(b.getLoc(), "flow.dispatch.region", dynamicSizes,
                       tensor.getType());
  state.addAttribute(
      "operandSegmentSizes",
      b.getDenseI32ArrayAttr({static_cast<int32_t>(dynamicSizes.size()), 0}));
  LocBuilder inner(b.getLoc(), b.getContext());
  inner.createBlock(state.addRegion());
  // IREE itself fills the one that counts the workgroups.
  state.addRegion();
  Value empty = tensor::EmptyOp::create(inner, tensor.getType(), dynamicSizes);
  Operation *copy = inner.clone(*op);
  copy->getOpOperands().back().set(empty);
  inner.OpBuilder::create(b.getLoc(), b.getStringAttr("flow.return"),
                          copy->getResults());
  return b.OpBuilder::create(state)->getResult(0);
}

/// Takes the architecture, the CPU, its features, the data layout, the bytes of
/// a vector, and the architecture as a triple has it.
static constexpr const char *deviceFormat =
    R"([#hal.device.target<"local", [#hal.executable.target<"llvm-cpu", "embedded-elf-{0}", )"
    R"({{cpu = "{1}", cpu_features = "{2}", data_layout = "{3}", )"
    R"(native_vector_size = {4} : i64, target_triple = "{5}-unknown-unknown-eabi-elf"}>]> : !hal.device])";

void iree::setDevice(ModuleOp module, const CPUTarget &target) {
  constexpr StringLiteral attrName = "hal.device.targets";
  if (module->hasAttr(attrName))
    return;
  std::string device =
      formatv(deviceFormat, getArchitecture(target), target.name,
              "+" + llvm::join(target.listInstructionSets(), ",+"),
              target.createTargetMachine()
                  ->createDataLayout()
                  .getStringRepresentation(),
              target.vectorBits / 8, llvm::Triple(target.triple).getArchName());
  module->setAttr(attrName, parseAttribute(device, module.getContext()));
}
