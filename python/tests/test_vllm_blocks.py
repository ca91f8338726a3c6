"""The block arguments of prefix caching."""

import random

import pytest
import torch
from torch_support import assert_identical, integers
from vllm_support import C, draw, make_cache, make_offsets, plain_pass

from ccv.vllm import causal_conv1d_fn, causal_conv1d_update

K, P = 4, 3
torch.manual_seed(0)
WEIGHT, BIAS = draw(C, K), draw(C)


def prefill(x, cache, table, computed, lengths, block_size, **changes):
    """Derives the block arguments as vLLM's scheduler does."""
    computed = integers(*computed)
    blocks = {
        "block_idx_first_scheduled_token": computed // block_size,
        "block_idx_last_scheduled_token": (computed + integers(*lengths) - 1)
        // block_size,
        "initial_state_idx": (computed - 1).clamp(min=0) // block_size,
        "num_computed_tokens": computed,
        "block_size_to_align": block_size,
    }
    offsets = make_offsets(lengths)
    return causal_conv1d_fn(
        x.T, WEIGHT, BIAS, cache, offsets, table, computed > 0, **blocks | changes
    ).T


@pytest.mark.parametrize("block_size", [1, 2, 8, 16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_block_ends_up_with_the_state_at_its_end(block_size, dtype):
    rng, total = random.Random(block_size), 80
    columns = total // block_size
    table = (torch.randperm(3 * columns).int() + 1).view(3, columns)
    # The last request is padding.
    table[2] = 0
    cache = make_cache(3 * columns + 1, P + 1)
    cache[:, :, :P] = torch.nan
    after, tokens, computed = cache.clone(), draw(3, total, C, dtype=dtype), [0, 0, 0]
    outputs = [plain_pass(row, WEIGHT, BIAS)[0] for row in tokens[:2]]
    outputs.append(torch.zeros_like(tokens[2]))

    while min(computed) < total:
        sizes = [0, 1, 1, 2, 3, block_size, 2 * block_size + 1, 35]
        spans = [(n, min(n + rng.choice(sizes), total)) for n in computed]
        x = torch.cat([tokens[b, start:end] for b, (start, end) in enumerate(spans)])
        lengths = [end - start for start, end in spans]
        y = prefill(x, cache, table, computed, lengths, block_size)
        for b, (start, end) in enumerate(spans):
            assert_identical(y.split(lengths)[b], outputs[b][start:end])
            for t in range(start, end if b < 2 else 0):
                state = plain_pass(tokens[b, : t + 1], WEIGHT)[1]
                after[table[b, t // block_size], :, :P] = state
        torch.testing.assert_close(cache, after, rtol=0, atol=0, equal_nan=True)
        computed = [end for _, end in spans]


def test_requests_share_a_cached_block():
    tokens, cache = draw(2, 28, C), make_cache(6, P)
    tokens[1, :8] = tokens[0, :8]
    table = integers(1, 2, 0, 3, 1, 4, 0, 0).view(2, 4)
    prefill(tokens[0, :8], cache, table[:1], [0], [8], 8)
    after = cache.clone()
    y = prefill(
        torch.cat([tokens[0, 8:], tokens[1, 8:9]]), cache, table, [8, 8], [20, 1], 8
    )
    for slot, row, end in [(2, 0, 16), (4, 1, 9), (3, 0, 28)]:
        after[slot] = plain_pass(tokens[row, :end], WEIGHT)[1]
    assert_identical(cache, after)
    assert_identical(y[20:], plain_pass(tokens[1, :9], WEIGHT, BIAS)[0][8:])


@pytest.mark.parametrize("accepted", [None, [2, 1, 3, 0, 1]])
@pytest.mark.parametrize("lengths", [[1] * 5, [3, 1, 2, 1, 0]])
def test_update_reads_one_block_and_writes_another(accepted, lengths):
    # Two share a block, one stays in its own, and one is padding.
    table = integers(1, 2, 3, 1, 4, 5, 0, 6, 7, 8).view(5, 2)
    initial, last = [0, 1, 1, 0, 0], [1, 0, 1, 1, 1]
    x, cache, offsets = (
        draw(sum(lengths), C),
        make_cache(9, P + 2),
        make_offsets(lengths),
    )
    expected, after = torch.zeros_like(x), cache.clone()
    for b in (b for b in (0, 1, 2, 4) if lengths[b] > 0):
        rows, skipped = slice(offsets[b], offsets[b + 1]), (accepted or [1] * 5)[b] - 1
        history = cache[table[b, initial[b]]].narrow(1, skipped, P)
        expected[rows], kept = plain_pass(x[rows], WEIGHT, BIAS, history)
        if accepted:
            kept = torch.cat([history[:, 1:], x[rows].T], dim=1)
        after[table[b, last[b]], :, : kept.shape[1]] = kept

    y = causal_conv1d_update(
        x, cache, WEIGHT, BIAS, "silu", table, accepted and integers(*accepted),
        None if lengths == [1] * 5 else offsets, initial_state_idx=integers(*initial),
        block_idx_last_scheduled_token=integers(*last),
    )  # fmt: skip
    assert y is x
    assert_identical((y, cache), (expected, after))


def serve(prompt, x, cache, table):
    first = prefill(prompt, cache, table, [6], [11], 8)
    blocks = {"initial_state_idx": integers(2)}
    blocks["block_idx_last_scheduled_token"] = integers(3)
    step = (x, cache, WEIGHT, BIAS, None, table, integers(1))
    return first, causal_conv1d_update(*step, **blocks)


@pytest.mark.slow
def test_compiles_as_one_graph():
    call = [draw(11, C), draw(1, C), draw(5, C, P), integers(4, 2, 1, 3)[None]]
    copies = [tensor.clone() for tensor in call]
    compiled = torch.compile(serve, fullgraph=True, backend="aot_eager")
    assert_identical(compiled(*call), serve(*copies))
    assert_identical(call, copies)


def test_stays_on_the_device_of_its_operands():
    """A meta tensor cannot be read, nor mixed with the host's."""
    with torch.device("meta"):
        prompt, x, cache = draw(11, C), draw(1, C), draw(5, C, P)
        weight, table, ones = draw(C, K), integers(4, 2, 1, 3)[None], integers(1)
    blocks = {"initial_state_idx": ones, "block_idx_last_scheduled_token": ones}
    y = causal_conv1d_fn(
        prompt.T, weight, None, cache, table[0, :2], table, **blocks,
        block_idx_first_scheduled_token=ones, num_computed_tokens=ones,
        block_size_to_align=8,
    )  # fmt: skip
    assert y.is_meta and y.shape == (C, 11)
    for accepted in (None, ones):
        step = (cache, weight, None, None, table, accepted)
        assert causal_conv1d_update(x, *step, **blocks) is x


@pytest.mark.parametrize(
    ("slots", "change", "message"),
    [
        ([[1, 2]], {"initial_state_idx": None}, "need initial_state_idx"),
        ([[1, 2]], {"block_idx_last_scheduled_token": None}, "need block_idx_last"),
        ([[1, 2]], {"block_idx_first_scheduled_token": None}, "need block_idx_first"),
        ([[1, 2]], {"num_computed_tokens": None}, "need num_computed_tokens"),
        ([[1, 2]], {"block_size_to_align": 0}, "block_size_to_align"),
        ([[1, 2]], {"initial_state_idx": integers(-1)}, "R4"),
        ([1], {}, "need cache_indices"),
        ([[1]], {}, "R4"),
        ([[1, 3]], {}, "R4"),
        ([[1, 1]], {}, "R5"),
    ],
)
def test_a_refused_prefill_writes_nothing(slots, change, message):
    cache = make_cache(3, P)
    before = cache.clone()
    with pytest.raises(ValueError, match=message):
        prefill(draw(9, C), cache, torch.tensor(slots), [0], [9], 8, **change)
    assert torch.equal(cache, before)


@pytest.mark.parametrize(
    ("slots", "accepted", "initial", "message"),
    [
        ([1, 2], 1, None, "need initial_state_idx"),
        ([3, 2], 1, integers(0), "R4"),
        ([1, 3], 1, integers(0), "R4"),
        ([1, 2], 2, integers(0), "R7"),
    ],
)
def test_a_refused_update_writes_nothing(slots, accepted, initial, message):
    x, cache = draw(1, C), make_cache(3, P)
    before = (x.clone(), cache.clone())
    with pytest.raises(ValueError, match=message):
        causal_conv1d_update(
            x, cache, WEIGHT, None, None, integers(*slots)[None], integers(accepted),
            initial_state_idx=initial, block_idx_last_scheduled_token=integers(1),
        )  # fmt: skip
    assert_identical((x, cache), before)
