"""The custom-op library, and two oracles that share no code with ccv."""

import json
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from support import ROOT, assert_matches, noise, operands, reference

import ccv

FIXTURES = json.loads((ROOT / "fixtures" / "conformance.json").read_text())
INPUTS = ["input", "weight", "cumulativeSequenceLength", "bias", "initialState"]
INPUTS += ["captureCount"]
OUTPUTS = ["outputT", "finalStateT", "stateUpdateT"]


def run_node(op, arrays, num_outputs, attributes, library=None):
    """Runs a model of one node. An array that is None is an absent input."""
    names = ["" if array is None else f"in{i}" for i, array in enumerate(arrays)]
    feeds = {name: array for name, array in zip(names, arrays, strict=True) if name}
    outputs = [f"out{i}" for i in range(num_outputs)]

    def declare(name, dtype):
        element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return onnx.helper.make_tensor_value_info(name, element, None)

    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node(
                op, names, outputs, domain="com.microsoft", **attributes
            )
        ],
        "one node",
        [declare(name, array.dtype) for name, array in feeds.items()],
        [declare(name, arrays[0].dtype) for name in outputs],
    )
    opsets = [("", 21), ("com.microsoft", 1)]
    model = onnx.helper.make_model(
        graph,
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    if library:
        options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, feeds)


def run_ours(arrays, num_outputs=2, **attributes):
    library = ccv.onnxruntime.library_path()
    return run_node(
        "VarlenCausalConvWithState", arrays, num_outputs, attributes, library
    )


def read_values(tensor):
    data, index = tensor["data"], np.arange(np.prod(tensor["shape"]))
    if data["kind"] == "fillFloat32":
        waves = np.sin(index * data["sinStep"]) + np.cos(index * data["cosStep"])
        return data.get("scale", 1) * waves.reshape(tensor["shape"])
    values = data["values"]
    if isinstance(values, dict):
        values = FIXTURES["fixtureArrays"][values["$ref"].rpartition("/")[2]]
    return np.resize(np.array(values, np.float64), tensor["shape"])


@pytest.mark.parametrize("case", FIXTURES["cases"], ids=lambda case: case["name"])
def test_conformance(case):
    given = [case["inputs"].get(f"{name}T") for name in INPUTS]
    arrays = [
        tensor and read_values(tensor).astype(tensor["dtype"]) for tensor in given
    ]
    attributes = case.get("attrs", {})
    results = run_ours(arrays, len(case["outputs"]), **attributes)
    exact = reference(*arrays, **attributes)
    for name, result, expected in zip(OUTPUTS, results, exact, strict=False):
        output = case["outputs"][name]
        assert (result.dtype, list(result.shape)) == (output["dtype"], output["shape"])
        np.testing.assert_allclose(
            result.astype(np.float64),
            read_values(output) if "data" in output else expected,
            output.get("relTolerance", 0),
            output.get("tolerance", 0),
        )


def test_many_work_items_on_the_sessions_threads():
    arrays = list(operands(lengths=(900, 1), channels=2100).values())
    assert_matches(run_ours(arrays), reference(*arrays)[:2])


def test_a_bad_node_is_an_error():
    arrays = list(operands().values())
    with pytest.raises(Exception, match="C8: activation"):
        run_ours(arrays, activation="relu")
    arrays[2][1] = 99
    with pytest.raises(Exception, match="R2: offsets"):
        run_ours(arrays)


@pytest.mark.parametrize(("taps", "dilation"), [(2, 1), (4, 1), (4, 3), (11, 1)])
@pytest.mark.parametrize("activation", ["none", "silu"])
def test_agrees_with_onnx_runtimes_dense_op(taps, dilation, activation):
    call = operands(lengths=(9, 1, 2, 70), taps=taps, dilation=dilation)
    attributes = {"activation": activation, "dilation": dilation}
    output, final, _ = ccv.varlen_causal_conv(**call, **attributes)
    x, weight, offsets, bias, states = call.values()
    for b, rows in enumerate(map(slice, offsets, offsets[1:])):
        dense = [x[rows].T[None].copy(), weight, bias, states[b, None]]
        y, state = run_node("CausalConvWithState", dense, 2, attributes)
        np.testing.assert_allclose(output[rows], y[0].T, 1e-5, 1e-5)
        np.testing.assert_array_equal(final[b], state[0])


def test_agrees_with_the_onnx_packages_node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases("CausalConvWithState")
    cases = [case for case in cases if "expanded" not in case.name]
    assert len(cases) >= 10
    for case in cases:
        (node,), ((given, expected),) = case.model.graph.node, case.data_sets
        named = dict(zip(filter(None, node.input), given, strict=True))
        x, weight, bias, past = (named.get(name) for name in [*node.input, "", ""][:4])
        attributes = {a.name: a.s.decode() or a.i for a in node.attribute}
        rows, channels, length = x.shape
        output, final, _ = ccv.varlen_causal_conv(
            x.transpose(0, 2, 1).reshape(-1, channels),
            weight,
            np.arange(rows + 1) * length,
            bias,
            np.zeros_like(expected[1]) if past is None else past,
            **attributes,
        )
        output = output.reshape(rows, length, channels).transpose(0, 2, 1)
        # In f16 they round the sum, and then its activation.
        bound = 2**-9 if x.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(output, expected[0], bound, 1e-5, err_msg=case.name)
        np.testing.assert_array_equal(final, expected[1], err_msg=case.name)


def test_without_the_library_there_is_no_kernel():
    arrays = [noise(1, 2), noise(2, 1, 2), np.int32([0, 1]), None, noise(1, 2, 1)]
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        run_node("VarlenCausalConvWithState", arrays, 2, {})
