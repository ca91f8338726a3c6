"""Importing this registers DTensor's rules: channels are independent."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.distributed.tensor import DTensor, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from ccv import _native
from ccv._torch import _custom_ops

_CHANNEL_DIMS = {
    name: position
    for name, (_, dims) in _native.describe_operands().items()
    for position, dim in enumerate(dims)
    if dim in ("C", "C / g")
} | dict.fromkeys(("state", "destination"), 1)

Placements = list[Placement | None]


def _register(op: Any, list_result_dims: Callable[..., Sequence[int | None]]) -> None:
    names = [argument.name for argument in op._schema.arguments]

    def place(arguments: tuple[Any, ...], is_sharded: bool) -> tuple[Placements, ...]:
        def along(dim: int | None) -> Placement:
            return Shard(dim) if is_sharded and dim is not None else Replicate()

        return [along(dim) for dim in list_result_dims(*arguments)], [
            along(_CHANNEL_DIMS.get(name)) if hasattr(value, "placements") else None
            for name, value in zip(names, arguments, strict=False)
        ]

    def list_strategies(*arguments: Any) -> list[tuple[Placements, ...]]:
        choices = {False, True}
        named = dict(zip(names, arguments, strict=False))
        if "input" in named and len(named["input"].shape) != 2:
            raise ValueError("C1: input: expected shape [N, C] for a DTensor")
        for name in ("kernel_delta", "tap_delta"):
            deltas = named.get(name)
            if (
                deltas is not None
                and deltas.shape[_CHANNEL_DIMS[name]] % deltas.mesh.size()
            ):
                # A rank would have part of a group.
                choices = {False}
        if "state_pool" in names:
            # To move the pool would be to update a copy of it.
            placements = set(arguments[names.index("state_pool")].placements)
            if placements not in ({Shard(1)}, {Replicate()}):
                raise ValueError(
                    "state_pool: expected Shard(1) or Replicate() on all of its "
                    f"mesh, found {placements}"
                )
            choices &= {placements == {Shard(1)}}
            if not choices:
                raise ValueError("tap_delta: expected whole groups on each rank")
        return [place(arguments, is_sharded) for is_sharded in sorted(choices)]

    register_sharding(op)(list_strategies)


def _list_gradient_dims(*arguments: Any) -> list[int | None]:
    """One that is not wanted has no channels."""
    pairs = zip([1, 0, 0, 1], arguments[-4:], strict=True)
    return [dim if is_wanted else None for dim, is_wanted in pairs]


_register(_custom_ops.varlen_causal_conv, lambda *_: [1, 1, 2])
_register(_custom_ops.pooled_causal_conv, lambda *_: [1, 2])
_register(_custom_ops.commit_state, lambda *_: [])
_register(_custom_ops.varlen_causal_conv_grad, _list_gradient_dims)
_register(_custom_ops.packed_causal_conv, lambda *_: [1])
_register(_custom_ops.packed_causal_conv_grad, _list_gradient_dims)
_register(_custom_ops.preserve_state, lambda *_: [1])


def replicate_plain_tensors(named: dict[str, Any], like: DTensor) -> dict[str, Any]:
    """Takes offsets, slots and counts that are plain to be the same on every rank."""
    mesh = like.device_mesh
    return {
        name: DTensor.from_local(
            value, mesh, [Replicate()] * mesh.ndim, run_check=False
        )
        if type(value) is Tensor and not value.is_floating_point()
        else value
        for name, value in named.items()
    }
