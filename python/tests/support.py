"""A float64 model of the operator, and other things that the tests share."""

import contextlib
import logging.handlers
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np

import ccv._log

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CCV_BUILD_DIR", ROOT / "build"))
RELATIVE = {"float32": 1e-5, "float16": 2**-11, "bfloat16": 2**-8}
DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]


def noise(*shape, dtype=np.float32):
    return np.random.default_rng([*shape, 7]).uniform(-1, 1, shape).astype(dtype)


def operands(dtype=np.float32, lengths=(5, 0, 1, 70), channels=37, taps=4, dilation=1):
    return {
        "input": noise(sum(lengths), channels, dtype=dtype),
        "weight": noise(channels, 1, taps, dtype=dtype),
        "cumulative_sequence_length": np.cumsum([0, *lengths], dtype=np.int32),
        "bias": noise(channels, dtype=dtype),
        "initial_state": noise(
            len(lengths), channels, (taps - 1) * dilation, dtype=dtype
        ),
    }


def reference(
    input,
    weight,
    cumulative_sequence_length,
    bias,
    initial_state,
    capture_count=None,
    activation="none",
    dilation=1,
    state_update_capacity=0,
):
    offsets = cumulative_sequence_length
    output = np.zeros(input.shape)
    final = np.zeros(initial_state.shape)
    update = np.zeros((len(final), state_update_capacity, input.shape[1]))
    for b, state in enumerate(initial_state):
        rows = slice(offsets[b], offsets[b + 1])
        tokens = input[rows].astype(np.float64)
        v = np.concatenate([state.T.astype(np.float64), tokens])
        for k, tap in enumerate(weight.reshape(len(weight), -1).T):
            output[rows] += tap.astype(np.float64) * v[k * dilation :][: len(tokens)]
        final[b] = v[len(tokens) :].T
        if state_update_capacity:
            captured = tokens[: np.clip(capture_count[b], 0, state_update_capacity)]
            update[b, : len(captured)] = captured
    if bias is not None:
        output += bias.astype(np.float64)
    if activation != "none":
        output /= 1 + np.exp(-output)
    return output, final, update


def dynamic_operands(dtype=np.float32, lengths=(5, 0, 1, 70)):
    return operands(dtype, lengths, channels=40, taps=2) | {
        "bias": None,
        "kernel_delta": noise(sum(lengths), 4, 10, dtype=dtype),
        "previous_mask": noise(sum(lengths), 1, dtype=dtype),
        "group_size": 4,
        "delta_offset": 1,
    }


def dynamic_reference(
    input, weight, cumulative_sequence_length, bias, initial_state,
    kernel_delta, previous_mask, group_size, delta_offset,
):  # fmt: skip
    """NumPy rounds each step to the arrays' type, as the dynamic mode does."""
    parts = np.split(input, cumulative_sequence_length[1:-1])
    v = [np.concatenate([s.T, x]) for s, x in zip(initial_state, parts, strict=True)]
    deltas = kernel_delta.repeat(group_size, axis=2)[:, delta_offset:]
    current = (weight[:, 0, 1] + deltas[:, 0]) * input
    previous = (weight[:, 0, 0] + deltas[:, 1]) * np.concatenate([s[:-1] for s in v])
    return current + previous * previous_mask, np.stack([s[-1:].T for s in v])


def assert_matches(results, expected):
    output, *copies = results
    np.testing.assert_allclose(
        output.astype(np.float64), expected[0], RELATIVE[output.dtype.name], 1e-5
    )
    for copy, original in zip(copies, expected[1:], strict=True):
        np.testing.assert_array_equal(copy.astype(np.float64), original, strict=True)


@contextlib.contextmanager
def watch_log():
    """Gives the records of the `ccv` logger, as if it had written none before."""
    logger, handler = logging.getLogger("ccv"), logging.handlers.BufferingHandler(999)
    ccv._log.warn_once.cache_clear()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def start_python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output.strip()


def run_python(code, **environment):
    return finish(start_python(code, **environment))
