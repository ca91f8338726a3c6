import pytest
import torch
import torch.distributed as dist
from support import dynamic_operands, finish, operands, start_python
from torch.distributed.tensor import (
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close

import ccv
from ccv.compat import causal_conv1d_fn

pytestmark = pytest.mark.slow


def step(x, weight, offsets, bias, state, pool):
    slots = torch.tensor([2, 0, -1, 3], dtype=torch.int32)
    y, _, _ = ccv.varlen_causal_conv(x, weight, offsets, bias, None)
    y, final, _ = ccv.varlen_causal_conv(
        y, weight, offsets, bias, state, input_gate=x, output_gate=x, residual=y
    )
    z, drafts = ccv.pooled_causal_conv(
        y, weight, offsets, None, pool, slots, [2, 2, 2, 2], state_update_capacity=2
    )
    ccv.commit_state(pool, slots, drafts, [1, 0, 0, 2])
    return z, final, drafts, pool


def dynamic_step(x, weight, deltas, mask):
    return ccv.varlen_causal_conv(
        x,
        weight,
        [0, len(x)],
        None,
        None,
        kernel_delta=deltas,
        previous_mask=mask,
        group_size=4,
    )[0]


def tap_step(x, weight, state, deltas):
    return ccv.varlen_causal_conv(
        x, weight, [0, 5, 5, 6, 76], None, state,
        tap_delta=deltas, group_size=4, activation="silu",
    )[:2]  # fmt: skip


def check_tap_deltas(mesh):
    x, weight, _, _, state = map(torch.from_numpy, operands(channels=40).values())
    whole = [x, weight, state, x.view(76, 10, 4) / 4]
    sharded = [
        distribute_tensor(t, mesh, [Shard(dim)])
        for t, dim in zip(whole, (1, 0, 1, 1), strict=True)
    ]
    assert torch.equal(tap_step(*sharded)[0].full_tensor(), tap_step(*whole)[0])
    found = [gradient.full_tensor() for gradient in differentiate(tap_step, sharded)]
    assert_close(found, differentiate(tap_step, whole), rtol=1e-5, atol=1e-4)


def train_step(x, weight, bias, state):
    offsets = torch.tensor([0, 5, 5, 6, 76], dtype=torch.int32)
    y, _, _ = ccv.varlen_causal_conv(x, weight, offsets, None, None)
    state = state.clone()
    return ccv.varlen_causal_conv(
        y, weight, offsets, bias, state, final_state=state,
        activation="silu", input_gate=x, output_gate=x, residual=y,
    )[:2]  # fmt: skip


def packed_step(x, weight, bias, state):
    seq_idx = (torch.arange(76) // 7 % 4 - 1).view(4, 19)
    y = causal_conv1d_fn(x.view(4, 19, -1).mT, weight, bias)
    y = causal_conv1d_fn(y, weight, bias, seq_idx)
    return causal_conv1d_fn(y, weight, bias, seq_idx, state, True)


def differentiate(function, operands):
    operands = [operand.detach().requires_grad_() for operand in operands]
    results = function(*operands)
    results = results if isinstance(results, tuple) else (results,)
    return torch.autograd.grad(results, operands, [r.detach() for r in results])


def check_gradients(mesh):
    x, weight, _, bias, state = map(torch.from_numpy, operands(channels=38).values())
    whole, placements = [x, weight, bias, state], [Shard(d) for d in (1, 0, 0, 1)]
    sharded = [
        distribute_tensor(t, mesh, [p]) for t, p in zip(whole, placements, strict=True)
    ]
    compiled = torch.compile(train_step, fullgraph=True, backend="aot_eager")
    with CommDebugMode() as communication:
        eager, packed = (differentiate(f, sharded) for f in (train_step, packed_step))
    assert communication.get_total_counts() == 0
    for found, step in [
        (eager, train_step),
        (packed, packed_step),
        (differentiate(compiled, sharded), train_step),
    ]:
        assert [gradient.placements[0] for gradient in found] == placements
        assert_close([g.full_tensor() for g in found], differentiate(step, whole))


def run_rank(rank, store):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    whole = [torch.from_numpy(array) for array in operands(channels=37).values()]
    whole.append(whole[-1] + 1)
    sharded = [
        tensor if dim is None else distribute_tensor(tensor.clone(), mesh, [Shard(dim)])
        for tensor, dim in zip(whole, [1, 0, None, 0, 1, 1], strict=True)
    ]
    with CommDebugMode() as communication:
        results = step(*sharded)
    assert communication.get_total_counts() == 0
    for result, expected, dim in zip(results, step(*whole), [1, 1, 2, 1], strict=True):
        assert result.placements == (Shard(dim),)
        assert torch.equal(result.full_tensor(), expected)

    # Nine groups cannot be shared evenly, so each rank then computes them all.
    for channels in (40, 36):
        call = dynamic_operands()
        x, weight, deltas = (call[name] for name in ("input", "weight", "kernel_delta"))
        whole = [
            x[:, :channels],
            weight[:channels],
            deltas[..., : channels // 4],
            call["previous_mask"],
        ]
        whole = [torch.from_numpy(array.copy()) for array in whole]
        placements = [Shard(1), Shard(0), Shard(2), Replicate()]
        sharded = [
            distribute_tensor(t, mesh, [p])
            for t, p in zip(whole, placements, strict=True)
        ]
        assert torch.equal(dynamic_step(*sharded).full_tensor(), dynamic_step(*whole))
        if channels == 40:
            found = differentiate(dynamic_step, sharded)
            expected = differentiate(dynamic_step, whole)
            assert_close([gradient.full_tensor() for gradient in found], expected)
        else:
            with pytest.raises(RuntimeError, match="(?i)shard"):
                differentiate(dynamic_step, sharded)

    check_gradients(mesh)
    check_tap_deltas(mesh)
    dist.destroy_process_group()
    print("done")


def test_two_ranks_shard_the_channels_and_never_communicate(tmp_path):
    code = "import test_distributed; test_distributed.run_rank({}, '{}')"
    ranks = [
        start_python(code.format(rank, tmp_path / "store"), GLOO_SOCKET_IFNAME="lo")
        for rank in range(2)
    ]
    try:
        assert all(finish(rank).endswith("done") for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
