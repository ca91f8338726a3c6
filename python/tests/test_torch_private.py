"""A PyTorch that has dropped a private name gives the same results."""

import pytest
from support import run_python

pytestmark = pytest.mark.slow

SHORTCUTS = ["_C._dynamo.guards._empty_strided_cpu", "_C._increment_version"]
WATCHERS = [
    "_C._is_tracing",
    "_C._len_torch_dispatch_stack",
    "_C._is_torch_function_mode_enabled",
    "_C._len_torch_function_stack",
    "_C._get_function_stack_at",
    "autograd.forward_ad._current_level",
]
OTHERS = [
    "_C._are_functorch_transforms_active",
    "_C._AutoDispatchBelowAutograd",
    "_C._autograd._get_creation_meta",
    "_C._functorch.maybe_get_level",
    "_guards.TracingContext",
    "_is_functional_tensor",
    "_subclasses.functional_tensor.FunctionalTensorMode",
]


@pytest.mark.parametrize(
    "names", [SHORTCUTS, WATCHERS + OTHERS], ids=["shortcuts", "all others"]
)
def test_missing_names_cost_only_speed(names):
    # PyTorch's own code still needs them, so they are gone only while ccv looks.
    run_python(f"""
        import numpy as np, pkgutil, torch, torch._dynamo
        from gradient_support import formula
        from torch.testing import assert_close
        from torch_support import tensors
        import ccv

        paths = [f"torch.{{name}}".rsplit(".", 1) for name in {names}]
        kept = [(pkgutil.resolve_name(path), name) for path, name in paths]
        kept = [(owner, name, vars(owner)[name]) for owner, name in kept]
        for owner, name, _ in kept:
            delattr(owner, name)
        ones = np.ones((2, 2), np.float32)
        assert ccv.varlen_causal_conv(ones, ones, [0, 2], None, None)[0].sum() == 6
        import ccv._torch._private
        for owner, name, value in kept:
            setattr(owner, name, value)

        # This output is too large for PyTorch's stable allocator.
        x, weight, offsets, bias, state = call = tensors(lengths=[600], channels=2000)
        assert_close(ccv.varlen_causal_conv(*call)[:2], formula(*call))

        x, weight, offsets, bias, state = tensors(lengths=[5, 2], channels=3)
        def loss(conv):
            return lambda w: conv(x, w, offsets, bias, state)[0].square().sum()
        expected = torch.func.grad(loss(formula))(weight)
        ours, leaf = loss(ccv.varlen_causal_conv), weight.clone().requires_grad_()
        assert_close(torch.autograd.grad(ours(leaf), leaf)[0], expected)
        assert_close(torch.func.grad(ours)(weight), expected)

        def step(pools):
            return ccv.pooled_causal_conv(x, weight, offsets, bias, pools[1], None)[0]
        output, final = formula(x, weight, offsets, bias, state)
        for run in step, torch.compile(step, backend="aot_eager", fullgraph=True):
            pools = torch.stack([state, state])
            assert_close((run(pools), pools), (output, torch.stack([state, final])))
            assert pools._version > 0
    """)
