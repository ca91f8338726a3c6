"""Checks the wheel on PyTorch's CUDA tensors, streams and graphs."""

import dataclasses
import importlib.util
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark import workloads
from benchmark.workloads import Workload
from ccv.compat import causal_conv1d_fn, causal_conv1d_update
from gpu_check.harness import capture, count_nodes, run_checks

_CHANNELS = 520


def _noise(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return (torch.rand(shape, device="cuda") * 2 - 1).to(dtype)


def _integers(values: list[Any]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def _draw(offsets: list[int], dtype: torch.dtype = torch.bfloat16) -> Workload:
    x = _noise(offsets[-1], _CHANNELS, dtype=dtype)
    weight = _noise(_CHANNELS, 1, 4, dtype=dtype)
    state = _noise(len(offsets) - 1, _CHANNELS, 3, dtype=dtype)
    return Workload(str(dtype), x, weight, state, offsets, "silu", 1)


def _convolve(work: Workload, offsets: Tensor, **results: Any) -> Any:
    return ccv.varlen_causal_conv(
        work.x, work.weight, offsets, None, work.state, activation="silu", **results
    )


def _compare(work: Workload, results: Any) -> None:
    workloads.check(work, "ccv", results[:2], workloads.compute_exactly(work))


def check_each_type() -> None:
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        work = _draw([0, 5, 5, 6, 300], dtype)
        _compare(work, _convolve(work, _integers(work.offsets)))


def check_a_side_stream() -> None:
    work = _draw([0, 100])
    offsets, late = _integers(work.offsets), torch.zeros_like(work.x)
    _convolve(work, offsets)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A launch on any other stream would run first, and read zeros.
        torch.cuda._sleep(200_000_000)
        late.copy_(work.x)
        _compare(work, _convolve(dataclasses.replace(work, x=late), offsets))


def check_a_graph_with_other_offsets() -> None:
    work = _draw([0, 16, 32, 48, 64])
    offsets = _integers(work.offsets)
    graph, results = capture(lambda: _convolve(work, offsets))
    for bounds in ([0, 16, 32, 48, 64], [0, 1, 2, 3, 64], [0, 64, 64, 64, 64]):
        offsets.copy_(_integers(bounds))
        graph.replay()
        _compare(dataclasses.replace(work, offsets=bounds), results)


def check_a_decode_step_is_one_launch() -> None:
    """Its kernels are new, so this also compiles during a capture."""
    work = _draw(list(range(9)))

    def step(slots: Tensor | None) -> None:
        pool, weight = work.state.clone(), work.weight[:, 0]
        graph, output = capture(
            lambda: causal_conv1d_update(
                work.x, pool, weight, None, "silu", None, slots
            )
        )
        assert count_nodes(graph) == 1
        graph.replay()
        _compare(work, (output, pool))

    step(None)
    step(_integers(list(range(8))))


def check_seq_idx_in_a_graph() -> None:
    work = _draw([0, 7, 8, 40])
    work.state.zero_()
    x, weight, seq_idx = work.x.T[None], work.weight[:, 0], _integers([[0] * 40])
    graph, output = capture(
        lambda: causal_conv1d_fn(x, weight, seq_idx=seq_idx, activation="silu")
    )
    seq_idx.copy_(_integers([[0] * 7 + [1] + [2] * 32]))
    graph.replay()
    _compare(work, (output[0].T, workloads.compute_exactly(work)[1]))


def check_torch_compile() -> None:
    work = _draw([0, 5, 70])
    compiled = torch.compile(_convolve, fullgraph=True)
    _compare(work, compiled(work, _integers(work.offsets)))


def check_offsets_past_32_bits() -> None:
    work = _draw([0, 9])
    room = torch.empty(2**32 + 2 * _CHANNELS, dtype=torch.bfloat16, device="cuda")
    rows = room.as_strided((9, 2 * _CHANNELS), (2**29, 1))
    x, out = rows.split(_CHANNELS, dim=1)
    far = dataclasses.replace(work, x=x.copy_(work.x))
    _compare(work, _convolve(far, _integers(work.offsets), out=out))


def check_the_status_word() -> None:
    _convolve(_draw([0, 5, 9]), _integers([0, 12, 9]))
    try:
        ccv.check_status()
    except ValueError as error:
        assert str(error).startswith("R2: ")
    else:
        raise AssertionError("decreasing offsets were not reported")


def check_a_hooked_model() -> str | None:
    if not importlib.util.find_spec("transformers"):
        return "there is no transformers"
    transformers = importlib.import_module("transformers")
    config = transformers.Lfm2Config(
        vocab_size=99, hidden_size=64, intermediate_size=64, num_hidden_layers=2,
        num_attention_heads=2, num_key_value_heads=2,
        layer_types=["conv", "full_attention"],
    )  # fmt: skip
    model = transformers.Lfm2ForCausalLM(config).cuda().eval()
    tokens = torch.randint(99, (2, 20), device="cuda")

    def run() -> Tensor:
        prefill = model(tokens[:, :-1], use_cache=True)
        step = model(tokens[:, -1:], past_key_values=prefill.past_key_values)
        return torch.cat([prefill.logits, step.logits], dim=1)

    expected, before = run(), sum(ccv.cache_info())
    ccv.transformers.enable()
    torch.testing.assert_close(run(), expected)
    assert sum(ccv.cache_info()) > before
    return None


def main(argv: list[str]) -> int:
    torch.set_grad_enabled(False)
    return run_checks(globals())
