"""What the Python call costs, and what threads gain and lose."""

import functools
from collections.abc import Callable
from typing import Any

import torch

import ccv
from benchmark import timing


def _prepare(
    tokens: int, channels: int, convert: Callable[[torch.Tensor], Any], **options: Any
) -> Callable[[], Any]:
    x = torch.ones(tokens, channels, dtype=torch.float16)
    weight, state = x.new_ones(channels, 4), x.new_ones(1, channels, 3)
    offsets = torch.tensor([0, tokens], dtype=torch.int32)
    operands = [*map(convert, (x, weight, offsets)), None, convert(state)]
    call = functools.partial(ccv.varlen_causal_conv, *operands, activation="silu")
    if options.get("allocates"):
        return call
    out, final_state, update = call()
    return functools.partial(
        call, out=out, final_state=final_state, state_update=update
    )


def main() -> None:
    torch.set_num_threads(2)
    square = torch.ones(256, 256)

    def multiply() -> object:
        return square @ square

    libraries: dict[str, Callable[[torch.Tensor], Any]] = {
        "NumPy": torch.Tensor.numpy,
        "PyTorch": lambda tensor: tensor,
    }
    for library, convert in libraries.items():
        tiny = {
            "with its results given": _prepare(1, 16, convert),
            "allocating them": _prepare(1, 16, convert, allocates=True),
        }
        for name, result in timing.time_interleaved(tiny, rounds=51).items():
            print(
                f"{library}: a call on 16 channels, {name}: {result.seconds * 1e6:.1f} µs"
            )

        convolve = _prepare(128, 8192, convert)
        timings = timing.time_interleaved(
            {
                "ccv": convolve,
                "matmul": multiply,
                "both": lambda convolve=convolve: (convolve(), multiply()),  # type: ignore[misc]
            },
            rounds=31,
            pause=0.03,
        )
        apart = timings["ccv"].seconds + timings["matmul"].seconds
        ratio = timings["both"].seconds / apart
        print(f"{library}: in turns with a matmul, over the two apart: {ratio:.2f}")


if __name__ == "__main__":
    main()
