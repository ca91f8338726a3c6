"""Trees of drafts and snapshots, from Python."""

import numpy as np
import pytest
import torch
from support import noise
from torch_support import assert_identical

import ccv
import ccv.torch

X, WEIGHT, PARENTS = noise(7, 19), noise(19, 4), [-1, 0, 0, 1, 2, -1, 4]


def run_plain(rows, state):
    """Returns the last output, and the state."""
    y, final, _ = ccv.varlen_causal_conv(
        X[rows], WEIGHT, [0, len(rows)], None, state[None]
    )
    return y[-1], final[0]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.int32,
        np.int64,
        lambda rows: np.asfortranarray(np.int64(rows)),
        torch.tensor,
    ],
)
def test_a_round_of_speculation(convert):
    pool, old = noise(4, 19, 3), noise(4, 19, 3)
    y, drafts = ccv.pooled_causal_conv(
        np.vstack([X, X]), WEIGHT, [0, 7, 14], None, pool, [1, 0], [7, 7],
        write_slots=[-1, -1], state_update_capacity=9, parents=convert(PARENTS * 2),
        snapshot_ends=convert([[6, 0], [0, 4]]),
        snapshot_slots=convert([[2, -1], [-1, 3]]),
    )  # fmt: skip
    path = convert([[0, 2, 4, 6] + [-1] * 5, [5] + [99] * 8])
    ccv.commit_state(pool, [1, 0], drafts, [4, 1], path=path)
    np.testing.assert_array_equal(y[6], run_plain([0, 2, 4, 6], old[1])[0])
    for slot, rows, read in [
        (1, [0, 2, 4, 6], 1),
        (0, [5], 0),
        (2, [5], 1),
        (3, [0, 1, 3], 0),
    ]:
        np.testing.assert_array_equal(pool[slot], run_plain(rows, old[read])[1])


def test_snapshots_reach_a_pool_that_has_to_be_copied():
    pool = noise(3, 19, 3).astype(">f4")
    ccv.pooled_causal_conv(
        X, WEIGHT, [0, 7], None, pool, [0], snapshot_ends=[[5]], snapshot_slots=[[2]]
    )
    np.testing.assert_array_equal(pool, [X[4:].T, noise(3, 19, 3)[1], X[2:5].T])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"parents": [-1, 0, 2, 0, 0, 0, 0]},
            ValueError,
            r"R8: parents\[2\]: .* found 2",
        ),
        (
            {"snapshot_ends": [[1, 8]]},
            ValueError,
            r"R9: snapshot_ends\[0, 1\]: .* L = 7",
        ),
        ({"snapshot_slots": [[1, 3]]}, ValueError, r"R4: snapshot_slots\[0, 1\]"),
        ({"snapshot_slots": [[1, 1]]}, ValueError, r"R5: snapshot_slots\[0, 1\]"),
        ({"snapshot_slots": [[0, 1]]}, ValueError, r"R5: snapshot_slots\[0, 0\]"),
        (
            {"snapshot_slots": np.int64([[1, 2**32 + 2]])},
            ValueError,
            "C17: .* fits int32",
        ),
        ({"snapshot_slots": np.int64([1, 2])}, ValueError, "C17: .* shape"),
        ({"snapshot_slots": [1, 2]}, TypeError, "C17: .* a list of int"),
        ({"snapshot_slots": [[1, 2], [3]]}, TypeError, "C17: .* different lengths"),
        ({"snapshot_ends": None}, ValueError, "C17: snapshot_ends"),
        ({"state_update_capacity": 65}, ValueError, "C10: .* 0 to 64"),
    ],
)
def test_a_broken_call_writes_nothing(change, error, message):
    pool, out = noise(3, 19, 3), np.ones_like(X)
    call = {"parents": PARENTS, "snapshot_ends": [[1, 2]], "snapshot_slots": [[1, 2]]}
    with pytest.raises(error, match=message):
        ccv.pooled_causal_conv(
            X, WEIGHT, [0, 7], None, pool, [0], out=out, **call | change
        )
    assert (out == 1).all() and (pool == noise(3, 19, 3)).all()


@pytest.mark.slow
def test_a_compiled_round():
    x, weight = torch.from_numpy(X), torch.from_numpy(WEIGHT)

    def step(pool):
        y, drafts = ccv.pooled_causal_conv(
            x, weight, [0, 7], None, pool, [0], [7], write_slots=[-1], parents=PARENTS,
            state_update_capacity=9, snapshot_ends=[[4]], snapshot_slots=[[1]],
        )  # fmt: skip
        ccv.commit_state(pool, [0], drafts, [2], path=[[0, 2] + [0] * 7])
        return y, pool

    found = torch.compile(step, fullgraph=True)(torch.zeros(2, 19, 3))
    assert_identical(found, step(torch.zeros(2, 19, 3)))
    assert_identical(found[1][1], x[[0, 1, 3]].T)
