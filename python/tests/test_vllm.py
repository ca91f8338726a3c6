import inspect
import random

import pytest
import torch
from torch_support import assert_identical, expect, integers
from vllm_support import C, Launches, draw, make_cache, make_offsets, plain_pass

from ccv.vllm import causal_conv1d_fn, causal_conv1d_update

K, P = 4, 3
F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
torch.manual_seed(0)
WEIGHT, BIAS = draw(C, K), draw(C)


def predict(x, lengths, cache, slots, started=None, activation="silu"):
    """Returns the output for the [N, C] `x`, and the cache after it."""
    output, after = torch.zeros_like(x), cache.clone()
    offsets = make_offsets(lengths).tolist()
    for b, slot in enumerate(slots):
        rows = slice(offsets[b], offsets[b + 1])
        if slot is not None and lengths[b] > 0:
            history = cache[slot, :, :P] if started is None or started[b] else None
            output[rows], after[slot, :, :P] = plain_pass(
                x[rows], WEIGHT, BIAS, history, activation
            )
    return output, after


def test_the_order_of_arguments():
    def list_positional(function):
        parameters = inspect.signature(function).parameters.values()
        return " ".join(p.name for p in parameters if p.kind != p.KEYWORD_ONLY)

    assert list_positional(causal_conv1d_fn) == (
        "x weight bias conv_states query_start_loc cache_indices has_initial_state "
        "activation pad_slot_id null_block_id metadata validate_data"
    )
    assert list_positional(causal_conv1d_update) == (
        "x conv_state weight bias activation conv_state_indices num_accepted_tokens "
        "query_start_loc max_query_len null_block_id validate_data out enable_pdl"
    )


@pytest.mark.parametrize("width", [P, P + 4])
def test_prefill(width):
    # The empty ones name a slot that is in use, and one that is not.
    lengths = [40, 1, 2, 3, 0, 0, 2, 5]
    slots, started = [3, 1, 0, -1, 3, 4, 2, 5], [1, 0, 1, 1, 0, 0, 1, 0]
    x, cache = draw(60, C + 9)[:, 4 : 4 + C], make_cache(7, width)
    cache[1, :, :P] = torch.nan
    real = [slot if slot > 0 else None for slot in slots]
    expected, before = predict(x, lengths, cache, real, started), x.clone()
    table = integers(*slots)[:, None].repeat(1, 3)
    y = causal_conv1d_fn(
        x.T, WEIGHT, BIAS, cache, make_offsets(lengths), table[:, 0],
        torch.tensor(started).bool(), metadata=object(), validate_data=True,
    )  # fmt: skip
    assert_identical((y.T, cache), expected)
    assert y.T.is_contiguous() and torch.equal(x, before)


def test_prefill_agrees_with_the_reference():
    x, cache, offsets = draw(C, 9), make_cache(3, P + 1), integers(0, 2, 9)
    expected = expect(x.T, WEIGHT, offsets, BIAS, cache[1:, :, :P].clone())
    slots, started = torch.tensor([1, 2]), integers(1, 1)
    y = causal_conv1d_fn(x, WEIGHT, BIAS, cache, offsets.long(), slots, started, False)
    torch.testing.assert_close((y.T, cache[1:, :, :P]), expected)
    assert y.is_contiguous()


@pytest.mark.parametrize(
    ("options", "real"),
    [
        ({}, [None, 1, 2]),
        ({"null_block_id": None}, [0, 1, 2]),
        ({"null_block_id": -1}, [0, 1, 2]),
        ({"null_block_id": 2}, [0, 1, None]),
        ({"pad_slot_id": 1}, [None, None, 2]),
        ({"cache_indices": None}, [0, 1, 2]),
    ],
)
def test_which_slots_are_padding(options, real):
    x, cache, lengths = draw(6, C), make_cache(3, P), [2, 2, 2]
    expected = predict(x, lengths, cache, real, started=[False] * 3)
    options = {"cache_indices": integers(0, 1, 2)} | options
    y = causal_conv1d_fn(x.T, WEIGHT, BIAS, cache, make_offsets(lengths), **options)
    assert_identical((y.T, cache), expected)

    if "pad_slot_id" not in options:
        options["conv_state_indices"] = options.pop("cache_indices")
        expected = predict(x[:3], [1, 1, 1], cache, real)
        y = causal_conv1d_update(x[:3], cache, WEIGHT, BIAS, True, **options)
        assert_identical((y, cache), expected)


@pytest.mark.parametrize("into", ["x", "out", "a view of x"])
@pytest.mark.parametrize("form", ["token", "channel-last", "time-last", "packed"])
def test_update(form, into):
    # More sequences than slots, in a table whose other columns are not for ccv.
    real = [2, None, 1, None, None, 3]
    table = integers(2, 0, 1, 0, -1, 3)[:, None] + integers(0, 9)
    lengths = {"token": [1] * 6, "packed": [2, 1, 5, 0, 0, 1]}.get(form, [2] * 6)
    projection, cache = draw(sum(lengths), C + 5), make_cache(4, P + 2)
    x, before, options = projection[:, :C], projection.clone(), {}
    expected, after = predict(x, lengths, cache, real, activation=None)
    if form == "packed":
        options = {"query_start_loc": make_offsets(lengths), "max_query_len": 5}
    elif form != "token":
        x, expected = (t.unflatten(0, (6, 2)).mT for t in (x, expected))
        x = x.contiguous() if form == "time-last" else x
    out = {"out": torch.full_like(x, torch.nan), "a view of x": x[:]}.get(into)

    y = causal_conv1d_update(
        x, cache, WEIGHT, BIAS, None, table, validate_data=True, out=out, **options
    )
    assert y is (x if out is None else out)
    assert_identical((y, cache), (expected, after))
    kept = slice(0 if into == "out" else C, None)
    assert torch.equal(projection[:, kept], before[:, kept])


@pytest.mark.parametrize(("data", "stored"), [(BF16, F32), (F32, BF16), (F16, BF16)])
def test_a_cache_of_another_type(data, stored):
    x, cache = draw(9, C, dtype=data), make_cache(3, P, stored).zero_()
    weight, before, slots = WEIGHT.to(data), x.clone(), integers(1)
    expected, final = plain_pass(x.to(stored), weight.float())
    out = torch.empty_like(x[8:])
    results = [
        causal_conv1d_fn(x[:7].T, weight, None, cache, integers(0, 7), slots).T,
        causal_conv1d_update(x[7:8], cache, weight, None, "silu", slots),
        causal_conv1d_update(x[8:], cache, weight, None, "silu", slots, out=out),
    ]
    assert_identical((torch.cat(results), cache[1]), (expected.to(data), final))
    assert results[2] is out and torch.equal(x, before)


@pytest.mark.parametrize(
    ("taps", "drafts", "data", "stored", "is_packed"),
    [
        (2, 1, F32, F32, True),
        (3, 15, F16, F16, False),
        (4, 3, BF16, BF16, True),
        (4, 15, BF16, F32, True),
        (5, 8, F32, F32, False),
        (6, 2, F16, F32, True),
        (7, 15, BF16, BF16, True),
    ],
)
@pytest.mark.slow
def test_speculation_has_the_bits_of_a_plain_pass(
    taps, drafts, data, stored, is_packed
):
    rng, most = random.Random(taps), drafts + 1
    weight, bias = draw(C, taps, dtype=data), draw(C, dtype=data)
    cache, requests = make_cache(9, taps - 1 + drafts, stored), [5, 2, 7, 3]
    lengths = [1, 2, 9, 30]
    prompts = draw(sum(lengths), C, dtype=data)
    y = causal_conv1d_fn(
        prompts.T, weight, bias, cache, make_offsets(lengths), integers(*requests)
    )
    tokens = {s: [t] for s, t in zip(requests, prompts.split(lengths), strict=True)}
    outputs = {s: [t] for s, t in zip(requests, y.T.split(lengths), strict=True)}
    accepted = dict.fromkeys(requests, 1) | {0: 0, -1: 99}

    for _ in range(40):
        slots = rng.sample([*requests, 0, 0, -1], rng.randint(1, 7))
        lengths = [rng.choice([0, 1, most, rng.randint(1, most)]) for _ in slots]
        lengths = lengths if is_packed else [max(lengths[0], 1)] * len(slots)
        x, before = draw(sum(lengths) + 2, C, dtype=data), cache.clone()
        y, total = x.clone(), sum(lengths)
        # As in a CUDA graph, the arrays are longer than the batch.
        counts = integers(*(accepted[slot] for slot in slots), 1, 1)
        step = (cache, weight, bias, "silu", integers(*slots), counts)
        if is_packed:
            y = causal_conv1d_update(y, *step, make_offsets([*lengths, 0, 0]), most)
            assert not y[total:].any()
        else:
            y = causal_conv1d_update(y[:total].view(len(slots), -1, C).mT, *step)
            y = y.mT.flatten(0, 1)

        parts = zip(x[:total].split(lengths), y[:total].split(lengths), strict=True)
        for slot, (drafted, result) in zip(slots, parts, strict=True):
            if slot <= 0:
                assert not result.any()
            elif length := len(drafted):
                accepted[slot] = rng.choice([1, length, rng.randint(1, length)])
                tokens[slot].append(drafted[: accepted[slot]])
                outputs[slot].append(result[: accepted[slot]])
                written = (slot, slice(None), slice(taps - 2 + length))
                before[written] = cache[written]
        assert_identical(cache, before)

    for slot in requests:
        expected, final = plain_pass(torch.cat(tokens[slot]), weight, bias)
        assert_identical(torch.cat(outputs[slot]), expected)
        history = cache[slot].narrow(1, accepted[slot] - 1, taps - 1)
        assert_identical(history, final.to(stored))


def test_empty_steps():
    cache, slots = make_cache(3, P), integers(1, 2)
    before = cache.clone()
    for x, indices in [(draw(0, C), slots[:0]), (draw(2, C, 0), slots)]:
        assert causal_conv1d_update(x, cache, WEIGHT, None, None, indices) is x
    for offsets in (integers(0), integers(0, 0, 0)):
        y = causal_conv1d_fn(draw(C, 0), WEIGHT, None, cache, offsets, slots)
        assert y.shape == (C, 0)
    assert torch.equal(cache, before)


def test_a_decode_step_launches_only_a_copy_and_the_kernel():
    x, cache, table = draw(4, C), make_cache(5, P + 1), integers(1, 2, 3, 4)[:, None]
    speculation = (integers(1, 2, 1), integers(0, 2, 4, 4), 2)
    for step in [(table,), (table[:2], *speculation)]:
        with Launches() as launches:
            causal_conv1d_update(x, cache, WEIGHT, BIAS, True, *step)
        # The last is the dispatcher's, which a plain call does not go through.
        assert launches.names == ["clone", "pooled_causal_conv", "copy_"]


def serve(prompt, x, drafts, cache, offsets, slots, started, accepted):
    first = causal_conv1d_fn(prompt.T, WEIGHT, BIAS, cache, offsets, slots, started)
    step = (cache, WEIGHT, BIAS, "silu", slots)
    causal_conv1d_update(x, *step, validate_data=True)
    out = torch.empty_like(drafts)
    return first, causal_conv1d_update(
        drafts, *step, accepted, offsets, 3, 0, True, out
    )


@pytest.mark.slow
def test_compiles_as_one_graph():
    """A whole graph cannot read an index on the host."""
    floats = [draw(5, C), draw(3, C), draw(5, C), draw(4, C, P + 2)]
    copies = [tensor.clone() for tensor in floats]
    started = torch.tensor([True, False, False])
    indices = (integers(0, 3, 4, 5), integers(2, 0, 3), started, integers(2, 1, 1))
    compiled = torch.compile(serve, fullgraph=True, backend="aot_eager")
    assert_identical(compiled(*floats, *indices), serve(*copies, *indices))
    assert_identical(floats, copies)


PACKED = {"query_start_loc": integers(0, 0, 2)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "relu"}, "activation"),
        ({"x": draw(C)}, "x: expected"),
        ({"x": draw(2, C, 1)} | PACKED, "x: expected"),
        ({"x": draw(1, C, 3).expand(2, C, 3)}, "x: is overwritten"),
        ({"x": draw(2, C).requires_grad_()}, "x: is overwritten"),
        ({"out": draw(2, C, 1)}, "out: expected"),
        ({"out": draw(2, C, dtype=F16)}, "out: expected"),
        ({"weight": draw(C, K + 1)}, "conv_state: expected"),
        ({"conv_state_indices": integers(1)}, "conv_state_indices"),
        ({"conv_state_indices": draw(2)}, "conv_state_indices"),
        ({"conv_state_indices": None} | PACKED, "conv_state_indices"),
        ({"conv_state_indices": integers(1, 2, 0), "validate_data": True}, "indices"),
        ({"conv_state_indices": torch.tensor([1, 2**32 + 2])}, "R4"),
        ({"conv_state_indices": integers(1, 1)}, "R5"),
        ({"query_start_loc": integers(0, 2)}, "query_start_loc"),
        ({"max_query_len": 1, "validate_data": True} | PACKED, "max_query_len"),
        ({"num_accepted_tokens": integers(1)}, "num_accepted_tokens"),
        ({"num_accepted_tokens": integers(1, 0)}, "R7"),
        ({"num_accepted_tokens": integers(1, 2)}, "R7"),
        ({"num_accepted_tokens": integers(1, 1)} | PACKED, "R7"),
    ],
)
def test_a_refused_update_writes_nothing(change, message):
    call = {"x": draw(2, C), "conv_state": make_cache(3, P), "weight": WEIGHT}
    call |= {"conv_state_indices": integers(1, 2)} | change
    before = (call["x"].clone(), call["conv_state"].clone())
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        causal_conv1d_update(**call)
    assert_identical((call["x"], call["conv_state"]), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "relu"}, "activation"),
        ({"x": draw(1, C, 4)}, "x: expected"),
        ({"weight": draw(C)}, "weight: expected"),
        ({"weight": draw(C, K + 1)}, "conv_states: expected"),
        ({"query_start_loc": integers()}, "query_start_loc"),
        ({"query_start_loc": integers(0, 1, 5)}, "R3"),
        ({"cache_indices": integers(1)}, "cache_indices"),
        ({"cache_indices": integers(1, 3)}, "R4"),
        ({"has_initial_state": torch.ones(3), "validate_data": True}, "has_initial"),
    ],
)
def test_a_refused_prefill_writes_nothing(change, message):
    cache = make_cache(3, P)
    call = {"x": draw(C, 4), "weight": WEIGHT, "bias": None, "conv_states": cache}
    call |= {"query_start_loc": integers(0, 1, 4), "cache_indices": integers(1, 2)}
    before = cache.clone()
    with pytest.raises(ValueError, match=message):
        causal_conv1d_fn(**call | change)
    assert torch.equal(cache, before)


def test_a_launch_hint_changes_no_result():
    x, weight, cache = draw(1, C), draw(C, 4), make_cache(1, 3)
    expected = plain_pass(x, weight, None, cache[0], activation=None)
    y = causal_conv1d_update(x, cache, weight, enable_pdl=True)
    assert_identical((y, cache[0]), expected)
