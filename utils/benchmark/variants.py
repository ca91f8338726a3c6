"""Times other pools, deltas, trees and snapshots against the plain forms."""

import argparse
import functools
import itertools
import re
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import ccv
from benchmark import timing
from benchmark.sweep import Point

_DTYPES = ("float32", "float16", "bfloat16")
_CHANNELS = 8192
_SNAPSHOTS = 4
Call = Callable[[], object]


def _prepare_pooled(
    dtype: str, layout: str, sequences: int, length: int, width: int, by_row: bool,
    pool_dtype: str | None = None,
) -> Call:  # fmt: skip
    """K is 4, with SiLU, and the cursors run through all their values."""
    point, stored = (
        Point(dtype, _CHANNELS, length, sequences),
        Point(pool_dtype or dtype),
    )
    pool = stored.allocate(sequences, _CHANNELS, width)
    if by_row:
        pool = stored.allocate(sequences, width, _CHANNELS).transpose(0, 2, 1)
    slots = np.arange(sequences, dtype=np.int32)
    cursors = {"shift": None, "draft": slots % (width - 2) + 1, "ring": slots + 1}
    return functools.partial(
        ccv.pooled_causal_conv,
        point.allocate_tokens(), point.allocate(_CHANNELS, 4), None, None, pool, slots,
        activation="silu", tokens_per_sequence=length, out=point.allocate_tokens(),
        state_layout=layout, cursor=cursors[layout],
    )  # fmt: skip


def _prepare_two_taps(dtype: str, sequences: int, length: int, group: int) -> Call:
    """A group of 0 is the plain convolution."""
    point = Point(dtype, 4096, length, sequences)
    tokens = sequences * length
    dynamic: dict[str, Any] = {}
    if group:
        mask = point.allocate(tokens, 1)
        mask[:] = (np.arange(tokens) % 8 > 0)[:, None]
        deltas = point.allocate(tokens, 2, point.channels // group)
        dynamic = {"kernel_delta": deltas, "previous_mask": mask, "group_size": group}
    state = point.allocate(sequences, point.channels, 1)
    return functools.partial(
        ccv.varlen_causal_conv,
        point.allocate_tokens(), point.allocate(point.channels, 2), None, None, state,
        tokens_per_sequence=length, out=point.allocate_tokens(), final_state=state,
        **dynamic,
    )  # fmt: skip


# The two sides share their arrays, whose places in memory matter more than a snapshot.
@functools.lru_cache(maxsize=1)
def _prepare_plain(point: Point, activation: str) -> Call:
    slots = np.arange(point.sequences, dtype=np.int32)
    return functools.partial(
        ccv.pooled_causal_conv,
        point.allocate_tokens(), point.allocate(point.channels, 4), None, None,
        point.allocate((1 + _SNAPSHOTS) * slots.size, point.channels, 3), slots,
        activation=activation, tokens_per_sequence=point.length,
        out=point.allocate_tokens(),
    )  # fmt: skip


def _prepare_form(
    dtype: str, form: str | None, sequences: int, length: int, channels: int,
    activation: str,
) -> Call:  # fmt: skip
    """K is 4. Trees are binary, and snapshots evenly spaced."""
    point = Point(dtype, channels, length, sequences)
    slots = np.arange(sequences * (1 + _SNAPSHOTS), dtype=np.int32)
    tokens = np.tile(np.arange(length, dtype=np.int32), sequences)
    ends = np.arange(1, _SNAPSHOTS + 1, dtype=np.int32) * length // _SNAPSHOTS
    forms: dict[str | None, dict[str, Any]] = {
        "tap_delta": {
            "tap_delta": point.allocate(tokens.size, channels // 128, 4),
            "group_size": 128,
        },
        "tree": {"parents": (tokens - 1) // 2},
        "snapshots": {
            "snapshot_ends": np.tile(ends, (sequences, 1)),
            "snapshot_slots": slots[sequences:].reshape(sequences, _SNAPSHOTS),
        },
    }
    return functools.partial(_prepare_plain(point, activation), **forms.get(form, {}))


def _list_rows() -> Iterator[tuple[str, Callable[..., Call], Callable[..., Call]]]:
    """Yields a label, and what prepares a variant and its plain form for a type."""
    steps = {
        "draft": ((1, 6), (4, 6), (1, 18), (16, 18)),
        "ring": ((1, 3), (1, 4), (1, 8), (1, 64), (4, 8)),
    }
    for (layout, shapes), by_row in itertools.product(steps.items(), (False, True)):
        order = "channels" if by_row else "samples"
        for (length, width), batch in itertools.product(shapes, (1, 64)):
            prepare = functools.partial(
                _prepare_pooled,
                sequences=batch,
                length=length,
                width=width,
                by_row=by_row,
            )
            yield (
                f"`{layout}`, {order} innermost, W = {width}, {batch} × {length}",
                functools.partial(prepare, layout=layout),
                functools.partial(prepare, layout="shift"),
            )
    for batch, length in ((64, 1), (1, 512)):
        prepare = functools.partial(
            _prepare_pooled,
            layout="shift",
            sequences=batch,
            length=length,
            width=3,
            by_row=False,
        )
        yield (
            f"f32 pool, {batch} × {length}",
            functools.partial(prepare, pool_dtype="float32"),
            prepare,
        )
    for group, (batch, length) in itertools.product(
        (16, 1), ((1, 1), (64, 1), (1, 8), (16, 8), (1, 2048))
    ):
        prepare = functools.partial(_prepare_two_taps, sequences=batch, length=length)
        yield (
            f"dynamic, g = {group}, {batch} × {length}",
            functools.partial(prepare, group=group),
            functools.partial(prepare, group=0),
        )
    shapes_by_form = {
        "tap_delta": ((1, 1), (64, 1), (16, 8), (1, 2048)),
        "tree": ((1, 16), (16, 16)),
        "snapshots": ((1, 2048),),
    }
    for form, sizes in shapes_by_form.items():
        for (batch, length), channels, activation in itertools.product(
            sizes, (1024, _CHANNELS), ("none", "silu")
        ):
            prepare = functools.partial(
                _prepare_form, sequences=batch, length=length, channels=channels,
                activation=activation,
            )  # fmt: skip
            yield (
                f"{form}, {batch} × {length}, C = {channels}, {activation}",
                functools.partial(prepare, form=form),
                functools.partial(prepare, form=None),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX", help="selects rows")
    arguments = parser.parse_args()

    ccv.set_num_threads(1)
    by_kind: dict[str, list[float]] = {}
    print("| Variant, B × L | f32 | f16 | bf16 |\n| --- | ---: | ---: | ---: |")
    for label, variant, plain in _list_rows():
        if not re.search(arguments.filter, label):
            continue
        ratios = []
        for dtype in _DTYPES:
            timings = timing.time_interleaved(
                {"variant": variant(dtype), "plain": plain(dtype)}
            )
            ratios.append(timings["variant"].seconds / timings["plain"].seconds)
        by_kind.setdefault(re.split(", W|, [0-9]", label)[0], []).extend(ratios)
        print(
            f"| {label} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |",
            flush=True,
        )

    print("\n| Variant | Geometric mean | Worst |\n| --- | ---: | ---: |")
    for kind, ratios in by_kind.items():
        print(
            f"| {kind} | {statistics.geometric_mean(ratios):.2f} | {max(ratios):.2f} |"
        )


if __name__ == "__main__":
    main()
