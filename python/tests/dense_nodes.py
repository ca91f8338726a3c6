"""CausalConvWithState as MLIR, as a formula, and as ONNX Runtime's schema sees it."""

import numpy as np
from functions import TYPE_NAMES
from onnx_models import make_one_node, make_options
from onnxruntime.capi import _pybind_state
from support import noise, reference

OP = "CausalConvWithState"


def get_state_axes(attributes):
    """Returns the order in which a state has the axes of [B, C, samples]."""
    layout = attributes.get("state_channels_last", -1)
    is_last = attributes.get("channels_last", 0) if layout == -1 else layout
    return (0, 2, 1) if is_last else (0, 1, 2)


def draw(attributes, rows, length, dtype=np.float32, taps=4, width=(43,)):
    """Returns the node's four inputs."""
    channels = attributes.get("input_channels") or int(np.prod(width))
    history = (taps - 1) * attributes.get("dilation", 1)
    samples = attributes.get("state_length") or history
    kept = width if len(width) > 1 else (channels,)
    is_last = attributes.get("channels_last")
    x = (rows, length, *width) if is_last else (rows, *width, length)
    state = (rows, samples, *kept)
    if get_state_axes(attributes) == (0, 1, 2):
        state = (rows, channels, samples)
    if attributes.get("state_window"):
        state = (attributes["state_window"], *state)
    shapes = [x, (channels, 1, taps), (channels,), state]
    return [noise(*shape, dtype=dtype) for shape in shapes]


def formula(arrays, attributes):
    """Returns the node's results in float64."""
    x, weight, bias, past = arrays
    is_last, axes = attributes.get("channels_last"), get_state_axes(attributes)
    window, dilation = attributes.get("state_window", 0), attributes.get("dilation", 1)
    channels, history = len(weight), (weight.shape[2] - 1) * dilation
    samples = attributes.get("state_length") or history
    tail = x.shape[2:] if is_last and x.ndim > 3 else (channels,)

    # Both as [B, time, C].
    x = x.reshape(*x.shape[:2], np.prod(x.shape[2:])) if is_last else x.swapaxes(1, 2)
    x = x[..., attributes.get("input_channel_offset", 0) :][..., :channels]
    rows, length, _ = x.shape
    old = np.zeros((rows, samples, channels))
    if past is not None:
        past = past[-1] if window else past
        old[:] = past.reshape(old.shape) if axes[1] == 2 else past.swapaxes(1, 2)
    v = np.concatenate([old, x.astype(np.float64)], axis=1)

    y, _, _ = reference(
        x.reshape(-1, channels),
        weight,
        np.arange(rows + 1) * length,
        bias,
        old[:, samples - history :].swapaxes(1, 2),
        activation=attributes.get("activation", "none"),
        dilation=dilation,
    )
    y = y.reshape(rows, length, *tail)

    def get_state(tokens):
        state = v[:, tokens : tokens + samples]
        return state.reshape(rows, samples, *tail) if axes[1] == 2 else state.mT

    present = get_state(length)
    if window:
        earlier = range(length - window + 1, length)
        slots = [get_state(n) if n > 0 else np.zeros_like(present) for n in earlier]
        present = np.stack([*slots, present])
    results = [y if is_last else y.swapaxes(1, 2), present]
    if capacity := attributes.get("state_update_capacity"):
        padded = np.pad(v[:, samples:], [(0, 0), (0, capacity), (0, 0)])
        results.append(padded[:, :capacity])
    return results


def spell_type(shape, dtype):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{TYPE_NAMES[dtype.type]}>"


def spell_function(nodes):
    """A node is its inputs, its attributes, its results' shapes, and whether its
    sizes are dynamic. The function takes all their inputs that are not None."""
    parameters, lines, names, all_types = [], [], [], []
    for index, (arrays, attributes, shapes, is_dynamic) in enumerate(nodes):
        inputs, types = ["%none"] * len(arrays), ["none"] * len(arrays)
        for position, array in enumerate(arrays):
            if array is None:
                continue
            shape = ["?"] * array.ndim if is_dynamic else array.shape
            if position == 1:
                shape = [shape[0], *array.shape[1:]]
            inputs[position] = f"%in{index}_{position}"
            types[position] = spell_type(shape, array.dtype)
            parameters.append(f"{inputs[position]}: {types[position]}")
        results = [
            spell_type(["?"] * len(shape) if is_dynamic else shape, arrays[0].dtype)
            for shape in shapes
        ]
        spelled = "".join(
            f', {key} = "{value}"' if isinstance(value, str) else f", {key} = {value}"
            for key, value in attributes.items()
        )
        lines.append(
            f"""%out{index}:{len(results)} = "onnx.Custom"({", ".join(inputs)})
            {{domain_name = "com.microsoft", function_name = "{OP}"{spelled}}}
            : ({", ".join(types)}) -> ({", ".join(results)})"""
        )
        names += [f"%out{index}#{result}" for result in range(len(results))]
        all_types += results
    body = "\n".join(lines)
    if "%none" in body:
        body = '%none = "onnx.NoValue"() : () -> none\n' + body
    return f"""func.func @f({", ".join(parameters)}) -> ({", ".join(all_types)}) {{
      {body}
      return {", ".join(names)} : {", ".join(all_types)}
    }}"""


def infer_shapes(arrays, attributes, count):
    """Returns what ONNX Runtime infers for the results, or None if it refuses."""
    outputs = ["y", "present", "update"][:count]
    model, _ = make_one_node(arrays, outputs, op=OP, shaped=True, **attributes)
    try:
        # Unlike the public class, this does not go on to look for a kernel.
        session = _pybind_state.InferenceSession(
            make_options(with_ccv=False), model.SerializeToString(), False, False
        )
    except _pybind_state.Fail as error:
        assert f"{OP}: " in str(error)
        return None
    return [tuple(output.shape) for output in session.outputs_meta]
