"""Whole functions in ccv-run: their arguments, their errors, and their neighbours."""

import json
import os

import ml_dtypes
import numpy as np
import pytest
from functions import (
    TARGETS,
    TYPE_NAMES,
    assert_same,
    call,
    prepare,
    refuse,
    run_tool,
)
from onnx_models import run_node
from support import DTYPES, ROOT, assert_matches, noise, operands, reference

on_both = pytest.mark.parametrize("target", [f"--target={name}" for name in TARGETS])

TYPES = """
!x = tensor<?x37xf32>
!w = tensor<37x1x4xf32>
!o = tensor<?xi32>
!b = tensor<37xf32>
!s = tensor<?x37x3xf32>
"""
CONV = """ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) offsets(%o : !o)
    bias(%b : !b) initial_state(%s : !s)"""
RESIDUAL = f"""{TYPES}
func.func @f(%x: !x, %w: !w, %o: !o, %b: !b, %s: !s, %r: !x) -> (!x, !s) {{
  %y, %f = {CONV} output(%x : !x) final_state(%s : !s)
  %sum = arith.addf %y, %r : !x
  return %sum, %f : !x, !s
}}"""
ON_MEMREFS = f"""{TYPES.replace("tensor", "memref")}
func.func @f(%x: !x, %w: !w, %o: !o, %b: !b, %s: !s, %y: !x) {{
  {CONV} output(%y : !x) final_state(%s : !s)
  return
}}"""


def layer_arrays(**changes):
    arrays = operands() | {"extra": np.zeros((76, 37), np.float32)} | changes
    return list(arrays.values())


@pytest.mark.parametrize(
    "flag", ["--target=cuda", "--threads=1", "--pipeline=portable"]
)
def test_a_function_gives_its_results(flag, tmp_path):
    results = call(tmp_path, RESIDUAL, layer_arrays(), 2, flag)
    assert_matches(results, reference(**operands())[:2])


@on_both
def test_written_memrefs_are_outputs(target, tmp_path):
    state, output = call(tmp_path, ON_MEMREFS, layer_arrays(), 2, target)
    assert_matches([output, state], reference(**operands())[:2])


def test_buffers_may_say_that_they_are_on_the_gpu(tmp_path):
    source = ON_MEMREFS.replace("32>", "32, #gpu.address_space<global>>")
    state, output = call(tmp_path, source, layer_arrays(), 2, "--target=cuda")
    assert_matches([output, state], reference(**operands())[:2])
    assert "FAIL f" in refuse(tmp_path, source, layer_arrays(), 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bias": noise(36)}, "3 (%b): expected f32 [37], found f32 [36] in"),
        ({"bias": noise(37, 1)}, "3 (%b): expected f32 [37], found f32 [37, 1]"),
        ({"input": np.zeros((76, 37))}, "0 (%x): expected f32 [?, 37], found f64"),
        ({"cumulative_sequence_length": np.arange(5.0)}, "2 (%o): expected i32 [?]"),
        ({"bias": np.zeros(37, np.uint32)}, "argument 3 (%b): "),
    ],
)
def test_a_wrong_file_names_its_argument(changes, message, tmp_path):
    assert message in refuse(tmp_path, RESIDUAL, layer_arrays(**changes), 2)


def test_a_wrong_count_names_what_is_missing(tmp_path):
    arrays, output = layer_arrays(), f"--output={tmp_path}/y.npy"
    assert "none for argument 5 (%r)" in refuse(tmp_path, RESIDUAL, arrays[:-1], 2)
    assert "in6.npy" in refuse(tmp_path, RESIDUAL, [*arrays, noise(1)], 2)
    assert "none for result 1" in refuse(tmp_path, RESIDUAL, arrays, 2, output)
    assert "none for argument 5 (%y)" in refuse(tmp_path, ON_MEMREFS, arrays, 2, output)
    assert not (tmp_path / "y.npy").exists()


@on_both
@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({"initial_state": noise(3, 37, 3)}, ["C5: initial_state", "argument 4 (%s)"]),
        ({"extra": noise(75, 37)}, ["f.mlir:11: 'linalg.generic'", "argument 5 (%r)"]),
        ({"extra": noise(77, 37)}, ["argument 5 (%r)"]),
        ({"extra": noise(0, 37)}, ["argument 5 (%r)"]),
        ({"cumulative_sequence_length": np.int32([0, 9, 5, 6, 76])}, ["R2: offsets"]),
        ({"cumulative_sequence_length": np.int32([0, 5, 5, 6, 99])}, ["R3: offsets"]),
    ],
)
@pytest.mark.slow
def test_sizes_and_rules_are_checked_as_it_runs(changes, parts, target, tmp_path):
    outputs = [f"--output={tmp_path}/{name}.npy" for name in "yf"]
    flags = [target, "--no-fusion", *outputs]
    printed = refuse(tmp_path, RESIDUAL, layer_arrays(**changes), 1, *flags)
    assert all(part in printed for part in parts), printed
    assert not list(tmp_path.glob("[yf].npy*"))


def test_no_output_replaces_another_file(tmp_path):
    for first, second in [("in4.npy", "y.npy"), ("f.mlir", "y.npy"), ("y", "./y")]:
        flags = [f"--output={tmp_path}/{name}" for name in (first, second)]
        assert "would overwrite" in refuse(
            tmp_path, RESIDUAL, layer_arrays(), 2, *flags
        )
    flags = [f"--output={tmp_path}/{name}" for name in ("y.npy", "absent/f.npy")]
    assert "No such file" in refuse(tmp_path, RESIDUAL, layer_arrays(), 2, *flags)
    assert not list(tmp_path.glob("y.npy*"))


def test_the_function_is_chosen_by_name(tmp_path):
    source = RESIDUAL + "func.func @other() { return }"
    assert "one of f, other, found none" in refuse(tmp_path, source, [], 2)
    assert "PASS other" in refuse(tmp_path, source, [], 0, "--function=other")


def test_it_is_timed_beside_a_copy(tmp_path):
    arguments = prepare(tmp_path, RESIDUAL, layer_arrays())
    line = json.loads(run_tool("ccv-run", *arguments, "--bench", "--json")[0])
    assert line["name"] == "f"
    assert 0 < line["copy_seconds"] < line["seconds"] < line["compile_seconds"]
    printed, _ = run_tool("ccv-run", *arguments, "--bench", "--target=cuda", expect=1)
    assert "gives no timings" in printed


def test_a_benchmark_does_not_change_the_outputs(tmp_path):
    once = call(tmp_path, ON_MEMREFS, layer_arrays(), 2)
    assert_same(call(tmp_path, ON_MEMREFS, layer_arrays(), 2, "--bench"), once)


@on_both
def test_scalars_and_single_elements_cross_to_the_host(target, tmp_path):
    source = """
    func.func @f(%x: tensor<?xbf16>, %i: index, %v: bf16, %none: tensor<0x2xi8>)
        -> (bf16, tensor<?xbf16>, index, tensor<2xbf16>, tensor<0x2xi8>) {
      %c0 = arith.constant 0 : index
      %old = tensor.extract %x[%i] : tensor<?xbf16>
      %new = tensor.insert %v into %x[%i] : tensor<?xbf16>
      %n = tensor.dim %x, %c0 : tensor<?xbf16>
      %pair = tensor.from_elements %old, %v : tensor<2xbf16>
      return %old, %new, %n, %pair, %none
          : bf16, tensor<?xbf16>, index, tensor<2xbf16>, tensor<0x2xi8>
    }"""

    def bf16(value):
        return np.array(value, ml_dtypes.bfloat16)

    none = np.zeros((0, 2), np.int8)
    assert_same(
        call(
            tmp_path, source, [bf16([1, 2, 3]), np.int64(1), bf16(7), none], 5, target
        ),
        [bf16(2), bf16([1, 7, 3]), np.array(3), bf16([2, 7]), none],
    )
    arrays = [bf16([1]), np.int64(1), bf16(7), none]
    assert "out-of-bounds" in refuse(tmp_path, source, arrays, 1, target)


@on_both
def test_results_of_a_call_do_not_share_a_buffer(target, tmp_path):
    source = """!t = tensor<3xf32>
    func.func private @twice(%x: !t) -> (!t, !t) {
      %y = arith.negf %x : !t
      return %y, %y : !t, !t
    }
    func.func @f(%x: !t) -> (!t, !t, !t) {
      %a, %b = call @twice(%x) : (!t) -> (!t, !t)
      %c = arith.mulf %a, %a : !t
      return %b, %c, %c : !t, !t, !t
    }"""
    x = noise(3)
    assert_same(call(tmp_path, source, [x], 3, target), [-x, x * x, x * x])


def elementwise(op, dtype, result=None):
    element = f"tensor<?x{TYPE_NAMES.get(dtype, dtype)}>"
    return f"""func.func @f(%x: {element}) -> {result or element} {{
      %y = {op} : {element} {f"to {result}" if result else ""}
      return %y : {result or element}
    }}"""


@on_both
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_step_of_a_neighbour_rounds(dtype, target, tmp_path):
    source = f"""!t = tensor<?x{TYPE_NAMES[dtype]}>
    func.func @f(%a: !t, %b: !t) -> (!t, !t) {{
      %0 = arith.mulf %a, %b : !t
      %1 = arith.addf %0, %a : !t
      %2 = arith.divf %1, %b : !t
      %3 = math.absf %2 : !t
      %4 = math.sqrt %3 : !t
      %less = arith.cmpf olt, %a, %b : !t
      %5 = arith.select %less, %4, %1 : tensor<?xi1>, !t
      %6 = math.floor %2 : !t
      %7 = arith.minimumf %6, %a : !t
      return %5, %7 : !t, !t
    }}"""
    a, b = noise(2, 1000, dtype=dtype)
    quotient = (a * b + a) / b
    expected = [
        np.where(a < b, np.sqrt(abs(quotient)), a * b + a),
        np.minimum(np.floor(quotient), a),
    ]
    assert_same(call(tmp_path, source, [a, b], 2, target), expected)


@on_both
@pytest.mark.parametrize(
    ("op", "model"),
    [
        ("exp", np.exp),
        ("exp2", np.exp2),
        ("expm1", np.expm1),
        ("log", np.log),
        ("log1p", np.log1p),
        ("log2", np.log2),
        ("tanh", np.tanh),
        ("rsqrt", lambda x: 1 / np.sqrt(x)),
    ],
)
@pytest.mark.slow
def test_math_needs_no_toolkit(op, model, target, tmp_path):
    special = [0, -0.0, np.inf, -np.inf, np.nan, 1e-30, 200, -200]
    x = np.float32([*(noise(500) * 20), *(noise(100) * 1e-3), *special])
    (y,) = call(tmp_path, elementwise(f"math.{op} %x", np.float32), [x], 1, target)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, model(x.astype(float)).astype("f4"), 1e-5, 1e-37)


def test_math_that_needs_a_library_is_named_on_the_gpu(tmp_path):
    source, x = elementwise("math.sin %x", np.float32), noise(9)
    np.testing.assert_allclose(call(tmp_path, source, [x], 1)[0], np.sin(x), 1e-6)
    printed = refuse(tmp_path, source, [x], 1, "--target=cuda")
    assert "'math.sin' op has no lowering for the GPU" in printed


@on_both
def test_casts_to_bf16_round_once(target, tmp_path):
    """Each of these is just off a tie, which f32 would round it to."""
    ties, bf16 = np.array([257, 259]) * 2**22, "tensor<?xbf16>"
    expected = [np.array([258 * 2**22] * 2, np.float32).astype(ml_dtypes.bfloat16)]
    for op, element, dtype in [("truncf", "f64", float), ("sitofp", "i32", np.int32)]:
        source = elementwise(f"arith.{op} %x", element, bf16)
        x = (ties + [1, -1]).astype(dtype)
        assert_same(call(tmp_path, source, [x], 1, target), expected)


@on_both
def test_reductions_and_reshapes_run_too(target, tmp_path):
    source = """!x = tensor<5x6xf32>
    func.func @f(%x: !x, %w: tensor<6x6xf32>) -> (!x, tensor<?x6xf32>) {
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : !x
      %sums = linalg.fill ins(%zero : f32) outs(%empty : !x) -> !x
      %y = linalg.matmul ins(%x, %w : !x, tensor<6x6xf32>) outs(%sums : !x) -> !x
      %p = linalg.softmax dimension(1) ins(%y : !x) outs(%empty : !x) -> !x
      %both = tensor.concat dim(0) %x, %w : (!x, tensor<6x6xf32>) -> tensor<11x6xf32>
      %padded = tensor.pad %both low[1, 0] high[0, 0] {
      ^bb0(%i: index, %j: index):
        tensor.yield %zero : f32
      } : tensor<11x6xf32> to tensor<12x6xf32>
      %cast = tensor.cast %padded : tensor<12x6xf32> to tensor<?x6xf32>
      return %p, %cast : !x, tensor<?x6xf32>
    }"""
    x, w = noise(5, 6), noise(6, 6)
    p, padded = call(tmp_path, source, [x, w], 2, target)
    powers = np.exp(x.astype(float) @ w)
    np.testing.assert_allclose(p, powers / powers.sum(1, keepdims=True), 1e-5)
    np.testing.assert_array_equal(padded, np.concatenate([np.zeros((1, 6)), x, w]))


@on_both
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("rows", "length"), [(1, 70), (3, 2), (3, 1)])
@pytest.mark.slow
def test_the_dense_op_agrees_with_onnx_runtime(
    rows, length, is_dynamic, target, tmp_path
):
    b, n = "??" if is_dynamic else (rows, length)
    source = f"""!x = tensor<{b}x19x{n}xf32>
    !s = tensor<{b}x19x3xf32>
    !w = tensor<19x1x4xf32>
    func.func @f(%x: !x, %w: !w, %b: tensor<19xf32>, %s: !s) -> (!x, !s) {{
      %y, %f = "onnx.CausalConvWithState"(%x, %w, %b, %s) {{activation = "silu"}}
          : (!x, !w, tensor<19xf32>, !s) -> (!x, !s)
      "onnx.Return"(%y, %f) : (!x, !s) -> ()
    }}"""
    arrays = [noise(rows, 19, length), noise(19, 1, 4), noise(19), noise(rows, 19, 3)]
    assert_matches(
        call(tmp_path, source, arrays, 2, target),
        [
            array.astype(float)
            for array in run_node(
                arrays, op="CausalConvWithState", with_ccv=False, activation="silu"
            )
        ],
    )


@on_both
def test_an_empty_tensor_takes_a_new_shape(target, tmp_path):
    source = """func.func @f(%x: tensor<0x4xf32>) -> tensor<2x0x4xf32> {
      %y = tensor.expand_shape %x [[0, 1], [2]] output_shape [2, 0, 4]
          : tensor<0x4xf32> into tensor<2x0x4xf32>
      return %y : tensor<2x0x4xf32>
    }"""
    assert_same(call(tmp_path, source, [noise(0, 4)], 1, target), [noise(2, 0, 4)])


def stack_of_layers(count):
    """Each has weights and a state of its own, and a residual."""
    types = TYPES.replace("37", "2048").replace("f32", "bf16")
    parameters = "".join(f", %w{i}: !w, %s{i}: !s" for i in range(count))
    body = "".join(
        f"""%e{i} = tensor.empty(%n) : !x
        %y{i}, %f{i} = ccv.varlen_causal_conv activation("silu") input(%x{i} : !x)
            weight(%w{i} : !w) offsets(%o : !o) initial_state(%s{i} : !s)
            output(%e{i} : !x) final_state(%s{i} : !s)
        %x{i + 1} = arith.addf %y{i}, %x{i} : !x
        """
        for i in range(count)
    )
    states, results = "".join(f", %f{i}" for i in range(count)), "!x" + ", !s" * count
    return f"""{types}
    func.func @f(%x0: !x, %o: !o{parameters}) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x0, %c0 : !x
      {body}
      return %x{count}{states} : {results}
    }}"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_equal_layers_compile_once(target, tmp_path):
    pipeline = f"--ccv-{target}-pipeline"
    lowered, _ = run_tool("ccv-opt", pipeline, text=stack_of_layers(24))
    marker = "_work_item(%arg0" if target == "cpu" else "gpu.binary @ccv_module"
    assert lowered.count(marker) == 1

    # The best of a few turns, in the processor's time, is steady on a busy machine.
    seconds = {1: [], 24: []}
    flags = ["-", f"--target={target}", "--whole-functions", "-o", tmp_path / "f.o"]
    for count in [*seconds] * 3:
        start = sum(os.times()[2:4])
        run_tool("ccv-compile", *flags, text=stack_of_layers(count))
        seconds[count].append(sum(os.times()[2:4]) - start)
    print(seconds)
    assert min(seconds[24]) < 2 * min(seconds[1]), seconds


@on_both
def test_the_documented_example(target, tmp_path):
    source = (ROOT / "docs/examples/layers.mlir").read_text()
    arrays = [
        np.float32([[1, 10], [2, 20]]),
        np.int32([0, 2]),
        np.zeros((3, 1, 2, 1), "f"),
    ]
    output, _ = call(tmp_path, source, arrays, 2, target)
    np.testing.assert_array_equal(output, [[2, 20], [8, 100]])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("route", ["returned", "passed"])
def test_a_slice_with_dynamic_gaps_crosses_a_call(route, target, tmp_path):
    source = f"""!x = tensor<?x?xf32>
    func.func private @negate(%x: !x) -> !x {{
      %y = arith.negf %x : !x
      return %y : !x
    }}
    func.func @f(%x: !x, %rows: index, %columns: index) -> !x {{
      %y = arith.negf %x : !x
      %returned = tensor.extract_slice %y[0, 0] [%rows, %columns] [1, 1] : !x to !x
      %part = tensor.extract_slice %x[0, 0] [%rows, %columns] [1, 1] : !x to !x
      %passed = call @negate(%part) : (!x) -> !x
      return %{route} : !x
    }}"""
    arrays = [noise(4, 7), np.int64(3), np.int64(2)]
    found = call(tmp_path, source, arrays, 1, f"--target={target}")
    assert_same(found, [-arrays[0][:3, :2]])
