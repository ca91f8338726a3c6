"""Fusion gives the bits of the unfused program, in every lowering."""

import os
import re

import numpy as np
import pytest
from functions import assert_same, call, run_tool
from random_regions import Block

pytestmark = pytest.mark.slow

FIRST = int(os.environ.get("CCV_RANDOM_SEED", 0))
COUNT = int(os.environ.get("CCV_RANDOM_PROGRAMS", 24))
PORTABLE = ["--convert-ccv-to-linalg", "--convert-ccv-to-linalg=form=gather"]


def assert_same_bits(found, expected):
    """All NaNs count as equal, and the two zeros do not."""
    assert_same(found, expected)
    for one, other in zip(found, expected, strict=True):
        is_zero = one == 0
        assert (np.signbit(one[is_zero]) == np.signbit(other[is_zero])).all()


@pytest.mark.parametrize("lowering", ["cpu", "cuda", "portable"])
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_gives_the_unfused_bits(seed, lowering, tmp_path):
    block = Block(seed)
    fused, remarks = run_tool("ccv-opt", "--ccv-fuse-elementwise", text=block.source)
    if "at most 64 steps" not in remarks:
        assert not remarks
        assert not re.search(
            r"(arith|math)\.(?!constant).*tensor<|linalg.(add|mul|max)", fused
        )

    def run(source, *flags):
        if lowering == "portable":
            source, _ = run_tool("ccv-opt", PORTABLE[seed % 2], text=source)
        else:
            flags = (*flags, f"--target={lowering}")
        return call(tmp_path, source, block.inputs, block.count, *flags)

    assert_same_bits(run(fused), run(block.source, "--no-fusion"))
