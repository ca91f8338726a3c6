"""The public calls, in terms of the ops of torch.ops.ccv."""

from typing import Any

import torch
from torch import Tensor

from ccv import _native, _ops
from ccv._torch import _custom_ops as ops
from ccv._torch import _destinations, _eager, _gradients, _onnx_export, _private
from ccv._torch._conversions import match_mesh
from ccv._torch._sizes import count_sequences, measure_history

# For the operands that may be lists.
_DTYPES = {
    name: torch.bool if elements == "flags" else torch.int32
    for name, (elements, _) in _native.describe_operands().items()
    if elements != "floats"
}


def _as_tensor(values: Any, like: Tensor, dtype: torch.dtype) -> Any:
    if values is None or isinstance(values, Tensor):
        return values
    # The op checks the range of an int64, where a conversion here could wrap.
    if like.device.type == "cpu" and dtype == torch.int32:
        dtype = torch.int64
    tensor = torch.tensor(values, device=like.device)
    if tensor.is_floating_point() and tensor.numel() > 0:
        raise TypeError("expected a list of integers or of bools, found floats")
    return tensor.to(dtype)


def _name(op: str, arguments: tuple[Any, ...], leader: str) -> dict[str, Any]:
    """Returns the arguments by name, as tensors that can go with `leader`."""
    named = dict(zip(_ops.PARAMETERS[op], arguments, strict=True))
    for name, dtype in _DTYPES.items():
        if name in named:
            named[name] = _as_tensor(named[name], arguments[0], dtype)
    if named.get("activation", "") is None:
        named["activation"] = "none"
    return match_mesh(named, named[leader])


def _deliver(result: Tensor, destination: Tensor | None) -> Tensor:
    return result if destination is None else destination.copy_(result)


def _count_sequences(named: dict[str, Any]) -> int:
    return count_sequences(
        named["input"],
        named["cumulative_sequence_length"],
        named["tokens_per_sequence"],
    )


def _find_shape(result: str, named: dict[str, Any]) -> tuple[int, ...]:
    shape = tuple(named["input"].shape)
    if result == "out":
        return shape
    if result == "state_update":
        return (_count_sequences(named), named["state_update_capacity"], *shape[-1:])
    if named["initial_state"] is not None:
        return tuple(named["initial_state"].shape)
    history = measure_history(named["weight"], named["dilation"])
    return (_count_sequences(named), *shape[-1:], history)


def _take_destinations(op: str, named: dict[str, Any], *results: str) -> list[Any]:
    """Removes the destinations of these, which the ops do not take, and checks them."""
    given = [name for name in results if named[name] is not None]
    arguments = tuple(named.values())
    for name in given:
        shape = _find_shape(name, named)
        _destinations.check_like(name, named[name], named["input"], shape)
        _destinations.check_writable(name, named[name], arguments)
    if given and not torch.compiler.is_compiling():
        _refuse_onnx_export()
        if not _private.is_transformed(*arguments):
            _ops.NATIVE[op].check_memory(arguments)
    return [named.pop(name) for name in results]


def _refuse_onnx_export() -> None:
    """The older exporter would drop a write, and with it an op that only writes."""
    if torch.jit.is_tracing() and torch.onnx.is_in_onnx_export():  # type: ignore[attr-defined, no-untyped-call]
        raise NotImplementedError("ONNX cannot express a call that writes an argument")


def _call_on_pool(op: Any, named: dict[str, Any], tokens: Tensor) -> Any:
    # Such a leaf shows that a gradient is wanted, so the backward pass would raise.
    if torch.is_grad_enabled() and tokens.requires_grad and tokens.is_leaf:
        raise RuntimeError(_gradients.POOL)
    _refuse_onnx_export()
    pool = named["state_pool"]
    if torch.compiler.is_compiling() and _private.FunctionalTensorMode is None:
        # As _compiler.functionalize would, since the pool may be a view.
        results = op(**named | {"state_pool": (copy := pool.clone())})
        pool.copy_(copy)
        return results
    if torch.compiler.is_compiling() or not _private.is_functional(pool):
        return op(**named)
    # torch.func.functionalize, unlike the compiler, does not do this by itself.
    from torch._higher_order_ops.auto_functionalize import auto_functionalized

    *results, updated = auto_functionalized(op, **named)
    pool.copy_(updated)
    return results


def varlen_causal_conv(arguments: tuple[Any, ...]) -> tuple[Tensor, ...]:
    if (results := _eager.convolve(arguments)) is not None:
        return results
    named = _name("varlen_causal_conv", arguments, leader="input")
    out, final_state, state_update = _take_destinations(
        "varlen_causal_conv", named, "out", "final_state", "state_update"
    )
    state = named["initial_state"]
    if (
        state is not None
        and final_state is not None
        and _gradients.may_be_wanted(*named.values())
    ):
        named["initial_state"] = ops.preserve_state(state, final_state)
    # Under inference mode, the op itself would not notice the exporter.
    if torch.compiler.is_exporting() and _onnx_export.is_running():
        results = _onnx_export.write_node(named)
    else:
        results = _gradients.call_quickly(ops.varlen_causal_conv, *named.values())
    return (
        _deliver(results[0], out),
        _deliver(results[1], final_state),
        _deliver(results[2], state_update),
    )


def pooled_causal_conv(arguments: tuple[Any, ...]) -> tuple[Tensor, ...]:
    named = _name("pooled_causal_conv", arguments, leader="state_pool")
    out, state_update = _take_destinations(
        "pooled_causal_conv", named, "out", "state_update"
    )
    results = _call_on_pool(ops.pooled_causal_conv, named, named["input"])
    return _deliver(results[0], out), _deliver(results[1], state_update)


def commit_state(arguments: tuple[Any, ...]) -> None:
    named = _name("commit_state", arguments, leader="state_pool")
    _call_on_pool(ops.commit_state, named, named["state_update"])
