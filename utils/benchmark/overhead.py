"""What a Python call and its results cost, and how ccv gets on with PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import torch

import ccv
from benchmark import timing

Call = Callable[[], Any]


def _prepare(tokens: int, channels: int, on_numpy: bool) -> tuple[Call, Call]:
    """Returns a call that allocates its results, and one that is given them."""
    x = torch.ones(tokens, channels, dtype=torch.float16)
    offsets = torch.tensor([0, tokens], dtype=torch.int32)
    tensors = (x, x.new_ones(channels, 4), offsets, None, x.new_ones(1, channels, 3))
    operands: Any = [t.numpy() if on_numpy and t is not None else t for t in tensors]
    call = functools.partial(ccv.varlen_causal_conv, *operands, activation="silu")
    y, state, update = call()
    return call, functools.partial(call, out=y, final_state=state, state_update=update)


def _alternate(convolve: Call) -> float:
    """Returns the time of the two in turns, over that of the two apart."""
    square = torch.ones(256, 256)
    calls: dict[str, Call] = {
        "ccv": convolve,
        "matmul": lambda: square @ square,
        "both": lambda: (convolve(), square @ square),
    }
    times = timing.time_interleaved(calls, rounds=31, pause=0.03)
    return times["both"].seconds / (times["ccv"].seconds + times["matmul"].seconds)


def _fault_in(on_numpy: bool) -> float:
    """Returns the time with a fresh result of 128 MiB, over that with a given one."""
    allocating, given = _prepare(8192, 8192, on_numpy)
    times = timing.time_interleaved({"fresh": allocating, "given": given})
    return times["fresh"].seconds / times["given"].seconds


def _lay_out_weights(dtype: torch.dtype) -> float:
    """Returns a lone token's time with weights in rows, over that with the usual."""
    x, weight = torch.ones(1, 8192, dtype=dtype), torch.ones(8192, 4, dtype=dtype)
    state, out = torch.ones(1, 8192, 3, dtype=dtype), torch.empty_like(x)
    calls: dict[str, Call] = {
        name: functools.partial(
            ccv.varlen_causal_conv, x, given, None, None, state, activation="silu",
            tokens_per_sequence=1, out=out, final_state=state,
        )
        for name, given in (("usual", weight), ("rows", weight.T.contiguous().T))
    }  # fmt: skip
    times = timing.time_interleaved(calls, rounds=101)
    return times["rows"].seconds / times["usual"].seconds


def main() -> None:
    torch.set_num_threads(1)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        print(f"{dtype}, weights in rows: {_lay_out_weights(dtype):.2f} of the time")
    torch.set_num_threads(2)
    for library in ("NumPy", "PyTorch"):
        allocating, given = _prepare(1, 16, library == "NumPy")
        calls = {"allocating its results": allocating, "given its results": given}
        for name, result in timing.time_interleaved(calls, rounds=201).items():
            print(f"{library}, 16 channels, {name}: {result.seconds * 1e6:.1f} µs")
        ratio = _alternate(_prepare(128, 8192, library == "NumPy")[1])
        print(f"{library}, in turns with a matmul: {ratio:.2f} times the two apart")
        ratio = _fault_in(library == "NumPy")
        print(f"{library}, a fresh result of 128 MiB: {ratio:.2f} times a given one")


if __name__ == "__main__":
    main()
