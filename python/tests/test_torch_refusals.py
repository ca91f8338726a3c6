"""A call that PyTorch's dispatcher takes, and that is refused, writes nothing."""

import pytest
import torch
from torch_support import integers

import ccv
from ccv import compat, vllm


def make_inference_tensor(*shape):
    with torch.inference_mode():
        return torch.zeros(shape)


def make_view_without_grad(*shape):
    with torch.no_grad():
        return torch.zeros(2, *shape)[0]


UNWRITABLE = {
    "expanded": lambda *shape: torch.zeros(()).expand(shape),
    "leaf": lambda *shape: torch.zeros(shape, requires_grad=True),
    "view of a leaf": lambda *shape: torch.zeros(2, *shape, requires_grad=True)[0],
    "one of several views": lambda *shape: torch.zeros(2, *shape).unbind()[0],
    "view made without grad": make_view_without_grad,
    "inference": make_inference_tensor,
}
X, WEIGHT = torch.ones(2, 4), torch.nn.Parameter(torch.ones(4, 3))


def refused():
    return pytest.raises((ValueError, RuntimeError))


@pytest.mark.parametrize("kind", UNWRITABLE)
def test_a_destination_that_cannot_be_written(kind):
    make, pool, out = UNWRITABLE[kind], torch.zeros(2, 4, 2), torch.zeros(2, 4)
    with refused():
        ccv.pooled_causal_conv(X, WEIGHT, [0, 2], None, pool, [0], out=make(2, 4))
    with refused():
        ccv.pooled_causal_conv(
            X, WEIGHT, [0, 2], None, pool, [0], [2], state_update_capacity=2,
            out=out, state_update=make(1, 2, 4),
        )  # fmt: skip
    with refused():
        ccv.varlen_causal_conv(
            X, WEIGHT, [0, 2], None, None, out=out, final_state=make(1, 4, 2)
        )
    with refused():
        vllm.causal_conv1d_update(X[..., None], pool, WEIGHT, out=make(2, 4, 1))
    assert not pool.any() and not out.any()


def test_an_overlap_is_refused_as_in_a_direct_call():
    memory = torch.zeros(32)
    pool, x = memory[:16].view(2, 4, 2), memory[16:24].view(2, 4).fill_(1)
    before = memory.clone()
    for out in (memory[8:16].view(2, 4), x, memory[24:].as_strided((2, 4), (1, 1))):
        with pytest.raises(ValueError, match="^memory: "):
            ccv.pooled_causal_conv(x, WEIGHT, [0, 2], None, pool, [0], out=out)
    with pytest.raises(ValueError, match="^memory: "):
        ccv.varlen_causal_conv(
            x, WEIGHT, [0, 2], None, None, out=pool[0].T, final_state=pool[:1]
        )
    assert torch.equal(memory, before)


def test_no_element_of_a_vmap_is_written_if_a_later_one_is_refused():
    def step(pool, slots, out=None):
        return ccv.pooled_causal_conv(
            X, WEIGHT.data, [0, 2], None, pool, slots, out=out
        )

    pools = torch.zeros(2, 1, 4, 2)
    with pytest.raises(ValueError, match="R4"):
        torch.vmap(step)(pools, integers([0], [1]))
    with pytest.raises(ValueError, match="out: expected it inside"):
        torch.vmap(step)(pools, integers([0], [0]), out=torch.zeros(2, 4))
    assert not pools.any()


def test_no_row_of_a_batch_is_written_if_its_states_are_refused():
    final = torch.zeros(1, 4, 2).expand(2, 4, 2)
    with refused():
        compat.causal_conv1d_fn(
            torch.ones(2, 4, 64), WEIGHT.data, return_final_states=True,
            final_states_out=final,
        )  # fmt: skip
    assert not final.any()
