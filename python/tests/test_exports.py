"""Real layers, as torch-mlir, ONNX and JAX export them, give their own results."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from functions import TARGETS, assert_same, call, run_tool

EXPORTS = sorted((Path(__file__).parent / "inputs/exports").glob("*.mlir"))
each_export = pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)


def read_arrays(path, prefix):
    with np.load(path.with_suffix(".npz")) as file:
        arrays = [file[name] for name in sorted(file) if name.startswith(prefix)]
    return [a.view(ml_dtypes.bfloat16) if a.dtype == "V2" else a for a in arrays]


def assert_agrees(found, expected):
    # PyTorch rounds SiLU in bf16 once, and the program that it exports four times.
    bound = 2**-6 if expected[0].dtype == ml_dtypes.bfloat16 else 1e-5
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == other.dtype
        np.testing.assert_allclose(
            one.astype(np.float64), other.astype(np.float64), bound, 1e-5, strict=True
        )


@each_export
def test_is_raised_whole(path):
    text, remarks = run_tool(
        "ccv-opt", path, "--convert-linalg-to-ccv", "--ccv-fuse-elementwise"
    )
    assert not remarks
    assert len(re.findall(r"= ccv\.\w+_causal_conv", text)) == 1
    assert not re.search(r"depthwise|linalg\.generic|concat|insert_slice|\.pad", text)


@pytest.mark.parametrize("target", TARGETS)
@each_export
def test_gives_its_front_ends_results(path, target, tmp_path):
    arrays, expected = read_arrays(path, "in"), read_arrays(path, "ref")
    found = call(
        tmp_path, path.read_text(), arrays, len(expected), f"--target={target}"
    )
    assert_agrees(found, expected)


def test_a_rounding_that_the_program_states_is_kept(tmp_path):
    (path,) = (path for path in EXPORTS if "bf16" in path.name)
    run = (tmp_path, path.read_text(), read_arrays(path, "in"), 2)
    assert_same(call(*run), call(*run, "--no-raising"))
