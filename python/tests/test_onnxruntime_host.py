"""What the provider does to the rest of ONNX Runtime: nothing."""

import contextlib
import functools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_models import (
    OP,
    declare,
    load,
    make_model,
    make_one_node,
    make_options,
    run,
)
from support import (
    BUILD,
    DTYPES,
    ROOT,
    assert_matches,
    noise,
    operands,
    reference,
    run_python,
    watch_log,
)

import ccv

pytestmark = pytest.mark.slow

node = helper.make_node
contrib = functools.partial(helper.make_node, domain="com.microsoft")
CONSTANTS = {
    "m": noise(8, 8),
    "v": noise(8),
    "two": np.float32(2),
}
# By the op that ONNX Runtime ends up running.
GRAPHS = {
    "QuickGelu": [node("Sigmoid", ["x"], ["a"]), node("Mul", ["x", "a"], ["z"])],
    "FusedGemm": [node("Gemm", ["x", "m", "v"], ["a"]), node("Relu", ["a"], ["z"])],
    "FusedMatMul": [
        node("MatMul", ["x", "m"], ["a"]),
        node("Mul", ["a", "two"], ["z"]),
    ],
    "BiasGelu": [node("Add", ["x", "v"], ["a"]), contrib("Gelu", ["a"], ["z"])],
    "FastGelu": [contrib("FastGelu", ["x", "v"], ["z"])],
}


def optimize(model, with_ccv, path):
    """Returns a session, and the model as it runs."""
    options = make_options(with_ccv)
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    return load(model, options), onnx.load(path)


def make_other_model(fused, imports=()):
    inputs, outputs = [declare("x", np.float32, [5, 8])], [declare("z", np.float32)]
    nodes = GRAPHS[fused]
    used = {n: a for n, a in CONSTANTS.items() if any(n in x.input for x in nodes)}
    return make_model(nodes, inputs, outputs, used, imports)


def make_our_node():
    """Returns a model that no other kernel runs, and a check of a session of it."""
    arrays = list(operands(lengths=(0, 1, 0)).values())
    model, feeds = make_one_node(arrays)
    expected = reference(*arrays)[:2]
    return model, lambda session: assert_matches(run(session, feeds), expected)


@pytest.mark.parametrize("fused", GRAPHS)
@pytest.mark.parametrize("imports", [[], ["com.microsoft"]], ids=str)
def test_other_ops_are_optimized_alike(fused, imports, tmp_path):
    model, feeds = make_other_model(fused, imports), {"x": noise(5, 8)}
    plain, expected = optimize(model, False, tmp_path / "plain.onnx")
    ours, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [fused]
    assert found.graph == expected.graph
    assert ours.get_outputs()[0].shape == [5, 8]
    assert ours.get_providers() == ["CcvExecutionProvider", *plain.get_providers()]
    # What was saved also serves a session without the provider.
    for session in (ours, load(found, make_options(with_ccv=False))):
        np.testing.assert_array_equal(session.run(None, feeds), plain.run(None, feeds))


def test_shapes_are_inferred():
    arrays = [*operands().values(), np.int32([1, 1, 1, 1])]
    model, _ = make_one_node(arrays, "abc", shaped=True, state_update_capacity=2)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
    shapes = [output.shape for output in load(model).get_outputs()]
    assert shapes == [["N", 37], [4, 37, 3], [4, 2, 37]]


@pytest.mark.parametrize("imports", [[], ["com.microsoft"]], ids=str)
def test_the_ops_neighbours_are_fused_and_folded(imports, tmp_path):
    arrays = list(operands().values())
    conv, feeds = make_one_node(arrays, ["x", "final"], shaped=True)
    nodes = [*conv.graph.node, *GRAPHS["QuickGelu"], node("Shape", ["x"], ["size"])]
    outputs = [declare("z", np.float32), declare("size", np.int64)]
    model = make_model(nodes, conv.graph.input, outputs, imports=imports)
    session, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [OP, "QuickGelu"]
    z, size = session.run(None, feeds)
    np.testing.assert_allclose(z, reference(*arrays, activation="silu")[0], 1e-5, 1e-5)
    assert list(size) == [76, 37]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_op_runs_in_its_own_type(dtype, tmp_path):
    model, _ = make_one_node(list(operands(dtype).values()), shaped=True)
    _, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [OP]


def test_options_serve_many_sessions_and_may_be_enabled_twice():
    model, check = make_our_node()
    options = make_options()
    ccv.onnxruntime.enable(options)
    sessions = [load(model, options), load(model, options), load(model)]
    del options, sessions[0]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, sessions * 20))


def test_threads_may_create_a_process_first_sessions_at_once():
    run_python("""
        from concurrent.futures import ThreadPoolExecutor
        from test_onnxruntime_host import load, make_our_node

        model, check = make_our_node()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: check(load(model)), range(64)))
    """)


def test_the_call_of_release_0_2_names_the_new_one():
    options = make_options(with_ccv=False)
    with pytest.raises(Exception, match=r"ccv\.onnxruntime\.enable\(options\)"):
        options.register_custom_ops_library(ccv.onnxruntime.library_path())


def test_a_reason_is_logged_once():
    arrays = list(operands().values())
    model, _ = make_one_node(arrays, state_update_capacity=1)
    with watch_log() as records:
        for _ in range(2):
            with contextlib.suppress(Exception):
                load(model)
        load(make_one_node(arrays)[0])
    assert [record.levelname for record in records] == ["WARNING", "INFO"]
    assert all(OP in record.getMessage() for record in records)


def test_the_manuals_c_program(tmp_path):
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    headers = BUILD / "onnxruntime/include/onnxruntime/core/session"
    source, program = ROOT / "docs/examples/provider.c", tmp_path / "provider"
    command = ["gcc", source, "-I", headers, library, f"-Wl,-rpath,{tmp_path}"]
    subprocess.run([*command, "-o", program], check=True)

    def start(**attributes):
        model, _ = make_one_node(list(operands().values()), **attributes)
        onnx.save(model, tmp_path / "model.onnx")
        command = [program, ccv.onnxruntime.library_path(), tmp_path / "model.onnx"]
        return subprocess.run(command, capture_output=True, text=True)

    ended = start()
    assert (ended.returncode, ended.stderr) == (0, "")
    assert f"ccv leaves a {OP}" in start(state_update_capacity=1).stderr
