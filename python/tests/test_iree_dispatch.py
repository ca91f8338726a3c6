"""ccv's tuned kernels inside the real IREE."""

import re

import iree.runtime
import numpy as np
import pytest
import test_gradient_op as gradients
import test_variant_programs as variants
from functions import assert_same, call, run_tool
from iree_support import call_in_iree, compile_for_iree, run_in_iree
from random_programs import Program
from random_spellings import Spelling
from support import assert_matches, noise, operands, reference
from test_exports import EXPORTS, assert_agrees, each_export, read_arrays

pytestmark = pytest.mark.slow

VARLEN = """
!x = tensor<?x?xf32>
!w = tensor<?x1xTAPSxf32>
!s = tensor<?x?xHISTORYxf32>
func.func @f(%x: !x, %w: !w, %o: tensor<?xi32>, %b: tensor<?xf32>, %s: !s) -> (!x, !s) {
  %r:2 = ccv.varlen_causal_conv activation("silu") input(%x : !x) weight(%w : !w)
      offsets(%o : tensor<?xi32>) bias(%b : tensor<?xf32>) initial_state(%s : !s)
      output(%x : !x) final_state(%s : !s)
  return %r#0, %r#1 : !x, !s
}
"""

POOLED = """
!x = tensor<?x40xf32>
!w = tensor<40x1x4xf32>
!p = tensor<?x40x3xf32>
!i = tensor<?xi32>
func.func @f(%x: !x, %w: !w, %o: !i, %p: !p ATTRIBUTES, %slots: !i) -> (!x, !p) {
  %r:2 = ccv.pooled_causal_conv input(%x : !x) weight(%w : !w) offsets(%o : !i)
      state_pool(%p : !p) slots(%slots : !i) output(%x : !x)
  return %r#0, %r#1 : !x, !p
}
"""


def write_varlen(taps):
    return VARLEN.replace("TAPS", str(taps)).replace("HISTORY", str(taps - 1))


def prepare_pooled(offsets=(0, 3, 9), slots=(4, 1)):
    x, weight, pool = noise(9, 40), noise(40, 1, 4), noise(6, 40, 3)
    return [x, weight, np.int32(offsets), pool, np.int32(slots)]


def run_and_read(folder, function, arrays, index):
    """Returns what the buffer of one argument holds after the call."""
    module = iree.runtime.load_vm_flatbuffer_file(
        str(folder / "f.vmfb"), driver="local-task"
    )
    device = iree.runtime.get_device("local-task")
    buffers = [iree.runtime.asdevicearray(device, array) for array in arrays]
    module[function](*buffers)
    return buffers[index].to_host()


@each_export
def test_an_export_gives_its_front_ends_results(path, tmp_path):
    arrays, expected = read_arrays(path, "in"), read_arrays(path, "ref")
    source = path.read_text()
    (function,) = re.findall(r"func.func (?:public )?@(\w+)", source)
    assert_agrees(call_in_iree(tmp_path, source, function, arrays, expected), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_spelling_gives_the_bits_of_ccv_run(seed, tmp_path):
    case = Spelling(seed)
    expected = call(tmp_path, case.source, case.arrays, case.count)
    found = call_in_iree(tmp_path, case.source, "main", case.arrays, expected)
    assert_same(found, expected)


@pytest.mark.parametrize("taps", [1, 4, 33, 200])
def test_one_module_takes_any_sizes_on_any_threads(taps, tmp_path):
    compile_for_iree(tmp_path, write_varlen(taps))
    for lengths, channels, device in [
        ((5, 0, 1, 70), 37, "local-sync"),
        ((0, 0), 3, "local-task"),
        ((1,) * 40, 5000, "local-task"),
        ((300, 2, 41), 2100, "local-task"),
    ]:
        arguments = operands(lengths=lengths, channels=channels, taps=taps)
        arguments["weight"] /= taps
        arrays = list(arguments.values())
        like = [arrays[0], arrays[-1]]
        found = run_in_iree(tmp_path, "f", arrays, like, f"--device={device}")
        assert_matches(found, reference(**arguments, activation="silu")[:2])


def test_sizes_that_disagree_are_refused(tmp_path):
    compile_for_iree(tmp_path, write_varlen(4))
    x, weight, *others = operands().values()
    with pytest.raises(AssertionError, match="C2: weight: expected C in dimension 0"):
        run_in_iree(tmp_path, "f", [x, weight[:-1], *others], [])


def test_a_pool_is_updated_in_place(tmp_path):
    source = POOLED.replace("ATTRIBUTES", "{iree.abi.output = 1 : index}")
    text = compile_for_iree(tmp_path, source)
    steps, _ = run_tool("iree-compile", "-", "--compile-to=stream", text=text)
    assert "stream.cmd.copy" not in steps and steps.count("stream.cmd.dispatch") == 1

    arrays = prepare_pooled()
    _, expected = call(tmp_path, source, arrays, 2)
    assert_same([run_and_read(tmp_path, "f", arrays, 3)], [expected])


def test_the_state_of_an_export_keeps_its_value(tmp_path):
    (path,) = (path for path in EXPORTS if path.stem == "fx-mamba2-decode-dynamic")
    compile_for_iree(tmp_path, path.read_text())
    arrays = read_arrays(path, "in")
    assert_same([run_and_read(tmp_path, "main", arrays, 1)], [arrays[1]])


def test_bad_offsets_and_slots_stay_inside_the_buffers(tmp_path):
    compile_for_iree(tmp_path, POOLED.replace("ATTRIBUTES", ""))
    most = np.iinfo(np.int32).max
    for offsets, slots, written in [
        ((0, 3, most), (4, 1), [1, 4]),
        ((-most, most, 9), (4, 1), [1, 4]),
        ((0, 8, -most), (4, 1), [1, 4]),
        ((0, 3, 9), (most, 1), [1]),
        ((0, 3, 9), (6, -most), []),
    ]:
        x, _, _, pool, _ = arrays = prepare_pooled(offsets, slots)
        _, found = run_in_iree(tmp_path, "f", arrays, [x, pool])
        assert_same([np.delete(found, written, 0)], [np.delete(pool, written, 0)])


# Some later programs meet faults of IREE's own, which the gather form meets too.
@pytest.mark.parametrize("seed", [*range(12), 13, 14])
def test_a_random_program_gives_its_models_bits(seed, tmp_path):
    case = Program(seed)
    found = call_in_iree(tmp_path, case.source, "main", case.inputs, case.expected)
    assert_same(found, case.expected)


def test_the_dynamic_mode_with_neighbours(tmp_path):
    arrays, expected = variants.prepare_dynamic()
    assert_same(
        call_in_iree(tmp_path, variants.DYNAMIC, "f", arrays, expected), expected
    )


def test_a_wide_pool_with_a_cursor(tmp_path):
    arrays = variants.prepare_pooled([4, 2, -9, 99, 1])
    source = variants.POOLED.replace("LAYOUT", "ring").replace("WIDTH", "?")
    expected = call(tmp_path, source, arrays, 2)
    assert_same(call_in_iree(tmp_path, source, "f", arrays, expected), expected)


def test_deltas_trees_and_snapshots(tmp_path):
    arrays = variants.prepare_forms()
    source = variants.FORMS.replace("TAPS", "3").replace("WIDTH", "6")
    expected = variants.expect_forms(arrays)
    assert_same(call_in_iree(tmp_path, source, "f", arrays, expected), expected)


def test_a_gradient(tmp_path):
    arrays = gradients.make_arrays(
        lengths=(5, 0, 900), channels=2100, taps=3, dilation=2
    )
    expected = call(tmp_path, gradients.PROGRAM, arrays, 4)
    assert_same(
        call_in_iree(tmp_path, gradients.PROGRAM, "f", arrays, expected), expected
    )


def test_a_scalar_and_a_neighbour_of_f64(tmp_path):
    source = """!x = tensor<9x40xf32>
    !d = tensor<9x40xf64>
    !w = tensor<40x1x2xf32>
    !s = tensor<1x40x1xf32>
    func.func @f(%x: !x, %w: !w, %s: !s, %scale: tensor<f32>) -> !x {
      %scalar = tensor.extract %scale[] : tensor<f32>
      %factor = tensor.splat %scalar : !x
      %scaled = arith.mulf %x, %factor : !x
      %y, %t = ccv.varlen_causal_conv input(%scaled : !x) weight(%w : !w)
          initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      %wide = arith.extf %y : !x to !d
      %steps = arith.constant dense<[STEPS]> : !d
      %sum = arith.addf %wide, %steps : !d
      %r = arith.truncf %sum : !d to !x
      return %r : !x
    }""".replace("[STEPS]", str(np.arange(360.0).reshape(9, 40).tolist()))
    arrays = [noise(9, 40), noise(40, 1, 2), noise(1, 40, 1), np.array(3, np.float32)]
    expected = call(tmp_path, source, arrays, 1)
    assert_same(call_in_iree(tmp_path, source, "f", arrays, expected), expected)
