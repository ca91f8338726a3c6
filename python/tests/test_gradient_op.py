"""The gradient op in MLIR and in fixture files, against PyTorch's float64 autograd."""

import json
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from functions import call, refuse, run_tool
from support import noise, operands

PROGRAM = """
!x = tensor<?x?xf32>
!w = tensor<?x1x3xf32>
!b = tensor<?xf32>
!s = tensor<?x?x4xf32>
func.func @f(%x: !x, %w: !w, %o: tensor<?xi32>, %b: !b, %s: !s, %dy: !x, %ds: !s)
    -> (!x, !w, !b, !s) {
  %r:4 = ccv.varlen_causal_conv_grad activation("silu") dilation(2)
      input(%x : !x) weight(%w : !w) offsets(%o : tensor<?xi32>) bias(%b : !b)
      initial_state(%s : !s) output_grad(%dy : !x) final_state_grad(%ds : !s)
      input_grad(%dy : !x) weight_grad(%w : !w) bias_grad(%b : !b) initial_state_grad(%ds : !s)
  return %r#0, %r#1, %r#2, %r#3 : !x, !w, !b, !s
}
"""  # noqa: E501


def make_arrays(**sizes):
    x, *others, state = operands(**sizes).values()
    return [x, *others, state, noise(2, *x.shape)[1], noise(2, *state.shape)[1]]


def differentiate(x, weight, offsets, bias, state, dy, dfinal, dilation, silu=True):
    leaves = [
        torch.from_numpy(a).double().requires_grad_() for a in (x, weight, bias, state)
    ]
    x, weight, bias, state = leaves
    loss = 0 * (weight.sum() + bias.sum())
    for b in range(len(state)):
        rows = slice(offsets[b], offsets[b + 1])
        v = torch.cat([state[b], x[rows].T], dim=1)
        loss += (v[:, len(x[rows]) :] * torch.from_numpy(dfinal[b])).sum()
        if len(x[rows]):
            y = F.conv1d(v, weight, bias, dilation=dilation, groups=len(bias))
            loss += ((F.silu(y) if silu else y).T * torch.from_numpy(dy[rows])).sum()
    return [gradient.numpy() for gradient in torch.autograd.grad(loss, leaves)]


def assert_near(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, 1e-5, 2e-5)


@pytest.mark.parametrize("lowering", ["cpu", "cuda", "loops", "gather"])
@pytest.mark.parametrize("lengths", [(5, 0, 1, 200), (0, 0), (1,), (9,)], ids=str)
@pytest.mark.slow
def test_a_whole_function_gives_autograds_gradients(tmp_path, lowering, lengths):
    channels = 3 if lengths == (1,) else 37
    arrays = make_arrays(lengths=lengths, channels=channels, taps=3, dilation=2)
    source, flags = PROGRAM, [f"--target={lowering}"]
    # With one sequence, every size is static, and there are no offsets.
    if len(lengths) == 1:
        source = source.replace("?x?xf", f"{lengths[0]}x?xf").replace("?x?x4", "1x?x4")
        source = source.replace("offsets(%o : tensor<?xi32>)", "")
        source = re.sub(r"\?(?!xi32)", str(channels), source)
    if lowering in ("loops", "gather"):
        flag = f"--convert-ccv-to-linalg=form={lowering}"
        source, flags = run_tool("ccv-opt", flag, text=source)[0], []
    assert_near(call(tmp_path, source, arrays, 4, *flags), differentiate(*arrays, 2))


@pytest.mark.parametrize("target", ["--target=cpu", "--target=cuda"])
def test_a_whole_function_checks_its_sizes(tmp_path, target):
    *arrays, dy, dfinal = make_arrays(taps=3, dilation=2)
    assert "C14: " in refuse(tmp_path, PROGRAM, [*arrays, dy[1:], dfinal], 1, target)


@pytest.mark.slow
def test_the_reference_agrees_with_autograd(tmp_path):
    """ccv-run compares only a kernel with its reference. So this holds one run of the
    kernel to both, which puts the two within 6e-6 of each other."""

    def describe(array, **more):
        dtype = "int32" if array.dtype == np.int32 else "float32"
        return {"dtype": dtype, "shape": array.shape, **more}

    def hold(array):
        return {"data": {"kind": "values", "values": array.ravel().tolist()}}

    inputs = "input weight cumulativeSequenceLength bias initialState"
    inputs += " outputGrad finalStateGrad"
    outputs = "inputGrad weightGrad biasGrad initialStateGrad"
    random, cases = np.random.default_rng(1), []
    for index in range(12):
        taps, dilation, silu = (
            random.integers(1, 7),
            int(random.integers(1, 4)),
            index % 3 > 0,
        )
        arrays = make_arrays(
            lengths=random.integers(0, 7, 4), channels=3, taps=taps, dilation=dilation
        )
        exact = differentiate(*arrays, dilation, silu)
        attributes = {"activation": "silu" if silu else "none", "dilation": dilation}
        for expect in (hold, lambda _: {}):
            cases.append({
                "name": str(index), "tolerance": 3e-6,
                "attrs": attributes,
                "inputs": {
                    f"{key}T": describe(a, **hold(a))
                    for key, a in zip(inputs.split(), arrays, strict=True)
                },
                "outputs": {
                    f"{key}T": describe(a, **expect(a))
                    for key, a in zip(outputs.split(), exact, strict=True)
                },
            })  # fmt: skip
    (tmp_path / "cases.json").write_text(json.dumps({"cases": cases}))
    assert "24 passed" in run_tool("ccv-run", tmp_path / "cases.json")[0]
