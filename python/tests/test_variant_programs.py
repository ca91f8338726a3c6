"""Deltas, other pools, trees and snapshots on tensors, in every lowering."""

import re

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


FORMS = """
!x = tensor<?x12xf32>
!w = tensor<12x1xTAPSxf32>
!d = tensor<?x?xTAPSxf32>
!p = tensor<?x12xWIDTHxf32>
!u = tensor<?x9x12xf32>
!i = tensor<?xi32>
!t = tensor<?x?xi32>
func.func @f(%x: !x, %w: !w, %o: !i, %p: !p, %slots: !i, %counts: !i, %d: !d, %parents: !i,
             %ends: !t, %saved: !t, %accepted: !i, %path: !t, %u: !u) -> (!x, !p) {
  %gated = arith.mulf %x, %x : !x
  %r:3 = ccv.pooled_causal_conv group_size(4) dilation(2) state_update_capacity(9)
      input(%gated : !x) weight(%w : !w) offsets(%o : !i) state_pool(%p : !p)
      slots(%slots : !i) capture_count(%counts : !i) tap_delta(%d : !d) parents(%parents : !i)
      snapshot_ends(%ends : !t) snapshot_slots(%saved : !t) output(%gated : !x)
      state_update(%u : !u)
  %committed = ccv.commit_state state_pool(%r#1 : !p) slots(%slots : !i)
      state_update(%r#2 : !u) accepted(%accepted : !i) path(%path : !t)
  return %r#0, %committed : !x, !p
}
"""  # noqa: E501


def prepare_forms(taps=3, lengths=(9, 0, 2, 30), snapshots=2):
    """Sequence 2 is padding, and two rows follow the last."""
    random, count = np.random.default_rng(0), len(lengths)
    tokens = sum(lengths) + (2 if sum(lengths) else 0)
    parents = [max(t - random.integers(1, 3), -1) for n in lengths for t in range(n)]
    saved = count + np.arange(count * snapshots).reshape(count, snapshots)
    floats = [
        (tokens, 12),
        (12, 1, taps),
        (count * 3 + 1, 12, 2 * taps),
        (tokens, 3, taps),
    ]
    x, w, pool, deltas = (np.round(4 * noise(*shape)) for shape in floats)
    arrays = [
        x, w, np.cumsum([0, *lengths]), pool,
        [3, 1, -1, 0] if count == 4 else range(count),
        [9] * count, deltas, (parents + [99, 99])[:tokens],
        random.integers(0, np.int32(lengths)[:, None] + 1, saved.shape),
        np.where(saved % 5 == 0, -1, saved), [3, 0, 1, 9][:count],
        random.integers(0, 9, (count, 9)), np.zeros((count, 9, 12), np.float32),
    ]  # fmt: skip
    return [
        a if getattr(a, "dtype", None) == np.float32 else np.int32(a) for a in arrays
    ]


def expect_forms(arrays, has_trees=True):
    x, w, offsets, pool, slots, counts, deltas, parents, *others = arrays
    ends, saved, accepted, path, _ = others
    pool = pool.copy()
    y, drafts = ccv.pooled_causal_conv(
        x * x, w, offsets, None, pool, slots, counts, group_size=4, dilation=2,
        state_update_capacity=9, tap_delta=deltas, snapshot_ends=ends,
        snapshot_slots=saved, parents=parents if has_trees else None,
    )  # fmt: skip
    ccv.commit_state(pool, slots, drafts, accepted, path=path)
    return [y, pool]


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(
    ("taps", "width", "has_trees"), [(3, "6", True), (2, "?", True), (17, "34", False)]
)
def test_deltas_trees_and_snapshots(tmp_path, taps, width, has_trees, lowering):
    source = FORMS.replace("TAPS", str(taps)).replace("WIDTH", width)
    if not has_trees:
        source = source.replace("parents(%parents : !i)", "")
    for sizes in ({}, {"snapshots": 0}, {"lengths": (0, 0)}, {"lengths": ()}):
        arrays = prepare_forms(taps, **sizes)
        assert_same(
            run(tmp_path, source, arrays, lowering), expect_forms(arrays, has_trees)
        )


def test_tap_deltas_are_tiled_in_whole_groups(tmp_path):
    script = tmp_path / "tile.mlir"
    tile = TILE.replace("HOW", "tile_using_for").replace("SIZE", "8")
    script.write_text(tile.replace("varlen", "pooled"))
    library = f"--transform-preload-library=transform-library-paths={script}"
    source = FORMS.replace("TAPS", "3").replace("WIDTH", "6")
    tiled = run_tool("ccv-opt", library, "--transform-interpreter", text=source)[0]
    assert "scf.for" in tiled
    assert_same(
        run(tmp_path, tiled, prepare_forms(), "cpu"), expect_forms(prepare_forms())
    )


@pytest.mark.parametrize("target", ["--target=cpu", "--target=cuda"])
def test_a_function_refuses_a_broken_tree_or_snapshot(tmp_path, target):
    source = FORMS.replace("TAPS", "3").replace("WIDTH", "6")
    for rule, argument, value in [
        ("R8", 7, 0), ("R9", 8, 10), ("R4", 9, 13), ("R5", 9, 0),
        ("R5", 9, 3), ("R5", 9, 6), ("R6", 11, 9),
    ]:  # fmt: skip
        arrays = prepare_forms()
        arrays[argument].flat[0] = value
        assert f"{rule}: " in refuse(tmp_path, source, arrays, 1, target)
    for constraint, argument in [("C15", 6), ("C17", 8), ("C16", 11)]:
        arrays = prepare_forms()
        arrays[argument] = arrays[argument][:, 1:]
        assert f"{constraint}: " in refuse(tmp_path, source, arrays, 1, target)


def make_static(source, arrays):
    """Gives each argument of FORMS the type of its array."""
    names = re.findall(r"(%\w+): !\w", source)
    for name, array in zip(names, arrays, strict=True):
        element = "f32" if array.dtype == np.float32 else "i32"
        spelled = f"tensor<{'x'.join(map(str, array.shape))}x{element}>"
        source = re.sub(rf"{name}( ?: )![it]\b", rf"{name}\1{spelled}", source)
        if element == "f32":
            source = re.sub(rf"(?m)^!{name[1]} = .*", f"!{name[1]} = {spelled}", source)
    return source


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(
    ("taps", "lengths", "snapshots"),
    [(1, (1,), 1), (3, (2, 0), 0), (2, (3, 1, 1, 9), 1)],
)
def test_those_forms_where_all_is_static(tmp_path, taps, lengths, snapshots, lowering):
    arrays = prepare_forms(taps, lengths, snapshots)
    found = run(tmp_path, make_static(FORMS, arrays), arrays, lowering)
    assert_same(found, expect_forms(arrays))


STACKED = """
!x = memref<2xLENGTHx16xf32>
!w = memref<16x1x4xf32>
!s = memref<2x16x3xf32>
func.func @f(%x: !x, %w: !w, %s: !s, %y: !x) {
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return
}
"""


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("length", [1, 5])
def test_a_static_stack_that_is_shorter_than_a_tile(tmp_path, length, target):
    x, w, state = (
        np.round(9 * noise(*s)) for s in ((2, length, 16), (16, 1, 4), (2, 16, 3))
    )
    found = run(
        tmp_path, STACKED.replace("LENGTH", str(length)), [x, w, state, 0 * x], target
    )
    y, final, _ = ccv.varlen_causal_conv(x, w, None, None, state)
    assert_same(found, [final, y])
