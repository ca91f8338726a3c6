"""The ops under autograd: a derivative is right, or an error."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ccv import _native
from ccv._torch._private import (
    call_below_autograd,
    is_protected_view,
    is_traced,
    is_transformed,
)

POOL = (
    "ccv computes no gradients with a pool: use varlen_causal_conv, or call it under "
    "torch.no_grad(), or on tensors that are detached"
)
CAPTURE = "ccv computes no gradient of state_update: detach it"

# What the states and the capture are made of.
_SAMPLES = ("input", "input_gate", "initial_state", "state_update")

# No gradient depends on these, and a result may overwrite them.
_NOT_SAVED = ("residual", "state", "destination")

# As in _derivatives.
Derivative = Callable[..., dict[str, Tensor]]

# The kernel and the derivative, of each op that has both.
DIFFERENTIABLE: dict[Any, tuple[Callable[..., Any], Derivative]] = {}


def _refuse_gradient(
    gradients: list[Tensor], operand: Tensor, reason: str = POOL
) -> Tensor:
    raise RuntimeError(reason)


# torch.compile traces a backward pass that may never run, so the error comes from
# an op of its own.
_library = torch.library.Library("ccv", "FRAGMENT")
_library.define(
    torch.library.infer_schema(
        _refuse_gradient, mutates_args=(), op_name="_refuse_gradient"
    ),
    tags=[torch.Tag.pt2_compliant_tag],
)
_library.impl("_refuse_gradient", _refuse_gradient, "CompositeExplicitAutograd")
torch.library.register_fake(
    "ccv::_refuse_gradient",
    lambda _, operand, reason=POOL: torch.empty_like(operand),
    lib=_library,
)


def refuse(gradients: list[Tensor], operand: Tensor, reason: str) -> Tensor:
    """Stands for the gradient of `operand`, and raises when that is computed."""
    if not is_traced() and hasattr(operand, "placements"):
        # DTensor would ask for a sharding rule, which hides the reason.
        raise RuntimeError(reason)
    gradient: Tensor = torch.ops.ccv._refuse_gradient(gradients, operand, reason)
    return gradient


def _save_shapes(ctx: Any, inputs: tuple[Any, ...]) -> None:
    ctx.operands = [
        (value.shape, value.dtype) if isinstance(value, Tensor) else None
        for value in inputs
    ]


def _refuse_all(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
    def refuse_one(shape: torch.Size, dtype: torch.dtype) -> Tensor:
        operand = gradients[0].new_empty(shape, dtype=dtype)
        return refuse(list(gradients), operand, POOL)

    return tuple(
        refuse_one(*operand) if is_needed else None
        for operand, is_needed in zip(ctx.operands, ctx.needs_input_grad, strict=True)
    )


class _Refused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], *operands: Any) -> Any:
        _save_shapes(ctx, (run, *operands))
        # A compiled graph hides from autograd what is written under no_grad.
        with torch.enable_grad():
            return run()

    backward = staticmethod(_refuse_all)


class _Overwritten(torch.autograd.Function):
    """Has a pool depend on its samples, so that their gradient is an error."""

    @staticmethod
    def forward(ctx: Any, pool: Tensor, *samples: Tensor) -> Tensor:
        _save_shapes(ctx, (pool, *samples))
        ctx.mark_dirty(pool)
        return pool

    backward = staticmethod(_refuse_all)


@functools.cache
def _get_defaults(op: Any) -> dict[str, Any]:
    """The dispatcher leaves out trailing arguments that have their defaults."""
    return {argument.name: argument.default_value for argument in op._schema.arguments}


def name_arguments(op: Any, arguments: Sequence[Any]) -> dict[str, Any]:
    return _get_defaults(op) | dict(zip(_get_defaults(op), arguments, strict=False))


@functools.cache
def _list_saved(op: Any) -> list[str]:
    return [
        argument.name
        for argument in op._schema.arguments
        if "Tensor" in str(argument.type) and argument.name not in _NOT_SAVED
    ]


def save_tensors(ctx: Any, tensors: Sequence[Tensor | None]) -> None:
    # Autograd refuses to save a tensor that was made in inference mode.
    ctx.save_for_backward(
        *[t.clone() if t is not None and t.is_inference() else t for t in tensors]
    )
    ctx.set_materialize_grads(False)


def save_arguments(
    ctx: Any, op: Any, derive: Derivative, arguments: Sequence[Any], results: Any
) -> None:
    """For a Function whose last inputs are those arguments, after two others."""
    call = name_arguments(op, arguments)
    wanted = set(itertools.compress(call, ctx.needs_input_grad[2:]))
    saved = [name for name in _list_saved(op) if call[name] is not None]
    save_tensors(ctx, [call[name] for name in saved])
    names = list(call)[: len(arguments)]
    call |= dict.fromkeys(saved + [name for name in _NOT_SAVED if name in call])
    ctx.record = derive, call, names, saved, wanted
    # A state that is kept from call to call need not keep the graph alive.
    is_forward = "initial_state" in call and "output_grad" not in call
    if is_forward and wanted.isdisjoint(_SAMPLES):
        ctx.mark_non_differentiable(*results[1:])


def differentiate(ctx: Any, *result_grads: Tensor | None) -> tuple[Tensor | None, ...]:
    derive, call, names, saved, wanted = ctx.record
    gradients = {}
    if any(gradient is not None for gradient in result_grads):
        call = call | dict(zip(saved, ctx.saved_tensors, strict=True))
        gradients = derive(call, wanted, *result_grads)
    return None, None, *[gradients.get(n) if n in wanted else None for n in names]


class _Differentiated(torch.autograd.Function):
    """Keeps the arguments, and nothing else."""

    @staticmethod
    def forward(ctx: Any, op: Any, run: Callable[..., Any], *arguments: Any) -> Any:
        results = run(*arguments)
        save_arguments(ctx, op, DIFFERENTIABLE[op][1], arguments, results)
        return results

    backward = staticmethod(differentiate)


def are_wanted(*operands: Any) -> bool:
    return torch.is_grad_enabled() and any(
        isinstance(operand, Tensor) and operand.requires_grad for operand in operands
    )


def may_be_wanted(*operands: Any) -> bool:
    """Under torch.func, a tensor speaks only for the innermost transform."""
    return are_wanted(*operands) or (
        torch.is_grad_enabled() and is_transformed(*operands)
    )


def _call_on_pool(op: Any, arguments: tuple[Any, ...]) -> Any:
    """Records the write first, since autograd refuses to have some tensors written."""
    named = dict(zip(_get_defaults(op), arguments, strict=False))
    pool = named["state_pool"]
    # The whole array stands for a view that cannot be written.
    if is_protected_view(pool):
        pool = named["state_pool"] = pool._base
    if pool.requires_grad and pool.is_leaf:
        raise RuntimeError(POOL)
    wanted = {k: v for k, v in named.items() if getattr(v, "requires_grad", False)}
    samples = [wanted[name] for name in _SAMPLES if name in wanted]
    if samples or pool.requires_grad:
        _Overwritten.apply(pool, *samples)
    run = functools.partial(call_below_autograd, op, *arguments)
    return _Refused.apply(run, *wanted.values()) if op._schema.returns else run()


def call(
    op: Any, pool: int | None, derivative: Derivative | None, *arguments: Any
) -> Any:
    """The kernel at the Autograd key. `pool` is the position of what `op` writes."""
    tensors = [v for v in arguments if v is not None and isinstance(v, Tensor)]
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise NotImplementedError("ccv computes no tangents: detach its operands")
    is_recorded = are_wanted(*tensors)
    if is_recorded and derivative is None and is_transformed(*tensors):
        raise RuntimeError(POOL)

    if pool is not None:
        torch.autograd.graph.increment_version(arguments[pool])
    if not is_recorded:
        return call_below_autograd(op, *arguments)
    if derivative is None:
        return _call_on_pool(op, arguments)
    run = functools.partial(call_below_autograd, op)
    return _Differentiated.apply(op, run, *arguments)


def can_skip_dispatcher(arguments: tuple[Any, ...]) -> bool:
    """Whether a kernel may run on these, in a Function if a gradient is wanted."""
    return (
        not torch.compiler.is_compiling()
        and _native.needs_only_autograd(arguments)
        # That mode records nothing, even under enable_grad.
        and not (torch.is_grad_enabled() and torch.is_inference_mode_enabled())
    )


def call_quickly(op: Any, *arguments: Any) -> Any:
    """As `op(*arguments)`, but without the dispatcher if nothing needs that."""
    if not can_skip_dispatcher(arguments):
        return op(*arguments)
    kernel = DIFFERENTIABLE[op][0]
    if are_wanted(*arguments):
        return _Differentiated.apply(op, kernel, *arguments)
    return kernel(*arguments)
