"""Every lowering of a random program gives the bits of its NumPy model."""

import os

import pytest
from functions import assert_same, call, run_tool
from random_programs import Program

pytestmark = pytest.mark.slow

FIRST = int(os.environ.get("CCV_RANDOM_SEED", 0))
COUNT = int(os.environ.get("CCV_RANDOM_PROGRAMS", 32))

# The flags of ccv-opt, and then those of ccv-run.
LOWERINGS = {
    "tuned": ([], []),
    "simulator": ([], ["--target=cuda"]),
    "loops": (["--convert-ccv-to-linalg"], []),
    "gather": (["--inline", "--convert-ccv-to-linalg=form=gather"], []),
}


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_gives_the_models_bits(seed, lowering, tmp_path):
    program = Program(seed)
    passes, flags = LOWERINGS[lowering]
    source, _ = run_tool("ccv-opt", *passes, text=program.source)
    found = call(tmp_path, source, program.inputs, len(program.expected), *flags)
    assert_same(found, program.expected)
