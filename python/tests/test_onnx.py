"""Oracles that share no code with ccv: ONNX Runtime's kernels, and ONNX's tests."""

import warnings

import numpy as np
import pytest
from onnx_models import VERSION, run_node
from support import DTYPES, RELATIVE, operands

import ccv


@pytest.mark.skipif(VERSION < (1, 32), reason="it has no CPU kernel")
@pytest.mark.parametrize(("taps", "dilation"), [(1, 1), (2, 1), (4, 3), (11, 1)])
@pytest.mark.parametrize("activation", ["none", "silu"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.slow
def test_agrees_with_onnx_runtimes_own_kernel(taps, dilation, activation, dtype):
    call = operands(dtype, lengths=(9, 1, 0, 2, 70), taps=taps, dilation=dilation)
    arrays = [*call.values(), np.int32([2, 5, 1, -1, 9])]
    attributes = {"activation": activation, "dilation": dilation}
    attributes |= {"state_update_capacity": 3}
    output, *copies = ccv.varlen_causal_conv(*arrays, **attributes)

    # In f32 its result is not yet rounded to T, which is what the bound is on.
    wide = [a.astype(np.float32) if a.dtype == dtype else a for a in arrays]
    y, *expected = run_node(wide, ["y", "s", "u"], with_ccv=False, **attributes)
    bound = RELATIVE[output.dtype.name]
    np.testing.assert_allclose(output.astype(np.float32), y, bound, 1e-5)
    for copy, original in zip(copies, expected, strict=True):
        np.testing.assert_array_equal(copy.astype(np.float32), original, strict=True)


@pytest.mark.parametrize(("taps", "dilation"), [(2, 1), (4, 1), (4, 3), (11, 1)])
@pytest.mark.parametrize("activation", ["none", "silu"])
def test_agrees_with_onnx_runtimes_dense_op(taps, dilation, activation):
    call = operands(lengths=(9, 1, 2, 70), taps=taps, dilation=dilation)
    attributes = {"activation": activation, "dilation": dilation}
    output, final, _ = ccv.varlen_causal_conv(**call, **attributes)
    x, weight, offsets, bias, states = call.values()
    for b, rows in enumerate(map(slice, offsets, offsets[1:])):
        dense = [x[rows].T[None].copy(), weight, bias, states[b, None]]
        y, state = run_node(
            dense, op="CausalConvWithState", with_ccv=False, **attributes
        )
        np.testing.assert_allclose(output[rows], y[0].T, 1e-5, 1e-5)
        np.testing.assert_array_equal(final[b], state[0])


@pytest.mark.slow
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
