//===- ScalarForms.cpp - Float instructions as formulas -------------------===//
//
// Each is computed in f64. For one operation on narrower floats, to round that
// is to round the exact result.
//
//===----------------------------------------------------------------------===//

#include "ScalarForms.h"
#include "Floats.h"

#include <algorithm>

using namespace ccv::sim;

using FormTable = std::map<std::string, ScalarForm>;

namespace {

struct Format {
  std::string suffix;
  double (*read)(uint64_t);
  uint64_t (*write)(double);
};

} // namespace

/// With +0 above -0, and a number in place of a NaN.
static double getLarger(double a, double b) {
  return a == b && std::signbit(a) ? b : a == b ? a : std::fmax(a, b);
}

static void addArithmetic(FormTable &forms, const Format &format) {
  auto add = [&](const char *name, unsigned numInputs, auto compute) {
    forms[name + format.suffix] = {
        numInputs + 1, [=](uint64_t a, uint64_t b, uint64_t c) {
          return format.write(
              compute(format.read(a), format.read(b), format.read(c)));
        }};
  };
  auto unary = [&](const std::string &name, double (*compute)(double)) {
    add(name.c_str(), 1, [=](double a, double, double) { return compute(a); });
  };
  auto binary = [&](const char *name, auto compute) {
    add(name, 2, [=](double a, double b, double) { return compute(a, b); });
  };
  auto getSmaller = [](double a, double b) { return -getLarger(-a, -b); };
  unary("neg", [](double a) { return -a; });
  unary("abs", std::fabs);
  unary("sqrt.rn", std::sqrt);
  unary("rcp.rn", [](double a) { return 1 / a; });
  unary("cvt.rmi" + format.suffix, std::floor);
  unary("cvt.rpi" + format.suffix, std::ceil);
  unary("cvt.rzi" + format.suffix, std::trunc);
  unary("cvt.rni" + format.suffix, std::nearbyint);
  binary("add.rn", std::plus());
  binary("sub.rn", std::minus());
  binary("mul.rn", std::multiplies());
  binary("div.rn", std::divides());
  binary("copysign", [](double a, double b) { return std::copysign(b, a); });
  binary("max", getLarger);
  binary("min", getSmaller);
  binary("max.NaN", [](double a, double b) {
    return std::isunordered(a, b) ? NAN : getLarger(a, b);
  });
  binary("min.NaN", [=](double a, double b) {
    return std::isunordered(a, b) ? NAN : getSmaller(a, b);
  });
  add("fma.rn", 3,
      [](double a, double b, double c) { return std::fma(a, b, c); });
}

static void addComparisons(FormTable &forms, const Format &format) {
  auto add = [&](const char *ordered, const char *unordered, auto holds) {
    for (const char *name : {ordered, unordered})
      forms["setp." + (name + format.suffix)] = {
          3, [=](uint64_t first, uint64_t second, uint64_t) {
            double a = format.read(first), b = format.read(second);
            return std::isunordered(a, b) ? name == unordered
                                          : holds(a, b, name);
          }};
  };
  auto compare = [&](const char *ordered, const char *unordered, auto holds) {
    add(ordered, unordered,
        [=](double a, double b, const char *) { return holds(a, b); });
  };
  compare("eq", "equ", std::equal_to());
  compare("ne", "neu", std::not_equal_to());
  compare("lt", "ltu", std::less());
  compare("le", "leu", std::less_equal());
  compare("gt", "gtu", std::greater());
  compare("ge", "geu", std::greater_equal());
  add("num", "nan", [](double, double, const char *name) {
    return std::string_view(name) == "num";
  });
}

template <typename Integer>
static void addIntegerCasts(FormTable &forms, const Format &format,
                            const std::string &suffix) {
  forms["cvt.rn" + format.suffix + suffix] = {
      2, [=](uint64_t a, uint64_t, uint64_t) {
        return format.write(static_cast<Integer>(a));
      }};
  // It saturates, and a NaN gives 0.
  forms["cvt.rzi" + suffix + format.suffix] = {
      2, [=](uint64_t a, uint64_t, uint64_t) {
        using Limits = std::numeric_limits<Integer>;
        long double value = std::isnan(format.read(a)) ? 0 : format.read(a);
        return static_cast<Integer>(
            std::clamp<long double>(value, Limits::min(), Limits::max()));
      }};
}

/// Returns the form that does `half` on both halves of a register.
static ScalarForm getPair(const ScalarForm &half, int width) {
  uint64_t mask = (uint64_t{1} << width) - 1;
  return {half.numOperands, [=](uint64_t a, uint64_t b, uint64_t c) {
            return half.formula(a & mask, b & mask, c & mask) |
                   half.formula(a >> width & mask, b >> width & mask,
                                c >> width & mask)
                       << width;
          }};
}

static void addPairs(FormTable &forms, const std::string &suffix) {
  for (const char *name : {"abs", "neg", "add.rn", "sub.rn", "mul.rn", "fma.rn",
                           "max", "min", "max.NaN", "min.NaN"})
    forms[name + suffix + "x2"] = getPair(forms.at(name + suffix), 16);
}

/// Only the first input of these is narrow.
static void addMixed(FormTable &forms, const Format &wide,
                     const Format &narrow) {
  for (auto [name, sign] : {std::pair("add.rn", 1), {"sub.rn", -1}})
    forms[name + wide.suffix + narrow.suffix] = {
        3, [=, sign = sign](uint64_t a, uint64_t b, uint64_t) {
          return wide.write(narrow.read(a) + (sign * wide.read(b)));
        }};
}

template <typename Integer>
static ScalarForm getSignedField() {
  return {4, [](uint64_t a, uint64_t position, uint64_t length) -> uint64_t {
            constexpr uint8_t width = 8 * sizeof(Integer);
            int count = std::min<uint8_t>(length, width);
            __int128 field = static_cast<Integer>(a);
            field >>= std::min<uint8_t>(position, width);
            __int128 sign = count > 0 ? __int128{1} << (count - 1) : 0;
            field = count > 0 ? ((field & ((2 * sign) - 1)) ^ sign) - sign : 0;
            return static_cast<std::make_unsigned_t<Integer>>(field);
          }};
}

static FormTable buildForms() {
  const Format formats[] = {
      {".f64", bitCast<double, uint64_t>, bitCast<uint64_t, double>},
      {".f32", [](uint64_t bits) -> double { return toFloat(bits); },
       [](double value) -> uint64_t { return toBits(value); }},
      {".f16", [](uint64_t bits) -> double { return fromF16(bits); },
       [](double value) -> uint64_t { return toF16(value); }},
      {".bf16", [](uint64_t bits) -> double { return toFloat(bits << 16); },
       [](double value) -> uint64_t { return toBF16(value); }}};
  FormTable forms;
  for (const Format &format : formats) {
    addArithmetic(forms, format);
    addComparisons(forms, format);
    addIntegerCasts<int16_t>(forms, format, ".s16");
    addIntegerCasts<uint16_t>(forms, format, ".u16");
    addIntegerCasts<int32_t>(forms, format, ".s32");
    addIntegerCasts<uint32_t>(forms, format, ".u32");
    addIntegerCasts<int64_t>(forms, format, ".s64");
    addIntegerCasts<uint64_t>(forms, format, ".u64");
  }
  addPairs(forms, ".f16");
  addPairs(forms, ".bf16");
  addMixed(forms, formats[1], formats[2]);
  addMixed(forms, formats[1], formats[3]);
  forms["sub.rn.f32x2"] = getPair(forms.at("sub.rn.f32"), 32);
  forms["bfe.s32"] = getSignedField<int32_t>();
  forms["bfe.s64"] = getSignedField<int64_t>();
  auto convert = [](const Format &to, const Format &from) {
    return ScalarForm{2, [=](uint64_t a, uint64_t, uint64_t) {
                        return to.write(from.read(a));
                      }};
  };
  forms["cvt.f64.f32"] = convert(formats[0], formats[1]);
  forms["cvt.f64.f16"] = convert(formats[0], formats[2]);
  forms["cvt.f64.bf16"] = convert(formats[0], formats[3]);
  forms["cvt.rn.f32.f64"] = convert(formats[1], formats[0]);
  return forms;
}

const FormTable &ccv::sim::getScalarForms() {
  static const FormTable forms = buildForms();
  return forms;
}
