"""Raising changes no result, and misses no convolution.

CCV_RANDOM_SEED and CCV_RANDOM_PROGRAMS choose other and more programs.
"""

import os
import re

import numpy as np
import pytest
from functions import assert_same, call, run_tool
from random_spellings import MISSES, Spelling
from support import RELATIVE

FIRST = int(os.environ.get("CCV_RANDOM_SEED", "0"))
COUNT = int(os.environ.get("CCV_RANDOM_PROGRAMS", "24"))
# What is raised is the same for all, and plain loops compile the soonest.
FLAGS = ["--pipeline=portable"] * 4 + ["--target=cpu", "--target=cuda"]


def check(folder, spelling, seed):
    """Returns the raised program, and the remarks."""
    run = (folder, spelling.source, spelling.arrays, spelling.count)
    output, *states = call(*run, FLAGS[seed % len(FLAGS)])
    expected, *copies = call(*run, "--no-raising", "--pipeline=portable")
    np.testing.assert_allclose(
        output.astype(np.float64),
        expected.astype(np.float64),
        RELATIVE[output.dtype.name],
        1e-5,
        strict=True,
    )
    assert_same(states, copies)
    return run_tool("ccv-opt", "--convert-linalg-to-ccv", text=spelling.source)


def count_ops(text):
    return len(re.findall(r"= ccv\.\w+_causal_conv", text))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 3 * COUNT))
def test_a_convolution_is_raised(seed, tmp_path):
    spelling = Spelling(seed)
    text, remarks = check(tmp_path, spelling, seed)
    assert count_ops(text) == 1, remarks
    assert not remarks
    assert not re.search("depthwise|reduction", text)
    if spelling.has_whole_state:
        assert "scf.if" not in text, "the new state is still cut from a join"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_near_miss_computes_what_it_did(seed, tmp_path):
    miss = MISSES[seed % len(MISSES)]
    text, remarks = check(tmp_path, Spelling(seed, miss), seed // len(MISSES))
    if miss == "state slice":
        assert count_ops(text) == 1, remarks
    else:
        assert count_ops(text) == 0
        assert "remark: not raised to ccv: " in remarks
