"""A program written against version 0.1. This file must never change."""

import os

import numpy as np
import torch

import ccv


def test_the_ops():
    x, weight, bias = np.float32([[20]]), np.float32([[10, 1]]), np.float32([1])
    state, out = np.float32([[[5, 6]]]), np.zeros((1, 1), np.float32)
    update = np.zeros((1, 1, 1), np.float32)
    shared = {
        "input": x,
        "weight": weight,
        "cumulative_sequence_length": [0, 1],
        "bias": bias,
        "capture_count": [1],
        "activation": "silu",
        "dilation": 2,
        "state_update_capacity": 1,
        "out": out,
        "state_update": update,
    }
    ccv.set_num_threads(1)
    y, final, _ = ccv.varlen_causal_conv(
        **shared, initial_state=state, final_state=state
    )
    assert (y.item(), final.ravel().tolist()) == (71, [6, 20])
    y, drafts = ccv.pooled_causal_conv(
        **shared,
        state_pool=state,
        slots=[0],
        has_initial_state=[True],
        write_slots=[-1],
    )
    ccv.commit_state(
        state_pool=state,
        slots=[0],
        state_update=drafts,
        accepted=[1],
        has_initial_state=[True],
    )
    assert (y.item(), state.ravel().tolist()) == (81, [20, 20])
    ccv.check_status(device=None)
    ccv.set_num_threads(n=None)

    commit = (ccv.commit_state, state, [0], drafts, [1])
    ccv.precompile(*commit)
    assert "ccv.commit_state" in ccv.kernel_source("ccv", *commit)
    assert ccv.cache_info().compiled + ccv.cache_info().from_disk >= 3


def test_the_adapters():
    x, weight = torch.ones(1, 1, 2), torch.tensor([[10.0, 1]])
    y, state = ccv.compat.causal_conv1d_fn(x, weight, return_final_states=True)
    assert y.tolist() == [[[1, 11]]]
    assert ccv.compat.causal_conv1d_update(x[..., 0], state, weight).item() == 11
    ccv.transformers.enable()
    ccv.transformers.disable()
    assert os.path.isfile(ccv.onnxruntime.library_path())
