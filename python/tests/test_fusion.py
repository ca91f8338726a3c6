"""Fusion in whole functions: math, regions written by hand, and constant weights."""

import math
import platform

import ml_dtypes
import numpy as np
import pytest
from functions import TARGETS, TYPE_NAMES, assert_same, call, prepare, refuse, run_tool
from support import noise

on_both = pytest.mark.parametrize("target", [f"--target={name}" for name in TARGETS])

FLAGS = ["--target=cpu", "--target=cuda"]
if platform.machine() == "x86_64":
    # It has no FMA.
    FLAGS.append("--cpu=x86-64-v2")
MODELS = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def around_identity(before="", after="", regions="", element="f32"):
    """The convolution gives its samples. `before` defines %in, and `after` %out."""
    return f"""!x = tensor<?x19x{element}>
    !s = tensor<1x19x1x{element}>
    func.func @f(%x: !x, %g: !x) -> !x {{
      %one = arith.constant dense<{[[[0.0, 1.0]]] * 19}> : tensor<19x1x2x{element}>
      %s = arith.constant dense<0.0> : !s
      {before or "%in = tensor.cast %x : !x to !x"}
      %y, %f = ccv.varlen_causal_conv input(%in : !x)
          weight(%one : tensor<19x1x2x{element}>) initial_state(%s : !s)
          output(%x : !x) final_state(%s : !s) {regions}
      {after or "%out = tensor.cast %y : !x to !x"}
      return %out : !x
    }}"""


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("op", MODELS)
@pytest.mark.slow
def test_math_is_within_its_tolerance_and_as_unfused(op, flag, tmp_path):
    source = around_identity(after=f"%out = math.{op} %y : !x")
    assert "consumer" in run_tool("ccv-opt", "--ccv-fuse-elementwise", text=source)[0]
    x = np.float32([*(noise(40, 19) * 20), *noise(40, 19), *(noise(9, 19) * 1e-3)])
    fused = call(tmp_path, source, [x, x], 1, flag)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(fused[0], MODELS[op](x.astype(float)), 1e-5, 1e-37)
    assert_same(fused, call(tmp_path, source, [x, x], 1, flag, "--no-fusion"))


@on_both
def test_a_producer_may_take_a_power_in_bf16(target, tmp_path):
    steps = """%three = arith.constant dense<3.0> : !x
      %cube = math.powf %x, %three : !x
      %sum = arith.addf %x, %cube : !x
      %t = math.tanh %sum : !x
      %in = arith.mulf %t, %g : !x"""
    source = around_identity(steps, element="bf16").replace("?", "5")
    assert not run_tool("ccv-opt", "--ccv-fuse-elementwise", text=source)[1]
    x, g = noise(2, 5, 19, dtype=ml_dtypes.bfloat16)
    cube = (x.astype(float) ** 3).astype(x.dtype)
    expected = np.tanh((x + cube).astype(float)).astype(x.dtype) * g
    assert_same(call(tmp_path, source, [x, g], 1, target), [expected])


@on_both
def test_a_bf16_constant_may_be_selected(target, tmp_path):
    steps = """%half = arith.constant dense<0.5> : !x
      %less = arith.cmpf olt, %y, %g : !x
      %out = arith.select %less, %half, %y : tensor<9x19xi1>, !x"""
    source = around_identity(after=steps, element="bf16").replace("?", "9")
    x, g = noise(2, 9, 19, dtype=ml_dtypes.bfloat16)
    expected = np.where(x < g, x.dtype.type(0.5), x)
    assert_same(call(tmp_path, source, [x, g], 1, target), [expected])


@on_both
def test_a_long_sum_is_fused_in_part(target, tmp_path):
    steps = "%c0 = arith.constant 0 : index\n%n = tensor.dim %x, %c0 : !x\n"
    for row in range(40):
        steps += f"""%g{row} = tensor.extract_slice %g[{row}, 0] [%n, 19] [1, 1]
            : !x to !x
          %sum{row} = arith.addf {f"%sum{row - 1}" if row else "%y"}, %g{row} : !x
        """
    source = around_identity(after=steps + "%out = arith.negf %sum39 : !x")
    _, remarks = run_tool("ccv-opt", "--ccv-fuse-elementwise", text=source)
    assert remarks.count("at most 64 steps and 16 operands") == 1
    x, g = noise(9, 19), noise(48, 19)
    expected = -sum((g[row : row + 9] for row in range(40)), x)
    assert_same(call(tmp_path, source, [x, g], 1, target), [expected])


def test_a_region_that_needs_the_library_runs_outside(tmp_path):
    sine = "{ ^bb0(%a: f32): %b = math.sin %a : f32 ccv.yield %b : f32 }"
    source, x = (
        around_identity(regions=f"producer {sine} consumer {sine}"),
        noise(7, 19),
    )
    (y,) = call(tmp_path, source, [x, x], 1)
    np.testing.assert_allclose(y, np.sin(np.sin(x)), 1e-6)
    printed = refuse(tmp_path, source, [x, x], 1, "--target=cuda")
    assert "the producer runs outside the kernel" in printed
    assert "'math.sin' op has no lowering for the GPU" in printed


@on_both
@pytest.mark.parametrize("rows", [0, 6, 8])
def test_the_sizes_of_a_fused_operand_are_checked(rows, target, tmp_path):
    source = around_identity(after="%out = arith.addf %y, %g : !x")
    printed = refuse(tmp_path, source, [noise(7, 19), noise(rows, 19)], 1, target)
    assert "C13: consumer input 0: expected N in dimension 0" in printed
    assert "argument 1 (%g)" in printed


@on_both
def test_only_equal_regions_share_a_kernel(target, tmp_path):
    layers = "".join(
        f"""%y{i}, %f{i} = ccv.varlen_causal_conv input(%x{i} : !x) weight(%w : !w)
            initial_state(%s : !s) output(%g : !x) final_state(%s : !s)
        %x{i + 1} = arith.{op} %y{i}, %g : !x
        """
        for i, op in enumerate(["addf", "mulf", "addf"])
    )
    source = f"""!x = tensor<5x19xf32>
    !w = tensor<19x1x1xf32>
    !s = tensor<1x19x0xf32>
    func.func @f(%x0: !x, %g: !x, %w: !w, %s: !s) -> !x {{
      {layers} return %x3 : !x
    }}"""
    x, g = noise(2, 5, 19)
    arrays = [x, g, np.ones((19, 1, 1), np.float32), noise(1, 19, 0)]
    assert_same(call(tmp_path, source, arrays, 1, target), [(x + g) * g + g])
    text, _ = run_tool(
        "ccv-run", *prepare(tmp_path, source, []), "--emit=linalg", target
    )
    assert text.count("{ccv.kernel") == 2


@pytest.mark.parametrize("dtype", TYPE_NAMES)
@pytest.mark.parametrize("has_constant_bias", [False, True])
@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.slow
def test_constant_weights_give_the_bits_of_given_ones(
    dtype, has_constant_bias, rows, tmp_path
):
    element = TYPE_NAMES[dtype]
    stack, bias = noise(2, 37, 1, 4, dtype=dtype), noise(37, dtype=dtype)
    source = f"""!x = tensor<?x37x{element}>
    !stack = tensor<2x37x1x4x{element}>
    !w = tensor<37x1x4x{element}>
    !b = tensor<37x{element}>
    !s = tensor<1x37x3x{element}>
    func.func @f(%x: !x, %s: !s, %given: !stack, %bias: !b) -> (!x, !s) {{
      %stored = arith.constant dense_resource<weights> : !stack
      %known = arith.constant dense<{bias.astype(float).tolist()}> : !b
      %w = tensor.extract_slice %given[1, 0, 0, 0] [1, 37, 1, 4] [1, 1, 1, 1]
          : !stack to !w
      %y, %f = ccv.varlen_causal_conv activation("silu") input(%x : !x) weight(%w : !w)
          bias(%bias : !b) initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      return %y, %f : !x, !s
    }}
    {{-# dialect_resources: {{builtin: {{
      weights: "0x40000000{stack.tobytes().hex()}"}}}} #-}}"""
    arrays = [noise(rows, 37, dtype=dtype), noise(1, 37, 3, dtype=dtype), stack, bias]
    expected = call(tmp_path, source, arrays, 2)
    source = source.replace("%given[", "%stored[")
    if has_constant_bias:
        source = source.replace("bias(%bias", "bias(%known")
    assert_same(call(tmp_path, source, arrays, 2), expected)
    assert "@packed" in run_tool("ccv-opt", "--ccv-cpu-pipeline", text=source)[0]


@pytest.mark.parametrize("shape", [(2, 3, 70001), (700, 3, 33), (0, 3, 33), (2, 2, 5)])
def test_neighbours_that_are_left_span_work_items(shape, tmp_path):
    source = (
        around_identity().replace("@f", "private @g")
        + """
    !t = tensor<?x?x?xf32>
    !mask = tensor<?x?x?xi1>
    func.func @f(%x: !x, %a: !t, %b: !t, %row: tensor<?xf32>) -> (!x, !t, !mask) {
      %y = call @g(%x, %x) : (!x, !x) -> !x
      %turned = linalg.transpose ins(%b : !t) outs(%a : !t) permutation = [2, 0, 1]
      %rows = linalg.broadcast ins(%row : tensor<?xf32>) outs(%a : !t)
          dimensions = [0, 2]
      %sum = linalg.map { arith.addf } ins(%turned, %rows : !t, !t) outs(%turned : !t)
      %less = arith.cmpf olt, %sum, %a : !t
      return %y, %sum, %less : !x, !t, !mask
    }"""
    )
    x, a, row = noise(1, 19), noise(*shape), noise(shape[1])
    b = noise(*shape[1:], shape[0])
    total = b.transpose(2, 0, 1) + row[:, None]
    assert_same(call(tmp_path, source, [x, a, b, row], 3), [x, total, total < a])
