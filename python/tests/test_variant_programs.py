"""The dynamic mode and the other kinds of pool on tensors, in every lowering."""

import numpy as np
import pytest
from functions import assert_same, call, refuse, run_tool
from ml_dtypes import bfloat16
from support import dynamic_operands, dynamic_reference, noise

import ccv

pytestmark = pytest.mark.slow

LOWERINGS = ["cpu", "cuda", "loops", "gather"]

DYNAMIC = """
!x = tensor<?x?xbf16>
!w = tensor<?x1x2xbf16>
!s = tensor<?x?x1xbf16>
!d = tensor<?x?x?xbf16>
!m = tensor<?x?xbf16>
func.func @f(%x: !x, %w: !w, %o: tensor<?xi32>, %s: !s, %d: !d, %m: !m) -> (!x, !s) {
  %none = "onnx.NoValue"() {value} : () -> none
  %gated = arith.mulf %x, %x : !x
  %r:2 = "onnx.Custom"(%gated, %w, %o, %none, %s, %none, %d, %m) {
      function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft",
      group_size = 4 : si64, delta_offset = 1 : si64}
      : (!x, !w, tensor<?xi32>, none, !s, none, !d, !m) -> (!x, !s)
  %y = arith.addf %r#0, %x : !x
  return %y, %r#1 : !x, !s
}
"""

TILE = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %conv = transform.structured.match ops{["ccv.varlen_causal_conv"]} in %root : (!op) -> !op
    %tiled:2 = transform.structured.HOW %conv tile_sizes [0, SIZE] : (!op) -> (!op, !op)
    transform.yield
  }
}
"""  # noqa: E501

POOLED = """
!x = tensor<?x19xbf16>
!w = tensor<19x1x4xbf16>
!p = tensor<?x19xWIDTHxf32>
!i = tensor<?xi32>
func.func @f(%x: !x, %w: !w, %o: !i, %p: !p, %slots: !i, %cursor: !i) -> (!x, !p) {
  %gated = arith.mulf %x, %x : !x
  %r:2 = ccv.pooled_causal_conv state_layout("LAYOUT") pad_slot(0)
      input(%gated : !x) weight(%w : !w) offsets(%o : !i) state_pool(%p : !p)
      slots(%slots : !i) cursor(%cursor : !i) output(%gated : !x)
  return %r#0, %r#1 : !x, !p
}
"""


def run(folder, source, arrays, lowering):
    if lowering in ("cpu", "cuda"):
        return call(folder, source, arrays, 2, f"--target={lowering}")
    passes = ["--convert-onnx-to-ccv", f"--convert-ccv-to-linalg=form={lowering}"]
    return call(folder, run_tool("ccv-opt", *passes, text=source)[0], arrays, 2)


def prepare_dynamic():
    operands = dynamic_operands(bfloat16)
    x = operands["input"]
    y, final = dynamic_reference(**operands | {"input": x * x})
    return [a for a in operands.values() if isinstance(a, np.ndarray)], [y + x, final]


def prepare_pooled(cursor):
    # Whole numbers make each sum exact, however it is rounded.
    x, w = (np.round(4 * noise(*s)).astype(bfloat16) for s in ((12, 19), (19, 1, 4)))
    integers = map(np.int32, ([0, 1, 5, 5, 8, 11], [3, 1, 1, 0, 4], cursor))
    return [x, w, next(integers), np.round(999 * noise(5, 19, 6)), *integers]


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_an_imported_dynamic_node_with_neighbours(tmp_path, lowering):
    arrays, expected = prepare_dynamic()
    assert_same(run(tmp_path, DYNAMIC, arrays, lowering), expected)


@pytest.mark.parametrize("how", ["tile_using_for", "tile_using_forall"])
def test_the_dynamic_mode_is_tiled_in_whole_groups(tmp_path, how):
    def tile(size, expect=0):
        script = tmp_path / "tile.mlir"
        script.write_text(TILE.replace("HOW", how).replace("SIZE", str(size)))
        library = f"--transform-preload-library=transform-library-paths={script}"
        passes = ["--convert-onnx-to-ccv", library, "--transform-interpreter"]
        return run_tool("ccv-opt", *passes, text=DYNAMIC, expect=expect)

    arrays, expected = prepare_dynamic()
    tiled = tile(12)[0]
    assert "scf.for" in tiled
    assert_same(run(tmp_path, tiled, arrays, "cpu"), expected)
    assert "multiples of its group_size" in tile(10, expect=1)[1]


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(("layout", "width"), [("draft", "6"), ("ring", "?")])
def test_a_pool_with_a_cursor(tmp_path, layout, width, lowering):
    x, w, offsets, pool, slots, cursor = arrays = prepare_pooled([4, 2, -9, 99, 1])
    source = POOLED.replace("LAYOUT", layout).replace("WIDTH", width)
    found = run(tmp_path, source, arrays, lowering)
    y, _ = ccv.pooled_causal_conv(
        x * x,
        w,
        offsets,
        None,
        pool,
        slots,
        state_layout=layout,
        cursor=cursor,
        pad_slot=0,
    )
    assert_same(found, [y, pool])


STATIC = """
!x = tensor<LENGTHx3xf32>
!w = tensor<3x1x4xf32>
!p = tensor<1x3x6xf32>
func.func @f(%x: !x, %w: !w, %p: !p) -> (!x, !p) {
  %cursor = arith.constant dense<4> : tensor<1xi32>
  %r:2 = ccv.pooled_causal_conv state_layout("LAYOUT") input(%x : !x) weight(%w : !w)
      state_pool(%p : !p) cursor(%cursor : tensor<1xi32>) output(%x : !x)
  return %r#0, %r#1 : !x, !p
}
"""


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(
    ("layout", "length"), [("draft", 1), ("draft", 4), ("ring", 2), ("ring", 8)]
)
def test_a_cursor_where_all_is_static(tmp_path, layout, length, lowering):
    x, w, pool = (np.round(9 * noise(*s)) for s in ((length, 3), (3, 1, 4), (1, 3, 6)))
    source = STATIC.replace("LAYOUT", layout).replace("LENGTH", str(length))
    found = run(tmp_path, source, [x, w, pool], lowering)
    y, _ = ccv.pooled_causal_conv(
        x, w, [0, length], None, pool, None, state_layout=layout, cursor=[4]
    )
    assert_same(found, [y, pool])


@pytest.mark.parametrize("target", ["--target=cpu", "--target=cuda"])
def test_a_function_refuses_what_breaks_r7_or_c12(tmp_path, target):
    source = POOLED.replace("LAYOUT", "draft").replace("WIDTH", "6")
    assert "R7: cursor" in refuse(
        tmp_path, source, prepare_pooled([5, 2, 1, 1, 1]), 1, target
    )
    *arrays, deltas, mask = prepare_dynamic()[0]
    for last in ([deltas[:, :2], mask], [deltas[..., 1:], mask], [deltas, mask[1:]]):
        assert "C12: " in refuse(tmp_path, DYNAMIC, [*arrays, *last], 1, target)
