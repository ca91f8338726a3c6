"""A whole function gives its result or an error, and never dies of a signal."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from functions import TARGETS, assert_same, call, refuse, run_tool
from support import noise

on_both = pytest.mark.parametrize("target", [f"--target={name}" for name in TARGETS])


def after_a_convolution(body, width=64, element="f32", result="f32"):
    """The convolution changes nothing. `body` makes %r of its element %a."""
    return f"""!x = tensor<?x{width}x{element}>
    !w = tensor<{width}x1x1x{element}>
    !s = tensor<1x{width}x0x{element}>
    !r = tensor<?x{width}x{result}>
    #id = affine_map<(i, j) -> (i, j)>
    func.func @f(%x: !x, %k: i64) -> !r {{
      %w = arith.constant dense<1.0> : !w
      %s = tensor.empty() : !s
      %y, %t = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
          initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : !x
      %e = tensor.empty(%n) : !r
      %z = linalg.generic
          {{indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}}
          ins(%y : !x) outs(%e : !r) {{
      ^bb0(%a: {element}, %o: {result}):
        {body}
        linalg.yield %r : {result}
      }} -> !r
      return %z : !r
    }}"""


@on_both
@pytest.mark.parametrize("name", ["log", "log2", "log1p", "expm1", "tanh", "sqrt"])
@pytest.mark.slow
def test_fused_math_keeps_its_bound_for_subnormals(name, target, tmp_path):
    x = np.float32([[*np.geomspace(1.5e-45, 2e-38, 62), 0, -1e-42]])
    source = after_a_convolution(f"%r = math.{name} %a : f32")
    (y,) = call(tmp_path, source, [x, np.int64(0)], 1, target)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, getattr(np, name)(x.astype(float)), 1e-5, 1e-37)


@on_both
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("power", [0, 9, -7, 1001, 2**40 + 1])
@pytest.mark.slow
def test_integer_powers(power, is_constant, target, tmp_path):
    exponent = "%c" if is_constant else "%k"
    source = after_a_convolution(
        f"%c = arith.constant {power} : i64 %r = math.fpowi %a, {exponent} : f32, i64"
    )
    x = np.float32([[*(1 + noise(58) / 20), -1.01, -1, 0, -2, np.inf, np.nan]])
    (y,) = call(tmp_path, source, [x, np.int64(power)], 1, target)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, (x.astype(float) ** power).astype("f4"), 1e-5)


@pytest.mark.parametrize(
    "flag", ["--target=cpu", "--target=cuda", "--pipeline=portable"]
)
def test_math_that_llvm_lacks(flag, tmp_path):
    source = """!h = tensor<?xf16>
    !i = tensor<?xi32>
    !b = tensor<?xi1>
    func.func @f(%x: !h, %i: !i, %k: !i) -> (!b, !b, !h, !i, !i, !i) {
      %infinite = math.isinf %x : !h
      %normal = math.isnormal %x : !h
      %power = math.fpowi %x, %k : !h, !i
      %whole = math.ipowi %i, %k : !i
      %zeros = math.ctlz %i : !i
      %ones = math.ctpop %i : !i
      return %infinite, %normal, %power, %whole, %zeros, %ones : !b, !b, !h, !i, !i, !i
    }"""
    x, i, k = np.float16([-np.inf, 1e-7, -2, 0]), [-1, 3, 3, 0], [-3, -1, 5, 0]
    found = call(tmp_path, source, [x, np.int32(i), np.int32(k)], 6, flag)
    assert [array.tolist() for array in found] == [
        [True, False, False, False],
        [False, False, True, False],
        [0, np.inf, -32, 1],
        [-1, 0, 243, 1],
        [0, 30, 30, 32],
        [32, 2, 2, 0],
    ]
    arrays = [x[:1], np.int32([0]), np.int32([-1])]
    assert "division by zero" in refuse(tmp_path, source, arrays, 1, flag)


@on_both
@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_a_matmul_widens_its_operands(element, target, tmp_path):
    source = f"""!a = tensor<2x3x{element}>
    !b = tensor<3x2x{element}>
    !y = tensor<2x2xf32>
    func.func @f(%a: !a, %b: !b, %z: !y) -> !y {{
      %y = linalg.matmul ins(%a, %b : !a, !b) outs(%z : !y) -> !y
      return %y : !y
    }}"""
    dtype = ml_dtypes.bfloat16 if element == "bf16" else np.float16
    a, z = np.arange(6, dtype="f4").reshape(2, 3), np.ones((2, 2), "f4")
    arrays = [a.astype(dtype), a.T.astype(dtype), z]
    for cpu in ["--cpu=native", "--cpu=x86-64"] if "cpu" in target else [target]:
        assert_same(call(tmp_path, source, arrays, 1, cpu), [a @ a.T + z])


EXPANSION = """
func.func @f(%x: tensor<?x8xf32>, %b: index, %l: index) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x8xf32>
  %s = tensor.extract_slice %x[0, 2] [%n, 4] [1, 1] : tensor<?x8xf32> to tensor<?x4xf32>
  %y = tensor.expand_shape %s [[0, 1], [2]] output_shape [%b, %l, 4]
      : tensor<?x4xf32> into tensor<?x?x4xf32>
  return %y : tensor<?x?x4xf32>
}"""


@on_both
@pytest.mark.parametrize("sizes", [(2, 3), (0, 5), (3, 0)])
def test_tokens_become_a_dynamic_batch_and_length(sizes, target, tmp_path):
    x = noise(sizes[0] * sizes[1], 8)
    found = call(tmp_path, EXPANSION, [x, *np.int64(sizes)], 1, target)
    assert_same(found, [x[:, 2:6].reshape(*sizes, 4)])


@on_both
def test_so_does_an_argument_itself(target, tmp_path):
    source = EXPANSION.replace("x8x", "x4x").replace("[0, 2]", "[0, 0]")
    source = source.replace("shape %s", "shape %x")
    x = noise(6, 4)
    found = call(tmp_path, source, [x, *np.int64([2, 3])], 1, target)
    assert_same(found, [x.reshape(2, 3, 4)])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [((2, 2), "do not multiply"), ((-2, -3), "negative"), ((2**63 - 3, 2), "2^48")],
)
def test_a_wrong_batch_and_length_are_refused(sizes, message, tmp_path):
    assert message in refuse(tmp_path, EXPANSION, [noise(6, 8), *np.int64(sizes)], 1)


@on_both
@pytest.mark.parametrize(
    "op", ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"]
)
@pytest.mark.slow
def test_an_integer_division_that_would_trap_is_an_error(op, target, tmp_path):
    source = after_a_convolution(
        f"%i = arith.fptosi %a : f32 to i64 %r = arith.{op} %i, %k : i64", result="i64"
    )
    x = np.full((1, 64), 8, "f4")
    found = call(tmp_path, source, [x, np.int64(4)], 1, target)
    assert_same(found, [np.full((1, 64), 0 if "rem" in op else 2)])
    message = f"'arith.{op}' op: division by zero"
    assert message in refuse(tmp_path, source, [x, np.int64(0)], 1, target)
    if op.endswith("si"):
        arrays = [x * -(2**60), np.int64(-1)]
        assert "overflows" in refuse(tmp_path, source, arrays, 1, target)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%r = index.divs %a, %b", "by zero"),
        ("%r = affine.apply affine_map<(i)[s] -> (i mod s)>(%a)[%b]", "by zero"),
        ("%r = affine.min affine_map<(i)[s] -> (i floordiv s, 4)>(%a)[%b]", "by zero"),
        (
            "%r, %q = affine.delinearize_index %a into (%a, %b) : index, index",
            "by zero",
        ),
        (
            """%r = scf.for %i = %b to %a step %b iter_args(%s = %a) -> index {
              %t = arith.muli %s, %s : index
              scf.yield %t : index
            }""",
            "step is not positive",
        ),
        (
            """%shape = tensor.from_elements %a, %a : tensor<2xindex>
            %y = tensor.reshape %x(%shape) : (!t, tensor<2xindex>) -> tensor<?x?xindex>
            %r = tensor.extract %y[%b, %b] : tensor<?x?xindex>""",
            "over 2^48",
        ),
        (
            """%y = tensor.extract_slice %x[0] [5] [%a] : !t to tensor<5xindex>
            %r = tensor.extract %y[%b] : tensor<5xindex>""",
            "over 2^48",
        ),
    ],
)
def test_so_are_other_indices_that_make_no_sense(body, message, tmp_path):
    source = f"""!t = tensor<?xindex>
    func.func @f(%a: index, %b: index, %x: !t) -> index {{
      {body}
      return %r : index
    }}"""
    assert message in refuse(tmp_path, source, [*np.int64([2**62, 0]), np.arange(3)], 1)


@on_both
def test_an_assertion_in_a_neighbour_is_an_error_of_the_call(target, tmp_path):
    source = after_a_convolution("""%zero = arith.constant 0.0 : f32
        %ok = arith.cmpf one, %a, %zero : f32
        cf.assert %ok, "100% zero"
        %one = arith.constant 1.0 : f32
        %r = arith.divf %one, %a : f32""")
    x = noise(5, 64)
    assert_same(call(tmp_path, source, [x, np.int64(0)], 1, target), [1 / x])
    x[4, 60] = 0
    assert "FAIL f: 100% zero" in refuse(tmp_path, source, [x, np.int64(0)], 1, target)


@on_both
def test_a_gather_is_held_to_its_bounds(target, tmp_path):
    source = after_a_convolution("""%i = arith.index_cast %k : i64 to index
        %r = tensor.extract %x[%i, %i] : !x""")
    x = noise(2, 64)
    assert (call(tmp_path, source, [x, np.int64(1)], 1, target)[0] == x[1, 1]).all()
    assert "out-of-bounds" in refuse(tmp_path, source, [x, np.int64(2**30)], 1, target)


FILL = """func.func @f(%a: index, %b: index) -> tensor<?x?xf32> {
  %one = arith.constant 1.0 : f32
  %y = tensor.splat %one[%a, %b] : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


@on_both
@pytest.mark.parametrize("sizes", [(2**32, 2**32), (2**62, 1), (-1, -1), (0, -1)])
def test_a_size_that_overflows_is_an_error(sizes, target, tmp_path):
    assert "over 2^48 elements" in refuse(tmp_path, FILL, np.int64(sizes), 1, target)


@pytest.mark.parametrize(
    ("shape", "message"),
    [(f"{2**32}x{2**32}", "over 2^48 elements"), (2**47, "out of memory")],
)
def test_so_is_a_constant_that_is_too_large(shape, message, tmp_path):
    source = f"""func.func @f() -> tensor<{shape}xf32> {{
      %y = arith.constant dense<1.0> : tensor<{shape}xf32>
      return %y : tensor<{shape}xf32>
    }}"""
    assert message in refuse(tmp_path, source, [], 1)


def test_the_stack_does_not_overflow(tmp_path):
    source = """func.func @f(%n: index, %size: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = memref.alloca(%size) : memref<?xindex>
      memref.store %n, %m[%c0] : memref<?xindex>
      %done = index.cmp eq(%n, %c0)
      %r = scf.if %done -> index {
        scf.yield %c1 : index
      } else {
        %less = arith.subi %n, %c1 : index
        %inner = func.call @f(%less, %c1) : (index, index) -> index
        %own = memref.load %m[%c0] : memref<?xindex>
        %sum = arith.remui %own, %inner : index
        %next = arith.addi %sum, %c1 : index
        scf.yield %next : index
      }
      return %r : index
    }"""
    assert_same(call(tmp_path, source, np.int64([1, 2**27]), 1), [np.array(1)])
    assert "too deep" in refuse(tmp_path, source, np.int64([2**40, 1]), 1)


def test_a_pool_of_static_sizes_runs_on_the_simulator(tmp_path):
    source = """!x = tensor<3x40xf32>
    !w = tensor<40x1x4xf32>
    !p = tensor<6x40x3xf32>
    func.func @f(%x: !x, %w: !w, %pool: !p, %slots: tensor<3xi32>) -> !x {
      %y, %p = ccv.pooled_causal_conv input(%x : !x) weight(%w : !w)
          state_pool(%pool : !p) slots(%slots : tensor<3xi32>) output(%x : !x)
      return %y : !x
    }"""
    arrays = [np.ones(shape, "f4") for shape in [(3, 40), (40, 1, 4), (6, 40, 3)]]
    (y,) = call(tmp_path, source, [*arrays, np.array([4, -1, 0])], 1, "--target=cuda")
    assert y.tolist() == [[4] * 40, [0] * 40, [4] * 40]
    printed = refuse(tmp_path, source, [*arrays, np.array([4, 2**32, 0])], 2)
    assert "argument 3 (%slots): element 1: expected a value that fits i32" in printed


@on_both
def test_a_long_chain_of_updates_keeps_what_is_read_later(target, tmp_path):
    steps = "".join(
        f"""%c{i} = arith.constant {i} : index
        %t{i + 1} = tensor.insert %v into %t{i}[%c{i}] : !t
        """
        for i in range(30)
    )
    source = f"""!t = tensor<30xf32>
    func.func private @update(%t0: !t, %v: f32) -> (!t, !t, !t, !t) {{
      {steps}
      return %t30, %t8, %t17, %t30 : !t, !t, !t, !t
    }}
    func.func @f(%t: !t, %v: f32) -> (!t, !t, !t, !t, !t) {{
      %r:4 = call @update(%t, %v) : (!t, f32) -> (!t, !t, !t, !t)
      %negated = arith.negf %r#0 : !t
      return %negated, %r#1, %r#2, %r#3, %t : !t, !t, !t, !t, !t
    }}"""
    t = noise(30)
    after = [np.where(np.arange(30) < n, np.float32(7), t) for n in (30, 8, 17, 30, 0)]
    found = call(tmp_path, source, [t, np.float32(7)], 5, target)
    assert_same(found, [-after[0], *after[1:]])


# A refused call writes nothing.


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    ]


def compile_step(folder, body):
    """Returns a function that calls `body` from C, and gives its message."""
    source = f"""!x = memref<?x1xf32>
    !w = memref<1x1x2xf32>
    !p = memref<?x1x1xf32>
    !i = memref<?xi32>
    !row = memref<?xi32, strided<[1], offset: ?>>
    func.func private @layer(%x: !x, %w: !w, %p: !p, %all: memref<2x?xi32>, %i: index,
                             %y: !x) {{
      %c1 = arith.constant 1 : index
      %b = memref.dim %all, %c1 : memref<2x?xi32>
      %slots = memref.subview %all[%i, 0] [1, %b] [1, 1] : memref<2x?xi32> to !row
      ccv.pooled_causal_conv input(%x : !x) weight(%w : !w) state_pool(%p : !p)
          slots(%slots : !row) output(%y : !x)
      return
    }}
    func.func @step(%x: !x, %w: !w, %p: !p, %all: memref<2x?xi32>, %y: !x) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %n = memref.dim %x, %c0 : !x
      %between = memref.alloc(%n) : !x
      {body}
      return
    }}""".replace("LAYER", "func.call @layer").replace(
        "TYPE", ": (!x, !w, !p, memref<2x?xi32>, index, !x) -> ()"
    )
    run_tool("ccv-compile", "-", "-o", folder / "step.so", text=source)
    library = ctypes.CDLL(folder / "step.so")

    def step(*arrays):
        tensors = (Tensor * len(arrays))(*(
            Tensor(a.ctypes.data, 1 if a.dtype == "f4" else 4, a.ndim, a.shape,
                   tuple(stride // 4 for stride in a.strides))
            for a in arrays
        ))  # fmt: skip
        call = (ctypes.c_int64 * 9)(72, ctypes.addressof(tensors), len(arrays))
        message = ctypes.create_string_buffer(1024)
        library.step(call, message)
        return message.value.decode()

    return step


FIRST = "LAYER(%x, %w, %p, %all, %c0, %between) TYPE"
SECOND = "LAYER(%between, %w, %p, %all, %c1, %y) TYPE"
TWO_LAYERS = {
    "in a row": FIRST + SECOND,
    "in a loop": """scf.for %i = %c0 to %c2 step %c1 iter_args(%from = %x) -> !x {
      %last = arith.cmpi eq, %i, %c1 : index
      %to = arith.select %last, %y, %between : !x
      LAYER(%from, %w, %p, %all, %i, %to) TYPE
      scf.yield %to : !x
    }""",
    "in a branch": f"""{FIRST} %any = arith.cmpi ne, %n, %c0 : index
      scf.if %any {{ {SECOND} }}""",
    "before a write to the slots": f"""{FIRST} {SECOND} %one = arith.constant 1 : i32
      memref.store %one, %all[%c0, %c0] : memref<2x?xi32>""",
}


@pytest.mark.parametrize("layers", TWO_LAYERS)
def test_a_refused_function_can_be_retried(layers, tmp_path):
    step = compile_step(tmp_path, TWO_LAYERS[layers])
    x, w = np.float32([[1], [2]]), np.ones((1, 1, 2), "f4")
    pool, y = np.zeros((4, 1, 1), "f4"), np.zeros((2, 1), "f4")
    for second, out, rule in [
        ([2, 4], y, "R4"),
        ([3, 3], y, "R5"),
        ([2, 3], y[:1], "C11"),
    ]:
        assert rule in step(x, w, pool, np.int32([[0, 1], second]), out)
        assert not pool.any() and not y.any()
    assert step(x, w, pool, np.int32([[0, 1], [2, 3]]), y) == ""
    assert pool.ravel().tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize(
    "mend",
    [
        "%three = arith.constant 3 : i32 memref.store %three, %all[%c1, %c0] "
        f": memref<2x?xi32> {SECOND}",
        f"%never = arith.cmpi eq, %n, %c0 : index scf.if %never {{ {SECOND} }}",
        f"scf.for %i = %c1 to %n step %c1 {{ {SECOND} }}",
    ],
    ids=["overwritten", "not taken", "no iteration"],
)
def test_a_slot_that_no_op_gets_is_not_refused(mend, tmp_path):
    step = compile_step(tmp_path, f"{FIRST} {mend}")
    x, w, pool = (
        np.ones((1, 1), "f4"),
        np.ones((1, 1, 2), "f4"),
        np.zeros((4, 1, 1), "f4"),
    )
    assert step(x, w, pool, np.int32([[0], [9]]), x.copy()) == ""
    assert pool[0] == 1


def test_many_sequences_are_checked_in_linear_time(tmp_path):
    """To compare all pairs would take an hour."""
    step, count = compile_step(tmp_path, FIRST + SECOND), 2_000_000
    x, pool = np.ones((count, 1), "f4"), np.zeros((count, 1, 1), "f4")
    slots = np.int32([np.arange(count), np.arange(count)[::-1]])
    assert step(x, np.ones((1, 1, 2), "f4"), pool, slots, x.copy()) == ""
    slots[1, 0] = 0
    assert "R5" in step(x, np.ones((1, 1, 2), "f4"), pool, slots, x.copy())
