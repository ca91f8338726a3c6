"""causal-conv1d's lower-level functions, called as mamba_ssm and FLA call them."""

import pytest
import torch
from gradient_support import differentiate
from test_compat_gradients import SEQ_IDX, C, convolve_exactly, create_call
from torch.testing import assert_close
from torch_support import assert_identical, integers

from ccv import compat


@pytest.mark.parametrize("is_channel_last", [False, True])
@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize("seq_idx", [None, SEQ_IDX], ids=["dense", "packed"])
@torch.no_grad()
def test_forward_and_backward(seq_idx, has_states, is_channel_last):
    call, (dout, dfinal) = create_call(seq_idx, has_states, 7, 4, is_channel_last)
    x, weight, bias, initial = list(call.values())[:4]
    final = torch.empty_like(dfinal) if has_states else None
    y = compat.causal_conv1d_fwd_function(
        x, weight, bias, seq_idx, initial, final, True
    )
    assert_close((y, final)[: 1 + has_states], convolve_exactly(**call))
    assert y.stride() == x.stride()

    found = compat.causal_conv1d_bwd_function(
        x=x, weight=weight, bias=bias, dout=dout, seq_idx=seq_idx,
        initial_states=initial, dfinal_states=dfinal if has_states else None, dx=None,
        return_dinitial_states=has_states, silu_activation=True,
    )  # fmt: skip
    with torch.enable_grad():
        exact = differentiate(
            convolve_exactly, call, [dout, dfinal], None, torch.double
        )
    expected = [exact.get(name) for name in ("input", "weight", "bias", "initial")]
    assert_close(found, expected, check_dtype=False, rtol=1e-5, atol=1e-5)
    assert found[0].stride() == x.stride()


def test_dx_may_be_part_of_a_wider_tensor():
    xz, weight = torch.randn(2, 2 * C, 9).bfloat16(), torch.randn(C, 4).half()
    x, dout, dxz = xz[:, :C], xz[:, C:], torch.zeros_like(xz)
    arguments = (x, weight, None, dout, None, None, None)
    alone = compat.causal_conv1d_bwd_function(*arguments, None, False, True)
    dx, dweight, *others = compat.causal_conv1d_bwd_function(
        *arguments, dxz[:, :C], False, True
    )
    assert (dx.data_ptr(), dweight.dtype) == (dxz.data_ptr(), torch.half)
    assert others == [None, None]
    assert_identical(dxz, torch.cat([alone[0], torch.zeros_like(dout)], dim=1))


@pytest.mark.parametrize("length", [0, 2])
def test_a_state_that_was_not_given_has_the_gradient_of_zeros(length):
    x, weight = torch.randn(2, C, length), torch.randn(C, 4)
    given, absent = (
        compat.causal_conv1d_bwd_function(
            x, weight, None, x.cos(), None, state, None, None, True, False
        )
        for state in (torch.zeros(2, C, 3), None)
    )
    assert_identical(absent, given)
    assert absent[3].shape == (2, C, 3) and absent[3].any() == (length > 0)


@pytest.mark.parametrize("name", ["dout", "dx"])
def test_a_gradient_of_another_shape_is_refused(name):
    x, weight = torch.randn(2, C, 5), torch.randn(C, 4)
    given = {"dout": x, "dx": None, name: torch.zeros(5, C, 2)}
    with pytest.raises(ValueError, match=f"{name}: expected shape"):
        compat.causal_conv1d_bwd_function(
            x, weight, None, given["dout"], None, None, None, given["dx"], False, True
        )


def test_update():
    x, weight, pool = torch.randn(2, C, 3), torch.randn(C, 4), torch.randn(4, C, 6)
    counts, slots, other = integers(5, 0), integers(3, 1), pool.clone()
    found = compat.causal_conv1d_update_function(
        x, pool, weight, None, True, counts, slots
    )
    expected = compat.causal_conv1d_update(
        x, other, weight, None, "silu", counts, slots
    )
    assert_identical((found, pool), (expected, other))


@pytest.mark.parametrize("is_in_place", [False, True])
def test_dx_of_adjacent_tokens_is_written_directly_unless_it_is_read(is_in_place):
    x, dout, dxz = (torch.randn(3, n * C, 800) for n in (1, 1, 2))
    arguments = (x, torch.randn(C, 4), torch.randn(C), dout, None, None, None)
    expected = compat.causal_conv1d_bwd_function(*arguments, None, False, True)
    dx = dout if is_in_place else dxz[:, :C]
    with torch.profiler.profile(profile_memory=True) as profile:
        found = compat.causal_conv1d_bwd_function(*arguments, dx, False, True)
    assert found[0] is dx
    assert_identical(found, expected)
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert (largest >= x.nbytes) == is_in_place
