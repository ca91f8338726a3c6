"""ccv-run and ccv-compile take a node as an importer wrote it, with its constants."""

import numpy as np
import onnx
import pytest
from functions import TARGETS, call, run_tool
from onnx import helper, numpy_helper
from onnx_models import declare
from support import assert_matches, operands, reference

ONNX_MLIR = """
!x = tensor<1x1x3xf32>
!w = tensor<1x1x2xf32>
!s = tensor<1x1x1xf32>
func.func @main_graph(%x: !x) -> (!x, !s, !w) {
  %s = "onnx.Constant"() <{value = dense<5.0> : !s}> : () -> !s
  %w = "onnx.Constant"() {value = dense<[[[10.0, 1.0]]]> : !w} : () -> !w
  %none = "onnx.NoValue"() {value} : () -> none
  %y, %t = "onnx.CausalConvWithState"(%x, %w, %none, %s)
      : (!x, !w, none, !s) -> (!x, !s)
  "onnx.Return"(%y, %t, %w) : (!x, !s, !w) -> ()
}
"onnx.EntryPoint"() {func = @main_graph} : () -> ()
"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_of_iree_import_onnx(target, tmp_path):
    arrays = operands()
    given = {name: arrays[name] for name in ["input", "initial_state"]}
    node = helper.make_node(
        "VarlenCausalConvWithState", list(arrays), ["y", "s"], domain="com.microsoft"
    )
    graph = helper.make_graph(
        [node],
        "main",
        [declare(name, np.float32, array.shape) for name, array in given.items()],
        [
            declare(n, np.float32, a.shape)
            for n, a in zip("ys", given.values(), strict=True)
        ],
        [numpy_helper.from_array(a, n) for n, a in arrays.items() if n not in given],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), tmp_path / "model.onnx")
    source, _ = run_tool("iree-import-onnx", tmp_path / "model.onnx")

    flag = f"--target={target}"
    found = call(tmp_path, source, list(given.values()), 2, flag)
    assert_matches(found, reference(**arrays)[:2])
    run_tool(
        "ccv-compile", "-", flag, "--name=layer", "-o", tmp_path / "f.o", text=source
    )
    assert "CcvStatus layer(" in (tmp_path / "f.h").read_text()


def test_a_model_of_onnx_mlir(tmp_path):
    found = call(tmp_path, ONNX_MLIR, [np.float32([[[1, 2, 3]]])], 3)
    assert [a.ravel().tolist() for a in found] == [[51, 12, 23], [3], [10, 1]]
