"""Writes layers in the format of docs/fixtures.md."""

import json
import os
from pathlib import Path

import numpy as np

from ccv.checkpoint._files import CheckpointError
from ccv.checkpoint._layers import Layer

# The operator's bounds, from docs/operator.md.
_TOLERANCE = 1e-5
_RELATIVE_TOLERANCES = {"float32": 1e-5, "float16": 2**-11, "bfloat16": 2**-8}
_PLAIN_MAGNITUDE = 16

_OFFSETS = {"prefill": [0, 256], "decode": list(range(9))}

Json = dict[str, object]


def _describe(dtype: str, shape: list[int], **data: object) -> Json:
    return {"dtype": dtype, "shape": shape, "data": data}


def _describe_noise(dtype: str, shape: list[int]) -> Json:
    """No element is larger than 1."""
    return _describe(
        dtype, shape, kind="fillFloat32", scale=0.5, sinStep=0.37, cosStep=0.11
    )


def _add_layer(layer: Layer, activation: str, arrays: Json, cases: list[Json]) -> None:
    dtype, channels = layer.weight.dtype, layer.channels
    for tensor in filter(None, [layer.weight, layer.bias]):
        if tensor.dtype not in _RELATIVE_TOLERANCES:
            raise CheckpointError(f"{tensor.name}: ccv has no type {tensor.dtype}")
    # Both must have one type, and f32 holds any.
    mixed = layer.bias is not None and layer.bias.dtype != dtype

    def share(values: np.typing.NDArray[np.float64], shape: list[int]) -> Json:
        key = f"array{len(arrays)}"
        arrays[key] = [float(f"{value:.9g}") for value in values.ravel()]
        reference = {"$ref": f"#/fixtureArrays/{key}"}
        return _describe(
            "float32" if mixed else dtype, shape, kind="values", values=reference
        )

    weight = layer.load_weight().astype(np.float64)
    coefficients = {"weightT": share(weight, [channels, 1, layer.taps])}
    magnitudes = np.abs(weight).sum(axis=1)
    if layer.bias:
        bias = layer.bias.load().astype(np.float64)
        coefficients["biasT"] = share(bias, [channels])
        magnitudes += np.abs(bias)
    if not np.isfinite(magnitudes).all():
        raise CheckpointError(f"{layer.name} has a NaN or an infinity")
    tolerance = _TOLERANCE
    if magnitudes.max() > _PLAIN_MAGNITUDE:
        tolerance += (layer.taps + 1) * 2**-24 * magnitudes.max()

    for phase, offsets in _OFFSETS.items():
        tokens = [offsets[-1], channels]
        states = [len(offsets) - 1, channels, layer.taps - 1]
        inputs = {
            "inputT": _describe_noise(dtype, tokens),
            "cumulativeSequenceLengthT": _describe(
                "int32", [len(offsets)], kind="values", values=offsets
            ),
            "initialStateT": _describe_noise(dtype, states),
        }
        outputs = {
            "outputT": {
                "dtype": dtype,
                "shape": tokens,
                "tolerance": tolerance,
                "relTolerance": _RELATIVE_TOLERANCES[dtype],
            },
            "finalStateT": {"dtype": dtype, "shape": states},
        }
        cases.append(
            {
                "name": f"{layer.name}-{phase}",
                "attrs": {"activation": activation},
                "inputs": inputs | coefficients,
                "outputs": outputs,
            }
        )


def write_fixtures(layers: list[Layer], activation: str, path: Path) -> None:
    """Replaces `path` whole, or not at all."""
    if not layers:
        raise CheckpointError(f"there is nothing to write to {path}")
    if path.exists() and not path.is_file():
        raise CheckpointError(f"{path} is not a regular file")
    arrays: Json = {}
    cases: list[Json] = []
    for layer in layers:
        _add_layer(layer, activation, arrays, cases)

    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(json.dumps({"fixtureArrays": arrays, "cases": cases}))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
