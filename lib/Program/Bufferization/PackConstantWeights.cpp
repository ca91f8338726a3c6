//===- PackConstantWeights.cpp - Pack weights at compile time -------------===//

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Constants.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace ccv {
#define GEN_PASS_DEF_PACKCONSTANTWEIGHTSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Returns the view that `buffer` is of, or null.
static Value getViewSource(Value buffer) {
  Operation *op = buffer.getDefiningOp();
  if (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                      memref::ExpandShapeOp, memref::SubViewOp,
                      memref::TransposeOp>(op))
    return op->getOperand(0);
  return nullptr;
}

namespace {
/// A view of a constant, whose type says which elements it has.
struct ConstantView {
  memref::GlobalOp global;
  DenseElementsAttr elements;
  MemRefType type;
};

class Packer {
public:
  explicit Packer(ModuleOp module) : symbols(module) {}

  void pack(StatefulOp op) {
    OpOperand *weight = op.getUse(Operand::Weight);
    OpOperand *bias = op.getUse(Operand::Bias);
    std::optional<ConstantView> weights, biases;
    if (weight && !op.isGradient())
      weights = find(weight->get());
    if (!weights)
      return;
    if (bias)
      biases = find(bias->get());
    // C7 wants the two of one type. bf16 widens into pair order more cheaply
    // than f32 is shuffled into it. C12 wants weights of T.
    Type type = weights->type.getElementType();
    if (type.isF16() && (!bias || biases) && !op.isDynamicMode())
      type = Float32Type::get(op.getContext());
    replace(*weight, *weights, cast<FloatType>(type));
    if (biases)
      replace(*bias, *biases, cast<FloatType>(type));
  }

  void eraseUnused() {
    for (memref::GlobalOp global : originals)
      if (global.isPrivate() && global.symbolKnownUseEmpty(symbols.getOp()))
        symbols.erase(global);
  }

private:
  std::optional<ConstantView> find(Value buffer) {
    while (auto cast = buffer.getDefiningOp<memref::CastOp>())
      buffer = cast.getSource();
    auto type = dyn_cast<MemRefType>(buffer.getType());
    while (Value source = getViewSource(buffer))
      buffer = source;
    auto load = buffer.getDefiningOp<memref::GetGlobalOp>();
    if (!type || !load || !load.getType().getLayout().isIdentity() ||
        type.getMemorySpace() || !type.hasStaticShape())
      return std::nullopt;
    auto [strides, offset] = type.getStridesAndOffset();
    auto global = symbols.lookup<memref::GlobalOp>(load.getName());
    DenseElementsAttr elements =
        global ? getDenseElements(global.getConstantInitValue()) : nullptr;
    if (!elements || ShapedType::isDynamic(offset) ||
        !ShapedType::isStaticShape(strides))
      return std::nullopt;
    return ConstantView{global, elements, type};
  }

  /// Returns a row for each tap, or for a bias one row.
  static DenseElementsAttr toRows(const ConstantView &view, FloatType type) {
    auto [strides, offset] = view.type.getStridesAndOffset();
    int64_t channels = view.type.getDimSize(0);
    int64_t rows = view.type.getNumElements() / channels;
    // A spare cache line keeps the rows out of each other's sets.
    int64_t line = 512 / type.getWidth();
    int64_t length = llvm::alignTo(channels, line) + line;
    const llvm::fltSemantics &semantics = type.getFloatSemantics();
    SmallVector<APFloat> packed(rows * length, APFloat::getZero(semantics));
    auto elements = view.elements.value_begin<APFloat>();
    for (int64_t row : llvm::seq(rows))
      for (int64_t channel : llvm::seq(channels)) {
        APFloat &element = packed[(row * length) + channel];
        element = *(elements + (offset + (channel * strides.front()) +
                                (row * strides.back())));
        bool isInexact = false;
        element.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
      }
    return DenseElementsAttr::get(RankedTensorType::get({rows, length}, type),
                                  packed);
  }

  void replace(OpOperand &use, const ConstantView &view, FloatType type) {
    DenseElementsAttr rows = toRows(view, type);
    ImplicitLocOpBuilder b(use.get().getLoc(), use.getOwner()->getContext());
    memref::GlobalOp &global = globals[rows];
    if (!global) {
      global = memref::GlobalOp::create(
          b, "packed", b.getStringAttr("private"),
          MemRefType::get(rows.getType().getShape(), type), rows,
          /*constant=*/true, b.getI64IntegerAttr(64));
      symbols.insert(global, view.global->getIterator());
    }
    b.setInsertionPoint(use.getOwner());
    ArrayRef<int64_t> shape = view.type.getShape();
    SmallVector<int64_t> strides(shape.size(), rows.getType().getDimSize(1));
    strides.front() = 1;
    Value old = use.get();
    use.set(memref::ReinterpretCastOp::create(
        b, memref::GetGlobalOp::create(b, global.getType(), global.getName()),
        b.getIndexAttr(0), getAsIndexOpFoldResult(b.getContext(), shape),
        getAsIndexOpFoldResult(b.getContext(), strides)));
    while (old && old.use_empty())
      std::exchange(old, getViewSource(old)).getDefiningOp()->erase();
    originals.insert(view.global);
  }

  SymbolTable symbols;
  DenseMap<Attribute, memref::GlobalOp> globals;
  SetVector<memref::GlobalOp> originals;
};

struct PackConstantWeightsPass
    : ccv::impl::PackConstantWeightsPassBase<PackConstantWeightsPass> {
  void runOnOperation() override {
    SmallVector<StatefulOp> ops;
    getOperation().walk([&](StatefulOp op) {
      if (op->getParentOfType<ModuleOp>() == getOperation())
        ops.push_back(op);
    });
    Packer packer(getOperation());
    for (StatefulOp op : ops)
      packer.pack(op);
    packer.eraseUnused();
  }
};
} // namespace
