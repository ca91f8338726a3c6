//===- Arithmetic.cpp - A tile's arithmetic -------------------------------===//

#include "ccv/Emit/Arithmetic.h"

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

using namespace ccv;
using namespace mlir;

Arithmetic::Arithmetic(StatefulOp op, bool unrollTaps, bool fma, SiLUForm silu)
    : taps(op.getNumTaps()), activation(op.getActivationKind()),
      dataType(op.getDataType()), unrollTaps(unrollTaps), fma(fma), silu(silu) {
  // A CPU passes on an operand's NaN, or makes one with no payload. The other
  // forms of SiLU have a library or a GPU in the way.
  auto isBF16 = [](Value array) {
    return getElementTypeOrSelf(array).isBF16();
  };
  Value weight = op.getArray(Operand::Weight), deltas = op.getDeltas();
  hasShortNaNs = (silu == SiLUForm::Rational || silu == SiLUForm::Scaled) &&
                 weight && isBF16(weight) && !op.hasWidePool() &&
                 (!deltas || isBF16(deltas));
}

Deltas Deltas::dropTaps(Index first) const {
  if (!ofTap)
    return {};
  return {[all = ofTap, first](Index tap) { return all(first + tap); }, mask};
}

int64_t Arithmetic::countReduced() const {
  if (activation != Activation::SiLU)
    return 0;
  return silu == SiLUForm::Rational ? 2 : 1;
}

namespace {

/// Emits the operations on one element.
class ScalarEmitter {
public:
  ScalarEmitter(LocBuilder &b, const Arithmetic &arithmetic)
      : b(b), arithmetic(arithmetic) {}

  Value constant(float value) {
    return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
  }

  /// Converts a stored element to f32, exactly.
  Value widen(Value stored) {
    if (stored.getType().isInteger())
      stored = arith::BitcastOp::create(b, arithmetic.dataType, stored);
    if (stored.getType().isF32())
      return stored;
    return arith::ExtFOp::create(b, b.getF32Type(), stored);
  }

  /// `delta` may be null.
  Value addTap(Value sum, Value weight, Value sample, Value delta = nullptr) {
    weight = widen(weight);
    if (delta)
      weight = add(weight, widen(delta));
    return mulAdd(weight, widen(sample), sum);
  }

  Value addTaps(Value bias, TapFn weight, TapFn sample, const Deltas &deltas) {
    if (deltas.mask)
      return addDynamicTaps(weight, sample, deltas);
    Value sum = bias ? widen(bias) : constant(0);
    for (int64_t tap = 0; tap < arithmetic.taps; ++tap) {
      Value coefficient = weight(tap);
      Value delta = deltas ? deltas.ofTap(tap) : Value();
      sum = addTap(sum, coefficient, sample(tap), delta);
    }
    return sum;
  }

  /// Applies the activation, and rounds to an element stored as `storedType`.
  Value finish(Value sum, Type storedType, ValueRange reduced = {}) {
    if (arithmetic.activation == Activation::SiLU)
      sum = reduced.empty() ? silu(sum, reduce(sum)) : silu(sum, reduced);
    return round(sum, storedType);
  }

  Value round(Value sum, Type storedType) {
    if (storedType.isF32())
      return sum;
    sum = arith::TruncFOp::create(b, arithmetic.dataType, sum);
    if (arithmetic.hasShortNaNs)
      sum.getDefiningOp()->setAttr(CCVDialect::shortNaNAttrName,
                                   b.getUnitAttr());
    return b.createOrFold<arith::BitcastOp>(storedType, sum);
  }

  /// The first half of SiLU: exp(-s), or the parts that it is made from.
  SmallVector<Value> reduce(Value s) {
    switch (arithmetic.silu) {
    case SiLUForm::Exp:
      return {math::ExpOp::create(b, arith::NegFOp::create(b, s))};
    case SiLUForm::Rational:
      return reduceRange(s);
    case SiLUForm::Scaled:
    case SiLUForm::Approximate:
      return {math::Exp2Op::create(b, mul(s, constant(-llvm::numbers::log2ef)),
                                   approximate)};
    }
    llvm_unreachable("unknown form of SiLU");
  }

  /// SiLU's derivative is g * (1 + s * (1 - g)), where g is the sigmoid.
  Value applySlope(Value s, Value upstream) {
    // From here on it is 1, and a larger s would magnify the error of g.
    Value most = constant(20), one = constant(1);
    // This form has the fewest instructions. A NaN gets through by way of g.
    if (arithmetic.silu == SiLUForm::Approximate) {
      Value g = sigmoid(reduce(s));
      s = arith::MinNumFOp::create(b, s, most);
      Value rest = mulAdd(arith::NegFOp::create(b, s), g, s);
      return mul(widen(upstream), mulAdd(g, rest, g));
    }
    s = arith::SelectOp::create(
        b, arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, most, s), most,
        s);
    Value g = sigmoid(reduce(s));
    return mul(mul(widen(upstream), g), mulAdd(s, sub(one, g), one));
  }

private:
  static constexpr auto approximate = arith::FastMathFlags::afn;

  Value add(Value x, Value y) { return arith::AddFOp::create(b, x, y); }
  Value sub(Value x, Value y) { return arith::SubFOp::create(b, x, y); }
  Value mul(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value div(Value x, Value y) { return arith::DivFOp::create(b, x, y); }

  Value mulAdd(Value x, Value y, Value addend) {
    if (arithmetic.fma)
      return math::FmaOp::create(b, x, y, addend);
    return add(mul(x, y), addend);
  }

  /// Every step rounds to T, but for the last, which `finish` rounds.
  Value addDynamicTaps(TapFn weight, TapFn sample, const Deltas &deltas) {
    auto toData = [&](Value x) { return widen(round(x, arithmetic.dataType)); };
    auto multiply = [&](int64_t tap) {
      Value base = widen(weight(tap));
      Value coefficient = toData(add(base, widen(deltas.ofTap(tap))));
      return toData(mul(coefficient, widen(sample(tap))));
    };
    Value unmasked = multiply(0);
    Value previous = toData(mul(unmasked, widen(deltas.mask)));
    return add(multiply(1), previous);
  }

  Value toBits(Value x) {
    return arith::BitcastOp::create(b, b.getI32Type(), x);
  }
  Value toFloat(Value bits) {
    return arith::BitcastOp::create(b, b.getF32Type(), bits);
  }

  /// For `low` < 0 < `high`. The signed order of the bits puts positive floats
  /// last, and the unsigned order negative ones, each by magnitude. Unlike a
  /// float's minimum, these leave the multipliers free.
  Value clamp(Value x, float low, float high) {
    Value bits = arith::MinSIOp::create(b, toBits(x), toBits(constant(high)));
    return toFloat(arith::MinUIOp::create(b, bits, toBits(constant(low))));
  }

  Value silu(Value s, ValueRange reduced) {
    if (arithmetic.silu == SiLUForm::Exp || arithmetic.silu == SiLUForm::Scaled)
      return div(s, add(reduced[0], constant(1)));
    // Dividing first keeps the largest finite values from overflowing.
    return mul(s, sigmoid(reduced));
  }

  Value sigmoid(ValueRange reduced) {
    switch (arithmetic.silu) {
    case SiLUForm::Exp:
    case SiLUForm::Scaled:
      return div(constant(1), add(reduced[0], constant(1)));
    case SiLUForm::Rational:
      return rationalSigmoid(reduced[0], reduced[1]);
    case SiLUForm::Approximate:
      return approximateSigmoid(reduced[0]);
    }
    llvm_unreachable("unknown form of SiLU");
  }

  Value approximateSigmoid(Value exp) {
    Value one = constant(1);
    Value sigmoid = arith::DivFOp::create(b, one, add(exp, one), approximate);
    // The reciprocal of 1 may be an ulp too large, and overflow the product.
    // Such a sum is too large for 16 bits in any case.
    if (arithmetic.dataType.isF32())
      sigmoid = arith::MinNumFOp::create(b, sigmoid, one);
    return sigmoid;
  }

  /// Splits exp(-s) into 2^n * exp(-r) with |r| <= ln(2) / 2, and returns 2^n
  /// and r.
  SmallVector<Value> reduceRange(Value s) {
    // The bounds keep n in [-126, 128]. At 128 the power is infinite, and the
    // sigmoid is 0.
    Value bounded = clamp(s, -88.8F, 87.0F);

    // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits. With
    // the exponent bias added too, a shift turns those bits into 2^n.
    Value rounder = constant(0x1.8p23F + 127);
    Value shifted = mulAdd(bounded, constant(-llvm::numbers::log2ef), rounder);
    Value n = sub(shifted, rounder);
    Value power = toFloat(arith::ShLIOp::create(
        b, toBits(shifted), arith::ConstantIntOp::create(b, 23, 32)));
    return {power, mulAdd(n, constant(llvm::numbers::ln2f), bounded)};
  }

  /// Approximates exp(-r) by q(-r) / q(r), where q is quadratic. The sigmoid is
  /// then q(r) / (q(r) + 2^n * q(-r)).
  Value rationalSigmoid(Value power, Value r) {
    Value even = mulAdd(r, r, constant(12.0301159F));
    Value slope = constant(6.01502069F);
    Value numerator = mulAdd(r, slope, even);
    Value mirrored = mulAdd(arith::NegFOp::create(b, r), slope, even);
    return div(numerator, mulAdd(power, mirrored, numerator));
  }

  LocBuilder &b;
  const Arithmetic &arithmetic;
};

} // namespace

/// Emits a `linalg.generic` that computes each element of `output`. An input of
/// lower rank is broadcast along the leading dimensions. `body` is given the
/// inputs' elements and then the old output.
static Value buildElementwise(LocBuilder &b, ValueRange inputs, Value output,
                              function_ref<Value(ValueRange)> body) {
  auto getRank = [](Value array) {
    return cast<ShapedType>(array.getType()).getRank();
  };
  int64_t rank = getRank(output);
  SmallVector<AffineMap> maps;
  for (Value input : inputs)
    maps.push_back(
        AffineMap::getMinorIdentityMap(rank, getRank(input), b.getContext()));
  maps.push_back(b.getMultiDimIdentityMap(rank));

  return buildGeneric(b, inputs, output, maps, body);
}

/// Emits the whole tile as one op over K shifted slices. Only two taps may have
/// two runs, which are then one each.
static Value buildUnrolledTaps(LocBuilder &b, const Arithmetic &arithmetic,
                               const ConvTile &tile) {
  SmallVector<Value> inputs;
  for (int64_t tap = 0; tap < arithmetic.taps; ++tap)
    inputs.append(
        {tile.weights(tap),
         tile.runs[tap == 0 ? 0 : tile.runs.size() - 1].samples(tap)});
  if (tile.bias)
    inputs.push_back(tile.bias);
  size_t firstDelta = inputs.size();
  for (int64_t tap : llvm::seq(tile.deltas ? arithmetic.taps : 0))
    inputs.push_back(tile.deltas.ofTap(tap));
  if (tile.deltas.mask)
    inputs.push_back(tile.deltas.mask);

  ScalarEmitter scalar(b, arithmetic);
  return buildElementwise(b, inputs, tile.output, [&](ValueRange elements) {
    Deltas deltas;
    if (tile.deltas)
      deltas.ofTap = [&](Index tap) {
        return elements[firstDelta + *tap.getConstant()];
      };
    if (tile.deltas.mask)
      deltas.mask = elements[inputs.size() - 1];
    Value sum = scalar.addTaps(
        tile.bias ? elements[2 * arithmetic.taps] : Value(),
        [&](Index tap) { return elements[2 * *tap.getConstant()]; },
        [&](Index tap) { return elements[(2 * *tap.getConstant()) + 1]; },
        deltas);
    return tile.stopAtSums ? sum
                           : scalar.finish(sum, elements.back().getType());
  });
}

/// Emits a loop over each run of taps, which accumulates in scratch.
static Value buildLoopedTaps(LocBuilder &b, const Arithmetic &arithmetic,
                             const ConvTile &tile) {
  ScalarEmitter scalar(b, arithmetic);
  Value sums = tile.getScratch();
  sums = tile.bias ? buildWidenTile(b, arithmetic, tile.bias, sums)
                   : buildZeroFill(b, sums);

  Index begin = 0;
  for (const TapRun &run : tile.runs) {
    buildFor(b, begin, run.end, 1, sums, [&](Index tap) {
      SmallVector<Value> inputs = {tile.weights(tap), run.samples(tap)};
      if (tile.deltas)
        inputs.push_back(tile.deltas.ofTap(tap));
      sums = buildElementwise(b, inputs, sums, [&](ValueRange elements) {
        return scalar.addTap(elements.back(), elements[0], elements[1],
                             tile.deltas ? elements[2] : Value());
      });
    });
    begin = run.end;
  }

  if (tile.stopAtSums)
    return sums == tile.output ? sums : buildCopy(b, sums, tile.output);
  return buildFinishTile(b, arithmetic, sums, tile.output);
}

Value ccv::buildConvTile(LocBuilder &b, const Arithmetic &arithmetic,
                         const ConvTile &tile) {
  if ((arithmetic.unrollTaps && tile.runs.size() == 1) || tile.deltas.mask)
    return buildUnrolledTaps(b, arithmetic, tile);
  return buildLoopedTaps(b, arithmetic, tile);
}

void ccv::buildAddTaps(LocBuilder &b, const Arithmetic &arithmetic,
                       int64_t count, TapFn weights, TapFn samples, Value start,
                       Value sums, const Deltas &deltas) {
  Arithmetic part = arithmetic;
  part.taps = count;
  buildUnrolledTaps(b, part,
                    {TapRun{count, samples}, weights, start,
                     /*getScratch=*/nullptr, sums, /*stopAtSums=*/true,
                     deltas});
}

Value ccv::buildConvElement(LocBuilder &b, const Arithmetic &arithmetic,
                            Value bias, TapFn weight, TapFn sample,
                            const Deltas &deltas) {
  ScalarEmitter scalar(b, arithmetic);
  return scalar.finish(scalar.addTaps(bias, weight, sample, deltas),
                       arithmetic.dataType);
}

Index ccv::getDeltaIndex(StatefulOp op, Index tap) {
  return op.isDynamicMode() ? op.getContractAttributes().deltaOffset + 1 - tap
                            : tap;
}

Value ccv::buildFinishTile(LocBuilder &b, const Arithmetic &arithmetic,
                           Value sums, Value output, ValueRange reduced) {
  SmallVector<Value> inputs = {sums};
  llvm::append_range(inputs, reduced);
  return buildElementwise(b, inputs, output, [&](ValueRange elements) {
    return ScalarEmitter(b, arithmetic)
        .finish(elements.front(), elements.back().getType(),
                elements.drop_front().drop_back());
  });
}

void ccv::buildReduceTile(LocBuilder &b, const Arithmetic &arithmetic,
                          Value sums, ValueRange reduced) {
  // LLVM merges what the parts have in common.
  for (size_t part : llvm::seq(reduced.size()))
    buildElementwise(b, sums, reduced[part], [&](ValueRange elements) {
      return ScalarEmitter(b, arithmetic).reduce(elements[0])[part];
    });
}

Value ccv::buildSlopeTile(LocBuilder &b, const Arithmetic &arithmetic,
                          Value sums, Value upstream, Value to) {
  if (arithmetic.activation == Activation::None)
    return buildWidenTile(b, arithmetic, upstream, to);
  return buildElementwise(b, {sums, upstream}, to, [&](ValueRange elements) {
    return ScalarEmitter(b, arithmetic).applySlope(elements[0], elements[1]);
  });
}

Value ccv::buildAddTap(LocBuilder &b, const Arithmetic &arithmetic, Value sum,
                       Value weight, Value sample) {
  return ScalarEmitter(b, arithmetic).addTap(sum, weight, sample);
}

Value ccv::buildRoundTile(LocBuilder &b, const Arithmetic &arithmetic,
                          Value from, Value to) {
  return buildElementwise(b, from, to, [&](ValueRange elements) {
    return ScalarEmitter(b, arithmetic)
        .round(elements[0], elements[1].getType());
  });
}

Value ccv::buildWidenTile(LocBuilder &b, const Arithmetic &arithmetic,
                          Value from, Value to) {
  return buildElementwise(b, from, to, [&](ValueRange elements) {
    return ScalarEmitter(b, arithmetic).widen(elements[0]);
  });
}

Value ccv::buildCopySamples(LocBuilder &b, const Arithmetic &arithmetic,
                            Value from, Value to) {
  if (getElementTypeOrSelf(from) == getElementTypeOrSelf(to))
    return buildCopy(b, from, to);
  return buildWidenTile(b, arithmetic, from, to);
}
